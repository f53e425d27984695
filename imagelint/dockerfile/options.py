"""What a build is told besides its Dockerfile."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from imagelint.image.model import Image


class BuildOptions(NamedTuple):
    # The build context. Without one, it is the nearest folder that holds what the Dockerfile copies.
    context: str | None = None
    build_args: Mapping[str, str] = MappingProxyType({})
    # The stage to build, by name; the last by default.
    stage: str | None = None
    platform: str = "linux/amd64"
    # Asked for each image that FROM or --from names, before the catalogue is. None passes the question on.
    resolve_base: Callable[[str], Image | None] | None = None
