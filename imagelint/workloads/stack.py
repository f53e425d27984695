from imagelint.image.model import Image
from imagelint.results import Component


def describe_stack(image: Image) -> tuple[Component, ...]:
    return ()
