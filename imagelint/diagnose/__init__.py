"""From a failed run's log to its cause."""
