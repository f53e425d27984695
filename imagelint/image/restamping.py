"""Rewrites where facts came from."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from imagelint.image.model import Image
from imagelint.image.nodes import Directory, File, Link, Node
from imagelint.image.origin import Origin
from imagelint.image.tree import FileTree


def restamped(node: Node, stamp: Callable[[Origin], Origin]) -> Node:
    """A copy of `node` and all under it, each with the origin that `stamp` gives for its own."""
    holder = Directory(entries={"": node})
    pending = [holder]
    while pending:
        entries = pending.pop().entries
        for name, child in entries.items():
            if isinstance(child, Directory):
                entries[name] = copy = Directory(stamp(child.origin), dict(child.entries), child.mode, child.owner)
                pending.append(copy)
            elif (origin := stamp(child.origin)) is not child.origin:
                entries[name] = Link(origin, child.target) if isinstance(child, Link) else File(origin, *child[1:])
    return holder.entries[""]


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


def pinned_to(image: Image, line: Origin) -> Image:
    """`image`, with all that it holds brought by the one line of a launch spec that names it."""
    inherited = line._replace(inherited=True)
    moved = with_origins(image, lambda origin: inherited)
    # The choice of the image is the user's own.
    return replace(moved, remarks=tuple(each._replace(origin=line) for each in moved.remarks))
