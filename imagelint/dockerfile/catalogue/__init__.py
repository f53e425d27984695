"""What well-known base images hold, worked out from their names alone."""

from imagelint.image.model import Image
from imagelint.image.origin import Origin


def lookup(reference: str, architecture: str, origin: Origin) -> Image | None:
    """The base image `reference`, or None if it is not known."""
    return None
