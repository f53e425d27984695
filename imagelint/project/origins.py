"""Rewrites where an Image's facts came from."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from imagelint.dockerfile.bases import restamped
from imagelint.image.model import Image
from imagelint.image.nodes import Directory
from imagelint.image.origin import Origin
from imagelint.image.tree import FileTree


def pinned_to(image: Image, line: Origin) -> Image:
    """`image`, with all that it holds brought by the one line of a launch spec that names it."""
    inherited = line._replace(inherited=True)
    moved = with_origins(image, lambda origin: inherited)
    # The choice of the image is the user's own.
    return replace(moved, remarks=tuple(each._replace(origin=line) for each in moved.remarks))


def with_origins(image: Image, move: Callable[[Origin], Origin]) -> Image:
    move = cache(move)
    root = restamped(image.tree.root, move)
    assert isinstance(root, Directory)
    config = image.config._replace(
        assignments=tuple(each._replace(origin=move(each.origin)) for each in image.config.assignments),
        entrypoint_origin=move(image.config.entrypoint_origin),
        cmd_origin=move(image.config.cmd_origin),
    )
    return replace(
        image,
        config=config,
        tree=FileTree(root),
        origin=move(image.origin),
        gaps=tuple(each._replace(origin=move(each.origin)) for each in image.gaps),
        remarks=tuple(each._replace(origin=move(each.origin)) for each in image.remarks),
        builds=tuple(each._replace(origin=move(each.origin)) for each in image.builds),
    )
