"""Builds a sample image step by step, keeping track of its files as a real builder would."""

import posixpath
import re
import struct
from contextlib import contextmanager
from fnmatch import fnmatchcase
from string import Template

from tests.support.elf import elf
from tests.support.images import WHITEOUT, Folder, SampleImage, Symlink

MACHINE_OF = {"amd64": "x86_64", "arm64": "aarch64"}
CACHE_FLAGS = {"x86_64": 0x303, "aarch64": 0xA03}


class Builder:
    def __init__(self):
        self.image = SampleImage()
        # Every path with its parents' links resolved -> content.
        self.files = {}
        # Set by the piece that brings the system: the built-in library folders, the first being the usual one.
        self.library_folders = ()
        self.libc = "libc.so.6"
        self.interpreter = None
        # Set by the piece that brings Python.
        self.site_packages = None
        self._layer = None
        self._sonames = {}

    @property
    def machine(self):
        return MACHINE_OF[self.image.architecture]

    @property
    def libdir(self):
        return self.library_folders[0]

    def env(self, **variables):
        """An ENV step. `$NAME` is expanded from the earlier ones."""
        earlier = _Unset(self.image.env)
        self.image.set_env(**{name: Template(value).substitute(earlier) for name, value in variables.items()})

    def entrypoint(self, words):
        self.image.entrypoint, self.image.cmd = words, None
        self.image.add(f"ENTRYPOINT {_as_buildkit_prints(words)}")

    def cmd(self, words):
        self.image.cmd = words
        self.image.add(f"CMD {_as_buildkit_prints(words)}")

    def user(self, name):
        self.image.user = name
        self.image.add(f"USER {name}")

    def workdir(self, path):
        self.image.workdir = path
        with self.layer(f"WORKDIR {path}"):
            self.put(path, Folder())

    def run(self, command):
        return self.layer(f"RUN /bin/sh -c {command} # buildkit")

    @contextmanager
    def layer(self, created_by):
        """The files that are put inside this block make up one layer."""
        self._layer = {}
        yield
        self.image.add(created_by, self._layer)
        self._layer = None

    def put(self, path, content):
        folder, name = posixpath.split(path)
        folder = self.real_path(folder)
        if folder != "/" and folder not in self._layer:
            self.put(folder, self.files.get(folder, Folder()))
        path = posixpath.join(folder, name)
        self.files[path] = self._layer[path] = content

    def link(self, path, target):
        self.put(path, Symlink(target))

    def remove(self, path):
        self.put(path, WHITEOUT)
        path = posixpath.join(self.real_path(posixpath.dirname(path)), posixpath.basename(path))
        self.files = {each: content for each, content in self.files.items() if not f"{each}/".startswith(f"{path}/")}

    def append(self, path, text):
        self.put(path, self.files.get(self.real_path(path), "") + text)

    def library(self, path, soname=None, *, make=elf, needed=(), link=True, **options):
        """A shared library. Unless `link` is false, a soname that is not the file's name becomes a link to it."""
        folder, name = posixpath.split(path)
        soname = soname or name
        content = make(soname=soname, machine=self.machine, needed=[*needed, self.libc], **options)
        self._sonames[content] = soname
        self.put(path, content)
        if link and soname != name:
            self.link(f"{folder}/{soname}", name)

    def program(self, path, *, needed=(), **options):
        options = {"interpreter": self.interpreter, **options}
        self.put(path, elf(kind="executable", machine=self.machine, needed=[*needed, self.libc], **options))

    def package(self, name, version):
        """Record a Debian package as installed."""
        fields = f"Package: {name}\nStatus: install ok installed\nArchitecture: {self.image.architecture}\n"
        self.append("/var/lib/dpkg/status", f"{fields}Version: {version}\n\n")

    def ldconfig(self):
        """Make the soname links and write /etc/ld.so.cache."""
        listed = [self.files[each] for each in sorted(self.files) if fnmatchcase(each, "/etc/ld.so.conf.d/*.conf")]
        folders = [line for text in listed for line in text.splitlines() if line.startswith("/")]
        entries, first_name_of = [], {}
        for folder in (*folders, *self.library_folders):
            first_name_of.setdefault(self.real_path(folder), folder)
        for folder in first_name_of.values():
            for soname, name in self._newest_by_soname(folder).items():
                if not isinstance(self.files.get(f"{self.real_path(folder)}/{soname}"), bytes):
                    self.link(f"{folder}/{soname}", name)
                entries.append((soname, f"{folder}/{soname}"))
        self.put("/etc/ld.so.cache", _loader_cache(entries, CACHE_FLAGS[self.machine]))

    def real_path(self, path):
        real = "/"
        for name in filter(None, path.split("/")):
            folder, real = real, posixpath.normpath(posixpath.join(real, name))
            if isinstance(self.files.get(real), Symlink):
                real = self.real_path(posixpath.join(folder, self.files[real].target))
        return real

    def _newest_by_soname(self, folder):
        folder = self.real_path(folder)
        found = [
            (self._sonames[content], posixpath.basename(path))
            for path, content in self.files.items()
            if posixpath.dirname(path) == folder and content in self._sonames
        ]
        return dict(sorted(found, key=lambda pair: _in_version_order(pair[1])))


class _Unset(dict):
    def __missing__(self, name):
        return ""


def _as_buildkit_prints(words):
    return "[" + " ".join(f'"{word}"' for word in words) + "]"


def _in_version_order(name):
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _loader_cache(entries, flags):
    entries = sorted(entries, key=lambda entry: _in_version_order(entry[0]), reverse=True)
    start, rows, strings = 48 + 24 * len(entries), b"", b""
    for soname, path in entries:
        place = start + len(strings)
        rows += struct.pack("<iIIIQ", flags, place, place + len(soname) + 1, 0, 0)
        strings += f"{soname}\0{path}\0".encode()
    return b"glibc-ld.so.cache1.1" + struct.pack("<IIB19x", len(entries), len(strings), 2) + rows + strings
