"""What a script runs in. The interpreter's callers subclass `World`."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from imagelint.image.origin import NOWHERE, Origin
from imagelint.image.tree import TreeEditor
from imagelint.unknown import UNKNOWN, is_known


class Command(NamedTuple):
    """One command, expanded, and with wrappers such as `env` and `sudo` taken off. Any string may hold UNKNOWN."""

    argv: tuple[str, ...]
    # What is exported, with the command's own VAR=value words.
    env: Mapping[str, str]
    cwd: str
    stdin: str = ""
    # False under a condition that could not be decided.
    certain: bool = True
    # Its failure does not end the script: it is a condition, or `||` follows.
    tolerated: bool = False
    # Its output is used: by `$(...)`, a pipe or a file.
    captured: bool = False
    # It takes the place of the first process, as through `exec`.
    final: bool = False
    # The file that it stands in; None for text given with `-c`.
    script: str | None = None

    @property
    def name(self) -> str:
        return self.argv[0].rpartition("/")[2]


class Outcome(NamedTuple):
    """How a command ends. By default nothing is known, and the script goes on as if it had succeeded."""

    status: int | None = None
    output: str = UNKNOWN
    # Variables that it exports in the calling shell, as `conda activate` or a sourced file does.
    exports: Mapping[str, str] = MappingProxyType({})


SUCCESS = Outcome(0, "")
FAILURE = Outcome(1, "")


class World:
    """A tree that holds every file there is, in which no command outside the interpreter's own is known."""

    # Variables that the environment does not list may be set too, as on an unseen base.
    env_is_partial = False
    # None where it cannot be told.
    is_root: bool | None = True

    def __init__(self, tree: TreeEditor, machine: str = "x86_64", origin: Origin = NOWHERE) -> None:
        self.tree = tree
        self.machine = machine
        # Given to the files that the script makes.
        self.origin = origin

    def run(self, command: Command) -> Outcome:
        """A command that the interpreter has no model of.

        A script that cannot be seen comes here as it was called: `./install.sh`, `bash install.sh`, `sh` at the end
        of a pipe, `. env.sh` (also for `source`), or `eval <unknown>`.
        """
        return Outcome()

    def intercept(self, command: Command) -> Outcome | None:
        """Asked before a program is modelled or a script is followed or sourced; an Outcome takes its place."""
        return None

    def started(self, shell: str, reads: tuple[str, ...], command: Command) -> None:
        """`command` starts a shell ("bash" or "sh"), which is about to read these start-up files."""

    def read(self, path: str) -> str | None:
        """The text of the file at an absolute path; None if it cannot be seen."""
        file = self.tree.file(path)
        if file is None or file.unknown:
            return None
        return "" if file.size == 0 else file.text

    def exists(self, path: str) -> bool | None:
        """Whether anything is at an absolute path. A predicted tree answers None for what it does not list."""
        return self.tree.exists(path) if is_known(path) else None

    def may_write(self, path: str) -> bool | None:
        return True

    def changed(self, path: str, certain: bool) -> None:
        """A file command made, changed or removed `path`. It is applied even if not `certain`.

        If `path` holds UNKNOWN, nothing was applied.
        """

    def assigned(self, name: str, value: str, exported: bool, certain: bool, script: str | None) -> None:
        """A shell variable was set or exported."""

    def lost(self, reason: str) -> None:
        """Part of a script was not followed. `reason` is a clause, such as "/start.sh could not be parsed"."""
