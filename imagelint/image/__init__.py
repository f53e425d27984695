"""The Image: its configuration and merged file tree, whether read from layers or predicted from a Dockerfile."""
