"""The report for people, in the style of a compiler's messages."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from imagelint.image.origin import Origin
from imagelint.report import wording
from imagelint.report.paint import columns, paint
from imagelint.results import Component, Finding, Report, Result

MAX_EXCERPT_LINES = 8
MAX_EXCERPT_WIDTH = 240
MAX_ASSUMPTIONS = 4
MAX_STACK_NAMES = 6

_STACK_LABELS = {
    "toolkit": "toolkit",
    "framework": "frameworks",
    "library": "libraries",
    "compat": "compat",
    "driver": "driver files",
}


def render(report: Report, colour: bool = False) -> str:
    """Unreadable inputs are left to standard error."""
    blocks = [block for _, each in groupby(report.results, key=wording.title) for block in _blocks(list(each), colour)]
    text = ""
    # One-line blocks, as a folder of healthy Dockerfiles gives, stand together.
    for before, block in zip(["", *blocks], blocks, strict=False):
        text += ("\n" if before and "\n" in before + block else "") + block + "\n"
    return text


def render_finding(finding: Finding, colour: bool = False, name: str = "") -> str:
    """A finding that was made safe. `name` is the input's, for one that has no line of a file."""
    origin = finding.origin
    excerpt = _excerpt(origin)
    margin = " " * max([1, *(len(number) for number, _ in excerpt)])
    lines = [
        paint(f"{finding.severity}[{finding.rule}]", finding.severity, colour)
        + paint(f": {finding.message}", "bold", colour)
    ]
    if where := _where(finding, name):
        lines.append(f"{margin}{paint('-->', 'frame', colour)} {where}")
    if excerpt:
        bar = paint(f"{margin} |", "frame", colour)
        numbered = [f"{paint(f'{number:>{len(margin)}} |', 'frame', colour)} {text}" for number, text in excerpt]
        lines += [bar, *map(str.rstrip, numbered), bar]
    return "\n".join(lines + _notes(wording.details(finding), margin, colour))


def _blocks(results: Sequence[Result], colour: bool) -> Iterator[str]:
    """One input on each of its targets. What they have in common is said once."""
    first = results[0]
    if all(result.verdict == "no-cuda" for result in results):
        yield paint(wording.summary(first), "no-cuda", colour) + _digest(first)
        return
    if first.stack and any(result.target.driver is None for result in results):
        yield "\n".join([paint(f"{wording.title(first)} holds", "bold", colour), *_stack(first.stack)])
    told: set[Finding] = set()
    said: set[str] = set()
    # Targets that differ in nothing but their summary share one block.
    for (findings, remarks), group in groupby(results, key=lambda each: (each.findings, wording.remarks(each))):
        alike = list(group)
        yield from (render_finding(each, colour, first.input) for each in findings if each not in told)
        told.update(findings)
        background = wording.unique(line for each in alike for line in _background(each) if line not in said)
        said.update(background)
        lines = [paint(wording.summary(each), each.verdict, colour) for each in alike]
        lines += _notes(remarks, " ", colour)
        yield "\n".join(lines + [paint(f"  = {each}", "dim", colour) for each in background])


def _digest(result: Result) -> str:
    source = result.source
    return f" ({wording.provenance(source)})" if source and source.kind not in ("dockerfile", "catalogue") else ""


def _background(result: Result) -> Iterator[str]:
    assumes = result.assumes
    shown = assumes if len(assumes) <= MAX_ASSUMPTIONS + 1 else assumes[:MAX_ASSUMPTIONS]
    yield from (f"assumes: {each}" for each in shown)
    if len(shown) < len(assumes):
        yield f"{len(assumes) - len(shown)} more assumptions are listed by --format json"
    source = result.source
    if source and (source.kind != "dockerfile" or (result.container and source.where != result.input)):
        yield wording.provenance(source)


def _stack(stack: Sequence[Component]) -> list[str]:
    rows = []
    for kind, label in _STACK_LABELS.items():
        names = wording.unique(wording.component_name(each) for each in stack if each.kind == kind)
        if len(names) > MAX_STACK_NAMES + 1:
            names[MAX_STACK_NAMES:] = [f"and {len(names) - MAX_STACK_NAMES} more"]
        if names:
            rows.append([label, ", ".join(names)])
    return columns(rows, indent="  ")


def _where(finding: Finding, name: str) -> str:
    origin = finding.origin
    parts = [] if origin.file else [name]
    parts += [wording.place(finding), "in the base image" if origin.inherited else ""]
    if origin.file and origin.layer_number:
        parts.append(f"layer {origin.layer_number}")
    if origin.instruction and not origin.file and not origin.layer_number:
        parts.append("in its configuration")
    elif finding.path and not origin.file:
        parts.append(finding.path)
    return ", ".join(filter(None, parts))


def _excerpt(origin: Origin) -> list[tuple[str, str]]:
    """The instruction's lines, each with its number if it is a file's."""
    if not origin.instruction.strip():
        return []
    rows = [
        (str(origin.line + index) if origin.line else "", wording.shortened(text, MAX_EXCERPT_WIDTH))
        for index, text in enumerate(origin.instruction.rstrip().split("\n"))
    ]
    if len(rows) > MAX_EXCERPT_LINES:
        rows[MAX_EXCERPT_LINES - 2 : -1] = [("", "...")]
    return rows


def _notes(notes: Sequence[str], margin: str, colour: bool) -> list[str]:
    return [f"{margin} {paint('=', 'frame', colour)} " + note.replace("\n", f"\n{margin}        ") for note in notes]
