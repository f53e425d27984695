"""glibc's search for a shared library."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from imagelint.image.elf import Elf
from imagelint.image.ldconfig import CACHE, library_directory, system_directories
from imagelint.image.nodes import File
from imagelint.image.tree import FileTree
from imagelint.regex import regex
from imagelint.unknown import is_known

NOT_FOUND = "cannot open shared object file: No such file or directory"

Source = Literal["path", "loaded", "RPATH", "LD_LIBRARY_PATH", "RUNPATH", "ld.so.cache", "default"]
_TOKEN = regex(r"\$(?:\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)(?![A-Za-z0-9_]))")


class Loaded(NamedTuple):
    """An object in the process."""

    # Where it was found: a link in the last place is not followed, so this gives its $ORIGIN.
    path: str
    elf: Elf
    # The object whose DT_NEEDED brought it. dlopen leaves none, so a caller's RPATH is not inherited.
    parent: "Loaded | None" = None


class Step(NamedTuple):
    """One place that the search tried."""

    source: Source
    # The entry of the search path as it is written.
    entry: str
    path: str
    outcome: Literal["absent", "wrong architecture", "unknown", "found", "cannot be loaded"]
    # The object whose RPATH or RUNPATH this is.
    owner: str | None = None


class Resolution(NamedTuple):
    name: str
    steps: tuple[Step, ...]
    # The file at which the search stopped, whether or not it loads.
    real_path: str | None = None
    file: File | None = None
    # The loader's words, where nothing was loaded.
    error: str | None = None
    # Why places on the way could not be seen.
    unseen: tuple[str, ...] = ()

    @property
    def winner(self) -> Step | None:
        """The step that chose the file; for one that was already loaded, the step that chose it then."""
        if self.real_path is None:
            return None
        return self.steps[-2] if self.steps[-1].source == "loaded" else self.steps[-1]


def split_search_path(value: str) -> list[str]:
    """The entries of LD_LIBRARY_PATH. An empty one is the working directory; an empty value has none."""
    return re.split("[:;]", value) if value else []


class Loader:
    def __init__(
        self,
        tree: FileTree,
        machine: str,
        library_path: str = "",
        cwd: str = "/",
        why_unseen: Callable[[str], str | None] = lambda path: None,
    ) -> None:
        self.tree = tree
        self._machine = machine
        self._entries = split_search_path(library_path)
        self._cwd = cwd
        self._why_unseen = why_unseen
        self._defaults = system_directories(tree, machine)
        cache = tree.file(CACHE)
        listed = reversed(cache.cache or ()) if cache else ()
        self._cache = {entry.soname: entry.path for entry in listed if entry.machine == machine}

    def resolve(self, name: str, needed_by: Loaded | None = None, executable: Loaded | None = None) -> Resolution:
        """Search for `name` on behalf of an object of the process that `executable` started."""
        steps: list[Step] = []
        unseen: list[str] = []
        for source, entry, path, owner in self._candidates(name, needed_by or executable, executable):
            found = self.tree.find(path) if is_known(path) else None
            if found is None:
                reason = self._why_unseen(path) if is_known(path) else f"part of {source} is not known"
                unseen += [reason] if reason and reason not in unseen else []
                steps.append(Step(source, entry, path, "unknown" if reason else "absent", owner))
                continue
            file = found.node if isinstance(found.node, File) else None
            if file and file.elf and file.elf.machine != self._machine:
                steps.append(Step(source, entry, path, "wrong architecture", owner))
                continue
            error = _why_not_loadable(file)
            steps.append(Step(source, entry, path, "cannot be loaded" if error else "found", owner))
            return Resolution(name, tuple(steps), found.path, file, error and f"{path}: {error}", tuple(unseen))
        return Resolution(name, tuple(steps), error=f"{name}: {NOT_FOUND}", unseen=tuple(unseen))

    def _candidates(
        self, name: str, requester: Loaded | None, executable: Loaded | None
    ) -> Iterator[tuple[Source, str, str, str | None]]:
        if "/" in name:
            yield "path", name, self._absolute(name, requester), None
            return
        if requester and requester.elf.runpath is None:
            for owner in _chain(requester, executable):
                # An object that has both is taken to have only the RUNPATH.
                if owner.elf.rpath and owner.elf.runpath is None:
                    for entry in owner.elf.rpath.split(":"):
                        yield "RPATH", entry, self._inside(entry, name, owner), owner.path
        for entry in self._entries:
            yield "LD_LIBRARY_PATH", entry, self._inside(entry, name, executable), None
        if requester and requester.elf.runpath:
            for entry in requester.elf.runpath.split(":"):
                yield "RUNPATH", entry, self._inside(entry, name, requester), requester.path
        if cached := self._cache.get(name):
            yield "ld.so.cache", posixpath.dirname(cached), cached, None
        for entry in self._defaults:
            yield "default", entry, f"{entry}/{name}", None

    def _inside(self, entry: str, name: str, owner: Loaded | None) -> str:
        return f"{self._absolute(entry, owner).rstrip('/')}/{name}"

    def _absolute(self, entry: str, owner: Loaded | None) -> str:
        if "$" in entry:
            values = {
                "ORIGIN": posixpath.dirname(owner.path) if owner else "$ORIGIN",
                "LIB": library_directory(self.tree, self._machine).removeprefix("/usr/"),
                "PLATFORM": self._machine,
            }
            entry = _TOKEN.sub(lambda token: values[token[1] or token[2]], entry)
            # A predicted framework's own folders are not in the tree, so `..` cannot walk out of them.
            if owner and not self.tree.exists(owner.path):
                entry = posixpath.normpath(entry)
        return entry if entry.startswith("/") else posixpath.join(self._cwd, entry)


def _chain(requester: Loaded, executable: Loaded | None) -> Iterator[Loaded]:
    owner: Loaded | None = requester
    while owner and owner is not executable:
        yield owner
        owner = owner.parent
    if executable:
        yield executable


def _why_not_loadable(file: File | None) -> str | None:
    """The loader does not pass over such a file: the search ends there."""
    if file is None:
        return "cannot read file data: Error 21"
    if file.elf:
        return None if file.elf.is_library else "cannot dynamically load executable"
    if file.size == 0:
        return "file too short"
    return None if file.unknown else "invalid ELF header"
