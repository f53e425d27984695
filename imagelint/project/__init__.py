"""From what a user names, and the repository around it, to a report."""
