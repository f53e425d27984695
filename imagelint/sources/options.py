"""How images are to be read."""

from collections.abc import Callable
from typing import NamedTuple

# Called, from any thread, with the bytes read so far and the bytes to read in all, where that is known.
Progress = Callable[[int, int | None], None]


class ReadOptions(NamedTuple):
    # Such as "linux/arm64". With None, linux/amd64 is chosen, or else the only platform that the image has.
    platform: str | None = None
    offline: bool = False
    no_cache: bool = False
    # Hash every local layer, even one that could be read by seeking or was hashed by an earlier run.
    verify: bool = False
    # With None, IMAGELINT_CACHE_DIR or the user's cache folder.
    cache_dir: str | None = None
    # Allow plain HTTP to a registry that is not on loopback.
    plain_http: bool = False
    ca_file: str | None = None
    progress: Progress | None = None
    # How many layers are read at once. With None, a number that suits the machine.
    workers: int | None = None
