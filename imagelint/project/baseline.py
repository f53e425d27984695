"""The baseline: findings that a team has seen, so that only new ones fail a run."""

import json
import os
from typing import NamedTuple

from imagelint.errors import InputError, UsageError
from imagelint.project.files import read_text, write_atomically
from imagelint.sources.reference import repository_of
from imagelint.sources.sniff import PREFIXES

DEFAULT_PATH = "imagelint-baseline.json"
VERSION = 1


class Key(NamedTuple):
    """Never a line, a tag or a digest, so that it outlives edits and rebuilds."""

    input: str
    rule: str
    subject: str


def input_key(name: str, baseline: str) -> str:
    """A path as seen from the baseline's folder, or a reference without its tag and digest."""
    prefix = next((each for each in PREFIXES if name.startswith(each)), "")
    path = name.removeprefix(prefix)
    if prefix in ("docker://", "docker-daemon:") or not (prefix or os.path.exists(path)):
        return repository_of(path)
    # After a prefix, the path may be followed by the name of one of its images.
    while not os.path.exists(path) and ":" in path:
        path = path.rpartition(":")[0]
    try:
        path = os.path.relpath(path, os.path.dirname(os.path.abspath(baseline)))
    except ValueError:
        # It lies on another drive.
        path = os.path.abspath(path)
    return path.replace(os.sep, "/")


def read(path: str) -> frozenset[Key]:
    if not os.path.exists(path):
        raise UsageError(f"there is no baseline {path}; --write-baseline writes it")
    try:
        text = read_text(path)
        if not text.strip():
            return frozenset()
        data = json.loads(text)
        if str(data["version"]) != str(VERSION):
            raise UsageError(
                f"the baseline {path} is of version {data['version']}, and this imagelint reads version {VERSION}"
            )
        keys = frozenset(Key(each["input"], each["rule"], each["subject"]) for each in data["findings"])
    except InputError as error:
        raise UsageError(str(error)) from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the baseline {path} is not valid JSON: {error}") from error
    except (KeyError, TypeError) as error:
        raise _malformed(path) from error
    if not all(isinstance(part, str) for key in keys for part in key):
        raise _malformed(path)
    return keys


def update(path: str, found: dict[str, set[Key]]) -> int:
    """Replace the entries of the inputs in `found`, and keep those of others. Returns how many there now are."""
    old = read(path) if os.path.exists(path) else ()
    keys = sorted({key for key in old if key.input not in found}.union(*found.values()))
    data = {"version": VERSION, "findings": [key._asdict() for key in keys]}
    write_atomically(path, (json.dumps(data, indent=2) + "\n").encode())
    return len(keys)


def _malformed(path: str) -> UsageError:
    return UsageError(f"{path} is not a baseline; remove it, and --write-baseline writes a new one")
