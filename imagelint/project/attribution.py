"""--dockerfile: puts a built image's facts down to the lines of the Dockerfile that it was built from."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from imagelint.dockerfile.syntax import Instruction, parse
from imagelint.errors import InputError
from imagelint.image.model import Image
from imagelint.image.origin import Origin
from imagelint.image.restamping import with_origins

_VARIABLE = r"\$\w+|\$\{[^}]*\}+"


class _Step(NamedTuple):
    origin: Origin
    # Whether it would leave this record.
    made: Callable[[str], bool]


def attribute(image: Image, path: str, text: str, stage: str | None) -> Image:
    """History and Dockerfile are paired from the end. What pairs with nothing keeps its layer, and gets no line."""
    start, *instructions = _lineage(parse(text, path), path, stage)
    base = start.origin._replace(inherited=True)
    config = image.config
    layers = {node.origin for _, node in image.tree.walk() if node.origin.layer_number}
    # Variables are paired one by one, as some builders record them so.
    settings = [
        _Step(each.origin, partial(_fits, f"{name}={value}"))
        for each in instructions
        if each.keyword == "ENV"
        for name, value in each.pairs()
    ]
    lines = dict(_paired([(each.origin, f"{each.name}={each.value}") for each in config.assignments], settings, base))
    for origins, keywords in (
        (sorted(layers, key=lambda origin: origin.layer_number or 0), ("RUN", "COPY", "ADD")),
        ([config.entrypoint_origin], ("ENTRYPOINT",)),
        ([config.cmd_origin], ("CMD",)),
    ):
        steps = [_Step(each.origin, partial(_made, each)) for each in instructions if each.keyword in keywords]
        lines.update(_paired([(origin, origin.instruction) for origin in origins], steps, base))

    def move(origin: Origin) -> Origin:
        return lines.get(origin, origin)._replace(layer=origin.layer, layer_number=origin.layer_number)

    return replace(with_origins(image, move), origin=base)


def _lineage(instructions: Iterable[Instruction], path: str, stage: str | None) -> list[Instruction]:
    """The FROM of the real base, then the steps of each stage that leads to the wanted one."""
    stages: dict[str, list[Instruction]] = {}
    steps: list[Instruction] = []
    for each in instructions:
        if each.keyword == "FROM":
            words = each.text.lower().split()
            steps = list(stages.get(words[0], [each]))
            stages[words[-1] if words[1:] else ""] = steps
        elif steps:
            steps.append(each)
    if stage is not None and stage.lower() not in stages:
        raise InputError(f"{path} has no stage called {stage}")
    if not steps:
        raise InputError(f"{path} has no FROM line, so it builds nothing")
    return steps if stage is None else stages[stage.lower()]


def _paired(records: Sequence[tuple[Origin, str]], steps: list[_Step], base: Origin) -> Iterator[tuple[Origin, Origin]]:
    """Some steps leave no trace, so they may be skipped. The base's part begins where no step can be left."""
    left, last_layer = len(steps), None
    for origin, record in reversed([each for each in records if each[0].instruction]):
        layers_down = last_layer - origin.layer_number if last_layer and origin.layer_number else 0
        index = next((at for at in reversed(range(left)) if steps[at].made(record)), None)
        if index is not None:
            left, last_layer = index, origin.layer_number
            yield origin, steps[index].origin
        elif left == 0 or layers_down > left:
            yield origin, base


def _made(step: Instruction, history: str) -> bool:
    """Whether `step` would leave this entry. Builders differ in how they quote it."""
    history = re.sub(r"^/bin/sh -c #\(nop\)\s*|\s*# buildkit$", "", history.strip())
    keyword, _, rest = history.partition(" ")
    if step.keyword == "RUN":
        command = _bare(step.heredocs[0].body if step.heredocs else step.text)
        return keyword not in ("COPY", "ADD", "WORKDIR") and command in _bare(history)
    if keyword != step.keyword:
        return False
    if step.keyword in ("COPY", "ADD"):
        return _fits("$any " + (step.json_form() or step.words())[-1].rstrip("/"), rest.rstrip("/ "))
    return _bare(rest).endswith(_bare(step.text))


def _fits(written: str, recorded: str) -> bool:
    """Whether some values of the variables in `written` give `recorded`."""
    first, *others = (_bare(part) for part in re.split(_VARIABLE, written))
    rest = _bare(recorded)
    if not others or not rest.startswith(first):
        return rest == first
    rest = rest[len(first) :]
    for part in others[:-1]:
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return rest.endswith(others[-1])


def _bare(text: str) -> str:
    return re.sub(r"""[\s"'\\,\[\]]""", "", text)
