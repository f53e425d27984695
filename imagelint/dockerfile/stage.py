"""A build stage while its instructions are applied."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from imagelint.image.model import Config, CudaBuild, Gap, Remark
from imagelint.image.origin import Origin
from imagelint.image.tree import TreeEditor


@dataclass
class Stage:
    config: Config
    tree: TreeEditor
    gaps: list[Gap] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    builds: list[CudaBuild] = field(default_factory=list)
    assumes: list[str] = field(default_factory=list)


class Call(NamedTuple):
    """One command of a RUN step, as the shell would start it. Any of its strings may hold UNKNOWN."""

    argv: tuple[str, ...]
    # ENV, ARG, what was exported, and the command's own VAR=value words.
    env: Mapping[str, str]
    cwd: str
    origin: Origin
    # The text of the file at an absolute path, whether written, copied or mounted; None if it cannot be seen.
    read: Callable[[str], str | None]
    # False under a condition that could not be decided.
    certain: bool = True
