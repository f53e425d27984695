from imagelint.image.model import Image
from imagelint.workloads.model import Library


def identify(image: Image, path: str) -> Library | None:
    return None
