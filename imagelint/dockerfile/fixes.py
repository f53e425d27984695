"""Cures for faults in `ENV LD_LIBRARY_PATH`, made only where the cure is safe and touching no other byte."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from imagelint.decoding import encoding_of
from imagelint.dockerfile.syntax import Instruction, parse
from imagelint.dockerfile.words import expand
from imagelint.errors import InputError
from imagelint.image.model import Config
from imagelint.image.variables import LIBRARY_PATH
from imagelint.regex import regex
from imagelint.results import Finding
from imagelint.unknown import UNKNOWN, is_known

FIXABLE = ("ld-path-clobbered", "ld-path-duplicate", "ld-path-invalid")

_REFERENCES = (f"${LIBRARY_PATH}", f"${{{LIBRARY_PATH}}}")
_HOST_FOLDER = "/usr/local/nvidia/"
_ENTRY = regex(r"(?:\$\{[^{}]*\}|[^:])*")
_BYTE_ORDERS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class _Entry(NamedTuple):
    """One colon-separated part of a value, and where it is in the value's text."""

    start: int
    text: str
    expanded: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class _Edit(NamedTuple):
    """Takes out the value's text from `start` to `end`, and puts `text` in its place."""

    start: int
    end: int
    text: str = ""


def fixed_text(data: bytes, findings: Iterable[Finding], config: Config) -> bytes:
    """The Dockerfile `data` with what can be cured of `findings`. `config` is that of its predicted image."""
    by_line: dict[int | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.rule in FIXABLE and finding.origin.is_users_line:
            by_line[finding.origin.line].append(finding)
    # These codecs keep a BOM and stray bytes, so the text turns back into the very same bytes.
    codec = _BYTE_ORDERS.get(data[:2]) or encoding_of(data)
    try:
        text = data.decode(codec, "surrogateescape")
        instructions = parse(text, "") if by_line else []
    except (UnicodeError, InputError):
        return data
    fixed = text
    for instruction in reversed(instructions):
        if instruction.keyword == "ENV" and instruction.origin.line in by_line:
            fixed = _fix_instruction(fixed, instruction, by_line[instruction.origin.line], config)
    return data if fixed == text else fixed.encode(codec, "surrogateescape")


def _fix_instruction(text: str, instruction: Instruction, findings: list[Finding], config: Config) -> str:
    values = [value for name, value in instruction.pairs() if name == LIBRARY_PATH]
    joined, places = _joined(text, instruction)
    name = re.search(rf"\s{LIBRARY_PATH}(?:=|\s+)(?={re.escape(values[0])})", joined) if len(values) == 1 else None
    if name is None:
        return text
    quote = int(values[0][:1] == values[0][-1:] == '"')
    value, offset = values[0][quote : len(values[0]) - quote], name.end() + quote
    if not value or re.search(r"""["'\\`;\s]""", value):
        return text
    for edit in sorted(_edits(value, instruction, findings, config), reverse=True):
        after = places[offset + edit.end - 1] + 1
        text = text[:after] + edit.text + text[after:]
        for place in reversed(places[offset + edit.start : offset + edit.end]):
            text = text[:place] + text[place + 1 :]
    return _without_emptied_lines(text, instruction)


def _joined(text: str, instruction: Instruction) -> tuple[str, list[int]]:
    """The instruction on one line, and the place in `text` of each of its characters."""
    places: list[int] = []
    start = 0
    for number, line in enumerate(text.split("\n")[: instruction.origin.last_line], 1):
        content = line.rstrip(" \t\r")
        if number >= (instruction.origin.line or 0) and not content.lstrip().startswith("#"):
            places += range(start, start + len(content.removesuffix(instruction.escape)))
        start += len(line) + 1
    return "".join(text[place] for place in places), places


def _without_emptied_lines(text: str, instruction: Instruction) -> str:
    """If the last line of a continued value lost all its entries, the line above must no longer continue."""
    lines = text.split("\n")
    first, last = (instruction.origin.line or 1) - 1, (instruction.origin.last_line or 1) - 1
    for number in range(last, first, -1):
        if lines[number].strip() == instruction.escape == lines[number][:1]:
            del lines[number]
            last -= 1
    if last > first and not lines[last].strip():
        del lines[last]
        above = next(at for at in range(last - 1, -1, -1) if lines[at].strip()[:1] not in ("", "#"))
        lines[above] = re.sub(rf"{re.escape(instruction.escape)}[ \t]*(\r?)$", r"\1", lines[above])
    return "\n".join(lines)


def _edits(value: str, instruction: Instruction, findings: list[Finding], config: Config) -> list[_Edit]:
    before = _environment_before(instruction, config)
    inherited = before[LIBRARY_PATH]
    entries = _entries(value, instruction, before)
    made = (each.value for each in config.assignments if each.origin.line == instruction.origin.line)
    if ":".join(entry.expanded for entry in entries) not in made:
        # An ARG has a hand in the value, and the configuration does not keep those.
        entries = _entries(value, instruction, {LIBRARY_PATH: inherited})
    repeated = _subjects(findings, "ld-path-duplicate")
    doomed = set(_repeats(entries, repeated) if repeated else ())
    unset = []
    if "" in _subjects(findings, "ld-path-invalid"):
        unset = [entry for entry in entries if entry.text in _REFERENCES and not inherited]
        doomed.update(unset[1:], (entry for entry in entries if not entry.text))
    kept = [entry for entry in entries if entry not in doomed]
    if not kept:
        return []
    # Each goes with the colon before it, or with the one after it if nothing is kept before it.
    edits = [_Edit(each.start - (each > kept[0]), each.end + (each < kept[0])) for each in doomed]
    if unset and len(kept) > 1:
        edits += _guard(unset[0], kept)
    if (lost := _subjects(findings, "ld-path-clobbered")) and LIBRARY_PATH not in value:
        edits.append(_Edit(len(value), len(value), _restored(entries, inherited, lost)))
    return edits


def _subjects(findings: list[Finding], rule: str) -> list[str]:
    return [path for finding in findings if finding.rule == rule for path in finding.subject.split(":")]


def _restored(entries: list[_Entry], inherited: str, lost: list[str]) -> str:
    """What to append to get `lost` back. The whole inherited value serves only if it brings nothing else."""
    present = {entry.expanded.rstrip("/") for entry in entries}
    paths = inherited.split(":")
    if all(path.rstrip("/") not in present and (path in lost or path.startswith(_HOST_FOLDER)) for path in paths):
        return f":${{{LIBRARY_PATH}}}"
    return "".join(f":{path}" for path in lost if re.fullmatch(r"/[\w/.+-]*", path) and path.rstrip("/") not in present)


def _guard(reference: _Entry, kept: list[_Entry]) -> list[_Edit]:
    """A reference to the unset variable takes its colon with it, and still serves a base that sets it."""
    if reference is not kept[0]:
        return [_Edit(reference.start - 1, reference.end, f"${{{LIBRARY_PATH}:+:${LIBRARY_PATH}}}")]
    guarded = f"${{{LIBRARY_PATH}:+${LIBRARY_PATH}:}}"
    return [_Edit(reference.start, reference.end, guarded), _Edit(kept[1].start - 1, kept[1].start)]


def _repeats(entries: list[_Entry], reported: list[str]) -> list[_Entry]:
    """Only a later occurrence can go: the first decides the order of the search."""
    every = ":".join(entry.expanded for entry in entries).split(":")
    seen: set[str] = set()
    repeats = []
    for entry in entries:
        paths = {path.rstrip("/") or path for path in entry.expanded.split(":")}
        # A path that is reported but written once repeats an earlier one through a link.
        is_alias = bool(seen) and entry.expanded in reported and every.count(entry.expanded) == 1
        if entry.expanded and is_known(entry.expanded) and (paths <= seen or is_alias):
            repeats.append(entry)
        seen |= paths
    return repeats


def _entries(value: str, instruction: Instruction, variables: Mapping[str, str]) -> list[_Entry]:
    entries = []
    position = 0
    while position <= len(value) and (match := _ENTRY.match(value, position)):
        try:
            expanded = expand(match[0], lambda name: variables.get(name, UNKNOWN), instruction)
        except InputError:
            return []
        entries.append(_Entry(position, match[0], expanded))
        position = match.end() + 1
    return entries


def _environment_before(instruction: Instruction, config: Config) -> dict[str, str]:
    variables = {LIBRARY_PATH: ""}
    for name, value, origin in config.assignments:
        if origin.is_users_line and origin.line == instruction.origin.line:
            return variables
        variables[name] = value
    return {LIBRARY_PATH: UNKNOWN}
