"""Writes small ELF files that readelf, LIEF, ldconfig and the dynamic loader all accept.

elf(soname="libcudart.so.12", needed=["libc.so.6"], runpath="$ORIGIN")
elf(kind="executable", code=["sm_86", "compute_86@7.7"], strings=["libcuda.so.1"])
"""

import json
import re
import struct
from typing import NamedTuple

MACHINES = {"i386": 3, "ppc64": 21, "x86_64": 62, "aarch64": 183}
INTERPRETERS = {
    "i386": "/lib/ld-linux.so.2",
    "ppc64": "/lib64/ld64.so.2",
    "x86_64": "/lib64/ld-linux-x86-64.so.2",
    "aarch64": "/lib/ld-linux-aarch64.so.1",
}
# The NVML brands that real compat libraries list: all but GeForce, Titan, NVS and GRID.
DATA_CENTER_BRANDS = (1, 2, 7, 8, 9, 10, 11, 12, 13, 14)
# A real libcuda has tens of megabytes and a stub under 100 KB. This is enough to tell them apart.
DRIVER_SIZE = 2 << 20

_EXIT_ZERO = {"x86_64": bytes.fromhex("b83c00000031ff0f05"), "aarch64": bytes.fromhex("000080d2a80b80d2010000d4")}
_PROGBITS, _STRTAB, _HASH, _DYNAMIC, _NOTE, _DYNSYM = 1, 3, 5, 6, 7, 11
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _PT_NOTE, _PT_PHDR, _PT_GNU_STACK = 1, 2, 3, 4, 6, 0x6474E551
_DT = {"NEEDED": 1, "HASH": 4, "STRTAB": 5, "SYMTAB": 6, "STRSZ": 10, "SYMENT": 11, "SONAME": 14, "RPATH": 15}
_DT |= {"RUNPATH": 29, "FLAGS_1": 0x6FFFFFFB, "NULL": 0}
_DF_1_PIE = 0x08000000


def elf(
    *,
    kind="library",
    machine="x86_64",
    bits=None,
    soname=None,
    needed=(),
    rpath=None,
    runpath=None,
    interpreter=None,
    exports=(),
    imports=(),
    compat=None,
    code=(),
    strings=(),
    sections=None,
    size=0,
):
    """The bytes of one ELF file.

    kind      "library", "executable" (position-independent) or "fixed-executable"; a program exits with 0
    compat    the forward-compatibility note, as {"cuda": "12.9", "branches": [535, 550]}
    code      the entries of `.nv_fatbin`, as `fatbin` takes them
    strings   text for `.rodata`
    sections  further sections, as name -> bytes
    size      the file is padded to at least this many bytes
    """
    writer = _Writer(bits or (32 if machine == "i386" else 64), base=0x400000 if kind == "fixed-executable" else 0)
    if interpreter is None and kind != "library":
        interpreter = INTERPRETERS[machine]
    if interpreter:
        writer.add(".interp", _PROGBITS, interpreter.encode() + b"\0", segment=_PT_INTERP)
    text = writer.add(".text", _PROGBITS, _EXIT_ZERO.get(machine, bytes(4)))
    names = [("NEEDED", name) for name in needed] + [("SONAME", soname), ("RPATH", rpath), ("RUNPATH", runpath)]
    flags = [("FLAGS_1", _DF_1_PIE)] if kind == "executable" else []
    _add_linking(writer, [pair for pair in names if pair[1] is not None], flags, exports, imports, text)
    if strings:
        writer.add(".rodata", _PROGBITS, b"".join(b"\0" + each.encode() for each in strings) + b"\0")
    if code:
        writer.add(".nv_fatbin", _PROGBITS, fatbin(code))
    for name, content in (sections or {}).items():
        writer.add(name, _NOTE if name.startswith(".note") else _PROGBITS, content)
    if size > len(writer.body):
        writer.add(".data", _PROGBITS, bytes(size - len(writer.body)))
    if compat:
        writer.add(".note.cuda.fwd_compatibility", _NOTE, compat_note(**compat), segment=_PT_NOTE)
    entry = 0 if kind == "library" else writer.address(text)
    return writer.finish(2 if kind == "fixed-executable" else 3, MACHINES[machine], entry)


def driver(soname="libcuda.so.1", **options):
    """A library of NVIDIA's driver, large enough not to be taken for a stub."""
    return elf(**{"soname": soname, "exports": ["cuInit"], "size": DRIVER_SIZE, **options})


def stub(soname="libcuda.so.1", **options):
    """The toolkit's link-time stand-in for a driver library."""
    return elf(**{"soname": soname, "exports": ["cuInit"], "strings": ["CUDA driver is a stub library"], **options})


def compat_note(cuda, branches, devices=DATA_CENTER_BRANDS):
    owner = b"NVIDIA Corporation\0"
    facts = {"format": 1, "CUDA version": cuda, "driver": list(branches), "device": list(devices)}
    payload = json.dumps(facts).encode() + b"\0"
    return struct.pack("<III", len(owner), len(payload), 0) + _padded(owner, 4) + _padded(payload, 4)


def fatbin(entries):
    """One container. An entry is a cubin ("sm_86", "sm_90a") or PTX with its ISA ("compute_80@7.7")."""
    body = b"".join(map(_fatbin_entry, entries))
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def _fatbin_entry(name):
    kind, arch, suffix, major, minor = re.fullmatch(r"(sm|compute)_(\d+)([af]?)(?:@(\d+)\.(\d+))?", name).groups()
    if kind == "compute":
        payload = f".version {major}.{minor}\n.target sm_{arch}{suffix}\n.address_size 64\n\0".encode()
    else:
        payload, major, minor = bytes(8), major or 1, minor or 7
    payload = _padded(payload, 8)
    flags = 0x11 | {"": 0, "a": 0x100000, "f": 0x200000}[suffix]
    head = struct.pack("<HHIQ8x", 1 if kind == "compute" else 2, 0x101, 64, len(payload))
    return head + struct.pack("<HHI8xQ16x", int(minor), int(major), int(arch), flags) + payload


def _add_linking(writer, names, flags, exports, imports, text):
    """The string table, the symbols with their hash table, and the dynamic section."""
    table, offset_of = _string_table([name for _, name in names] + [*exports, *imports])
    strings = writer.add(".dynstr", _STRTAB, table)
    rows = [writer.symbol(0, 0, 0, 0)]
    rows += [writer.symbol(offset_of[name], 0x12, 0, 0) for name in imports]
    rows += [writer.symbol(offset_of[name], 0x12, text, writer.address(text)) for name in exports]
    symbols = writer.add(".dynsym", _DYNSYM, b"".join(rows), link=strings, entry_size=len(rows[0]))
    # One bucket, whose chain runs from the last symbol down to the first.
    chain = [0, *range(len(rows) - 1)]
    buckets = struct.pack(f"<{3 + len(chain)}I", 1, len(rows), len(rows) - 1, *chain)
    hashes = writer.add(".hash", _HASH, buckets, link=symbols, entry_size=4)
    tags = [(tag, offset_of[name]) for tag, name in names]
    tags += [("HASH", writer.address(hashes)), ("STRTAB", writer.address(strings)), ("SYMTAB", writer.address(symbols))]
    tags += [("STRSZ", len(table)), ("SYMENT", len(rows[0])), *flags, ("NULL", 0)]
    dynamic = b"".join(writer.pack("WW", _DT[tag], value) for tag, value in tags)
    writer.add(".dynamic", _DYNAMIC, dynamic, link=strings, entry_size=writer.bits // 4, segment=_PT_DYNAMIC)


class _Section(NamedTuple):
    name: str
    type: int
    offset: int
    size: int
    link: int = 0
    entry_size: int = 0
    segment: int | None = None


class _Writer:
    """Lays sections end to end in one loadable segment, so that an address is the base plus a file offset."""

    _HEADERS_ROOM = 512

    def __init__(self, bits, base):
        self.bits, self.base = bits, base
        self.body = bytearray(self._HEADERS_ROOM)
        self.sections = [_Section("", 0, 0, 0)]

    def add(self, name, section_type, content, **options):
        self.sections.append(_Section(name, section_type, len(self.body), len(content), **options))
        self.body += _padded(content, 8)
        return len(self.sections) - 1

    def address(self, section):
        return self.base + self.sections[section].offset

    def pack(self, layout, *values):
        """Like struct.pack, with W for a word of this file's class."""
        return struct.pack("<" + layout.replace("W", "Q" if self.bits == 64 else "I"), *values)

    def symbol(self, name, info, section, value):
        if self.bits == 64:
            return self.pack("IBBHQQ", name, info, 0, section, value, 0)
        return self.pack("IIIBBH", name, value, 0, info, 0, section)

    def finish(self, file_type, machine, entry):
        header_size, segment_size, section_size = (64, 56, 64) if self.bits == 64 else (52, 32, 40)
        own = [(each.segment, each.offset, each.size, 4) for each in self.sections if each.segment]
        # The loader wants PT_PHDR and PT_INTERP ahead of PT_LOAD.
        segments = [each for each in own if each[0] == _PT_INTERP] + [(_PT_LOAD, 0, len(self.body), 0x10000)]
        segments += [each for each in own if each[0] != _PT_INTERP] + [(_PT_GNU_STACK, 0, 0, 16)]
        segments.insert(0, (_PT_PHDR, header_size, (len(segments) + 1) * segment_size, 8))
        table, offset_of = _string_table([each.name for each in self.sections] + [".shstrtab"])
        last = self.add(".shstrtab", _STRTAB, table)
        head = b"\x7fELF" + bytes([self.bits // 32, 1, 1]) + bytes(9)
        head += self.pack("HHIWWWI", file_type, machine, 1, entry, header_size, len(self.body), 0)
        head += self.pack("6H", header_size, segment_size, len(segments), section_size, last + 1, last)
        head += b"".join(self._segment(*each) for each in segments)
        self.body[: len(head)] = head
        headers = [self._section(each, offset_of[each.name]) for each in self.sections[1:]]
        return bytes(self.body) + bytes(section_size) + b"".join(headers)

    def _segment(self, segment_type, offset, size, alignment):
        flags = {_PT_LOAD: 7, _PT_DYNAMIC: 6, _PT_GNU_STACK: 6}.get(segment_type, 4)
        place = (offset, self.base + offset, self.base + offset, size, size)
        if self.bits == 64:
            return self.pack("II6Q", segment_type, flags, *place, alignment)
        return self.pack("8I", segment_type, *place, flags, alignment)

    def _section(self, section, name):
        flags = {".shstrtab": 0, ".text": 6, ".dynamic": 3, ".data": 3}.get(section.name, 2)
        address = self.base + section.offset if flags else 0
        first_global = int(section.type == _DYNSYM)
        place = (address, section.offset, section.size)
        return self.pack(
            "IIWWWWIIWW", name, section.type, flags, *place, section.link, first_global, 4, section.entry_size
        )


def _string_table(strings):
    table, offset_of = bytearray(1), {"": 0}
    for each in strings:
        if each not in offset_of:
            offset_of[each] = len(table)
            table += each.encode() + b"\0"
    return bytes(table), offset_of


def _padded(data, unit):
    return data + bytes(-len(data) % unit)
