"""What in an image would run and use the GPU."""

from imagelint.workloads.choice import find_workloads

__all__ = ["find_workloads"]
