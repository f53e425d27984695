"""Dotted version numbers, compared as tuples of integers."""

from functools import lru_cache

from imagelint.regex import regex

Version = tuple[int, ...]

_LEADING_NUMBERS = regex(r"[0-9]{1,18}(?:\.[0-9]{1,18})*")


@lru_cache(maxsize=4096)
def parse_version(text: str) -> Version:
    """The numbers that `text` starts with: (8, 9, 7, 29) for "8.9.7.29-1+cuda12.2", () if there are none."""
    match = _LEADING_NUMBERS.match(text)
    return tuple(map(int, match[0].split("."))) if match else ()


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
