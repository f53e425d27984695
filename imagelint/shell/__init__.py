"""Follows shell scripts without running anything: RUN steps, and what a container starts with."""
