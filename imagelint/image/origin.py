"""Where a fact came from."""

from typing import NamedTuple


class Origin(NamedTuple):
    """A layer and its instruction, a line of a Dockerfile or launch spec, or neither (a flag, the host)."""

    # As written, or as the history has it. It may hold secrets, so reports pass it through their redaction.
    instruction: str = ""
    file: str | None = None
    line: int | None = None
    last_line: int | None = None
    # The layer's diff id, and its place in the image counted from 1.
    layer: str | None = None
    layer_number: int | None = None
    # The fact came with the base image; `line` is then that of FROM.
    inherited: bool = False

    @property
    def is_users_line(self) -> bool:
        return self.line is not None and not self.inherited


NOWHERE = Origin()
