"""Drivers, CUDA releases, GPUs, and which of them go together."""
