"""Reads the version tables of the rule book."""

import os
import tomllib
from functools import cache
from typing import Any

from imagelint import rulebook

RULEBOOK = os.path.dirname(rulebook.__file__)


@cache
def table(name: str) -> dict[str, Any]:
    """`rules/data/<name>.toml`, parsed on first use. It is shared: callers must not change it."""
    with open(os.path.join(RULEBOOK, "data", f"{name}.toml"), "rb") as file:
        return tomllib.load(file)
