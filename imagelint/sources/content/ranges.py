"""Reading a file in ranges, without trusting the offsets that it gives."""

from collections.abc import Callable
from typing import IO, NamedTuple


class Unreadable(Exception):
    """One file is damaged or past a limit. The text is a clause about "it", and becomes the file's `unknown`."""


class Content(NamedTuple):
    size: int
    # The bytes at an offset. Ranges within `size` are all that it is asked for.
    fetch: Callable[[int, int], bytes]

    def read(self, offset: int, count: int, what: str) -> bytes:
        self.check(offset, count, what)
        data = self.fetch(offset, count) if count else b""
        if len(data) != count:
            raise Unreadable(f"it ends in the middle of its {what}")
        return data

    def head(self, count: int) -> bytes:
        return self.fetch(0, min(count, self.size))

    def check(self, offset: int, count: int, what: str) -> None:
        if count and offset + count > self.size:
            raise Unreadable(f"it ends before its {what}")


def content_of(data: bytes) -> Content:
    return Content(len(data), lambda offset, count: data[offset : offset + count])


def content_in(file: IO[bytes], start: int, size: int) -> Content:
    """The `size` bytes from `start` in a file that can seek."""

    def fetch(offset: int, count: int) -> bytes:
        file.seek(start + offset)
        return file.read(count)

    return Content(size, fetch)
