"""Arithmetic on the paths of an image."""

import posixpath


def absolute(path: str, folder: str) -> str:
    return "/" + posixpath.normpath(posixpath.join("/", folder, path)).lstrip("/")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def moved(path: str, source: str, destination: str) -> str:
    """Where `path` ends up when `source`, which it is within, is copied to `destination`."""
    return absolute(path[len(source) :].lstrip("/"), destination)


def has_wildcard(path: str) -> bool:
    return "*" in path or "?" in path or "[" in path
