"""glibc's ld.so.cache: the new format, the old one, or the new one behind the old."""

from struct import Struct

from imagelint.image.nodes import CacheEntry
from imagelint.sources.content.ranges import Unreadable
from imagelint.sources.limits import MAX_PATH_BYTES

_OLD_MAGIC, _OLD_HEADER, _OLD_ENTRY = b"ld.so-1.7.0", 16, Struct("<III")
_NEW_MAGIC, _NEW_HEADER, _NEW_ENTRY = b"glibc-ld.so.cache1.1", 48, Struct("<III12x")
# By the second byte of an entry's flags.
_MACHINES = {0x00: "i386", 0x03: "x86_64", 0x05: "ppc64", 0x0A: "aarch64"}


def read_ld_cache(data: bytes) -> tuple[CacheEntry, ...]:
    """An empty file holds no entries, and so does one of another format: the loader passes over both."""
    start = 0
    if data.startswith(_OLD_MAGIC):
        count = int.from_bytes(data[12:16], "little")
        end = _OLD_HEADER + count * _OLD_ENTRY.size
        start = data.find(_NEW_MAGIC, end, end + 8 + len(_NEW_MAGIC))
        if start < 0:
            return _entries(data, _OLD_ENTRY, _OLD_HEADER, count, strings=end)
    if not data.startswith(_NEW_MAGIC, start):
        return ()
    count = int.from_bytes(data[start + 20 : start + 24], "little")
    return _entries(data, _NEW_ENTRY, start + _NEW_HEADER, count, strings=start)


def _entries(data: bytes, row: Struct, at: int, count: int, strings: int) -> tuple[CacheEntry, ...]:
    if at + count * row.size > len(data):
        raise Unreadable("it ends before its last entry")
    # Entries may share a string, so a lying table could name far more text than the file holds.
    allowance = 4 * len(data)

    def string(offset: int) -> str:
        nonlocal allowance
        start = strings + offset
        end = data.find(0, start, start + MAX_PATH_BYTES)
        allowance -= end - start
        if end < 0 or allowance < 0:
            raise Unreadable("its entries name strings that it does not hold")
        return data[start:end].decode("utf-8", "surrogateescape")

    return tuple(
        CacheEntry(string(soname), string(path), _MACHINES.get(flags >> 8, f"abi{flags >> 8}"))
        for flags, soname, path in row.iter_unpack(data[at : at + count * row.size])
    )
