"""Reads the version tables of the rule book."""

import os
import tomllib
from functools import cache
from importlib import import_module
from typing import Any

# rules/ ships as this package. Only the installer knows that, so type checkers cannot follow a plain import.
RULEBOOK = import_module("imagelint.rulebook").__path__[0]


@cache
def table(name: str) -> dict[str, Any]:
    """`rules/data/<name>.toml`, parsed on first use. It is shared: callers must not change it."""
    with open(os.path.join(RULEBOOK, "data", f"{name}.toml"), "rb") as file:
        return tomllib.load(file)
