"""Starts a container on paper: the host injects its driver, scripts run, and the loader searches."""
