"""Reading a built image: from a daemon, a registry, an archive or an OCI layout."""

from imagelint.sources.dispatch import read_image, read_piped_image
from imagelint.sources.options import ReadOptions

__all__ = ["ReadOptions", "read_image", "read_piped_image"]
