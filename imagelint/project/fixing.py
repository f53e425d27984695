"""--fix and --diff: the safe cures, applied to the Dockerfiles that were linted."""

import difflib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from imagelint.decoding import decode
from imagelint.errors import ImagelintError, InputError
from imagelint.project.files import is_within, near_path, read_bytes, repository_root, write_atomically
from imagelint.project.linting import judge_inputs, targets_of
from imagelint.project.options import Options
from imagelint.project.subjects import Subject
from imagelint.results import Unreadable
from imagelint.secrets import holds_secret
from imagelint.sources.sniff import is_image_path
from imagelint.target import Target

MAX_ROUNDS = 8
_CONTEXT_LINES = 3


class Edit(NamedTuple):
    path: str
    old: bytes
    new: bytes

    def diff(self) -> bytes:
        """A patch that applies to the file byte for byte. Its context stops short of a line that holds a secret."""
        name = os.fsencode(near_path(self.path).replace(os.sep, "/"))
        old, new = self.old.splitlines(keepends=True), self.new.splitlines(keepends=True)
        for context in range(_CONTEXT_LINES, -1, -1):
            lines = list(difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name, n=context))
            if not any(line.startswith(b" ") and holds_secret(decode(line)) for line in lines):
                break
        return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)

    def apply(self) -> None:
        """Raises InputError, and writes nothing, where the write could surprise."""
        home = repository_root(os.path.dirname(self.path)) or os.path.dirname(os.path.abspath(self.path))
        if not is_within(os.path.realpath(self.path), os.path.realpath(home)):
            raise InputError(f"did not fix {self.path}: it is a link that leads out of {home}; name the file itself")
        if not os.stat(self.path).st_mode & 0o222:
            raise InputError(f"did not fix {self.path}: it is read-only")
        if read_bytes(self.path) != self.old:
            raise InputError(f"did not fix {self.path}: it changed while it was being linted")
        write_atomically(self.path, self.new)


def fix_files(names: Iterable[str], options: Options) -> Iterator[Unreadable]:
    """Yields the files that could not be written."""
    # Only a path leads to a Dockerfile, and an image should not be fetched just for this.
    paths = [name for name in names if os.path.exists(name) and not is_image_path(name)]
    # Another build of the same Dockerfile may have more to cure, so what changed is linted again.
    for _ in range(MAX_ROUNDS):
        edits = [each for each in plan_edits(paths, options) if isinstance(each, Edit)]
        paths = []
        for edit in edits:
            try:
                edit.apply()
            except ImagelintError as error:
                yield Unreadable(edit.path, str(error))
            else:
                options.notify(f"fixed {edit.path}")
                paths.append(edit.path)


def plan_edits(names: Iterable[str], options: Options) -> Iterator[Edit | Unreadable]:
    """One edit a file at most, as a second would count lines that the first has moved."""
    from imagelint.dockerfile.fixes import fixed_text

    done: set[str] = set()
    for each in judge_inputs(names, options, _targets_to_fix_for):
        if isinstance(each, Unreadable):
            yield each
            continue
        source = each.subject.input
        if source.kind != "dockerfile" or not source.is_file or os.path.realpath(source.name) in done:
            continue
        found = (finding for result in each.results for finding in result.findings)
        findings = [finding for finding in dict.fromkeys(found) if finding.origin.file == source.name]
        old = read_bytes(source.name) if findings else b""
        if findings and decode(old) == source.text:
            new = fixed_text(old, findings, each.subject.image.config)
            if new != old:
                done.add(os.path.realpath(source.name))
                yield Edit(source.name, old, new)


def _targets_to_fix_for(subject: Subject, options: Options) -> list[Target]:
    """Where a dropped entry loses the driver, that error stands in for the finding that has the cure.

    The toolkit needs no entry, so there the finding shows.
    """
    targets = targets_of(subject, options)
    return [*targets, *(replace(each, runs_on="toolkit") for each in targets if each.runs_on in ("gke", "vertex"))]
