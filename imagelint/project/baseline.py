"""The baseline: findings that a team has seen, so that only new ones fail a run."""

import json
import os
from typing import NamedTuple

from imagelint.errors import InputError, UsageError
from imagelint.project.files import read_text, write_atomically
from imagelint.sources.reference import repository_of

DEFAULT_PATH = "imagelint-baseline.json"
VERSION = 1


class Key(NamedTuple):
    """Never a line, a tag or a digest, so that it outlives edits and rebuilds."""

    input: str
    rule: str
    subject: str


def input_key(name: str, baseline: str) -> str:
    """A path as seen from the baseline's folder, or a reference without its tag and digest."""
    prefix, colon, rest = name.partition(":")
    if colon and prefix in ("docker", "docker-daemon"):
        return repository_of(rest.removeprefix("//"))
    path = rest if colon and prefix in ("docker-archive", "oci-archive", "oci") else name
    path = path if os.path.exists(path) else repository_of(path)
    if not os.path.exists(path) or (path != name and not colon):
        return path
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
        data = json.loads(read_text(path))
        if data["version"] != VERSION:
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
    old = read(path) if os.path.exists(path) and os.path.getsize(path) else ()
    keys = sorted({key for key in old if key.input not in found}.union(*found.values()))
    data = {"version": VERSION, "findings": [key._asdict() for key in keys]}
    write_atomically(path, (json.dumps(data, indent=2) + "\n").encode())
    return len(keys)


def _malformed(path: str) -> UsageError:
    return UsageError(f"{path} is not a baseline; remove it, and --write-baseline writes a new one")
