"""Picks options and operands out of a command line."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise


def option(argv: Sequence[str], *names: str, grouped: str = "") -> str | None:
    """The value of the last of the options `names`. A short one may follow the flags `grouped`, as in `-sLo x`."""
    shorts = "".join(name[1] for name in names if len(name) == 2)
    short = re.compile(rf"-[{grouped or ' '}]*[{shorts or ' '}](.*)", re.DOTALL)
    value = None
    for word, following in zip(argv[1:], [*argv[2:], ""], strict=False):
        name, has_value, attached = word.partition("=")
        if name in names and len(name) > 2:
            value = attached if has_value else following
        elif match := short.fullmatch(word):
            value = match[1].removeprefix("=") or following
    return value


def operands(argv: Sequence[str], with_values: Collection[str] = ()) -> list[str]:
    """The words that are not options, nor the value of one of the options `with_values`."""
    return [word for before, word in pairwise(argv) if not word.startswith("-") and before not in with_values]
