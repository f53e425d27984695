"""Builds container images with no container tool: layers, `docker save` archives and OCI layouts.

image = SampleImage(env={"PATH": "/usr/bin"}, cmd=["python"])
image.add("RUN make", {"/opt/a.so": elf(), "/opt/b.so": Symlink("a.so"), "/tmp/old": WHITEOUT})
image.write_docker_archive(tmp_path / "image.tar")

Equal descriptions give equal bytes.
"""

import gzip
import hashlib
import io
import json
import posixpath
import tarfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

OCI_INDEX = "application/vnd.oci.image.index.v1+json"
OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
OCI_CONFIG = "application/vnd.oci.image.config.v1+json"
OCI_LAYER = "application/vnd.oci.image.layer.v1.tar"
CREATED = "2025-01-01T00:00:00Z"


class Regular(NamedTuple):
    """A file with a mode of its own. Bare text or bytes will do otherwise: ELF files and scripts get 0o755."""

    content: bytes | str
    mode: int = 0o644


class Folder(NamedTuple):
    mode: int = 0o755
    owner: int = 0
    # Hides what lower layers had in it.
    opaque: bool = False


class Symlink(NamedTuple):
    target: str


class Hardlink(NamedTuple):
    # From the image's root.
    target: str


class Whiteout:
    """Deletes its path from the lower layers."""


WHITEOUT = Whiteout()


def layer(entries, *, parents=False):
    """A plain tar of `entries`: path -> content, as a dict or as pairs, in the order given.

    With `parents`, each folder on the way gets an entry too, as a builder would write it.
    """
    buffer, seen = io.BytesIO(), {""}
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as tar:
        for path, content in entries.items() if isinstance(entries, dict) else entries:
            name = path.strip("/")
            if parents:
                for folder in _folders_above(name):
                    if folder not in seen:
                        _add_entry(tar, folder, Folder())
                        seen.add(folder)
            _add_entry(tar, name, content)
            seen.add(name)
    return buffer.getvalue()


def compress(data, compression):
    """`compression` is "plain", "gzip" or "zstd"."""
    if compression == "zstd":
        import zstandard

        return zstandard.ZstdCompressor().compress(data)
    return {"plain": bytes, "gzip": lambda plain: gzip.compress(plain, 1, mtime=0)}[compression](data)


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def descriptor(media_type, data, **more):
    return {"mediaType": media_type, "digest": digest_of(data), "size": len(data), **more}


def json_bytes(value):
    return json.dumps(value, separators=(",", ":")).encode()


@dataclass
class SampleImage:
    env: dict = field(default_factory=dict)
    entrypoint: list | None = None
    cmd: list | None = None
    user: str = ""
    workdir: str = ""
    labels: dict = field(default_factory=dict)
    architecture: str = "amd64"
    os: str = "linux"
    tag: str = "sample:latest"
    # Plain tars, base first.
    layers: list = field(default_factory=list)
    history: list = field(default_factory=list)

    def add(self, created_by, entries=None, *, parents=False):
        """One step of the history, with a layer if `entries` (or the bytes of a tar) are given."""
        step = {"created": CREATED, "created_by": created_by}
        if entries is None:
            step["empty_layer"] = True
        else:
            self.layers.append(entries if isinstance(entries, bytes) else layer(entries, parents=parents))
        self.history.append(step)
        return self

    def set_env(self, **variables):
        """An ENV step, recorded as BuildKit records it."""
        self.env = {**self.env, **variables}
        return self.add("ENV " + " ".join(f"{name}={value}" for name, value in variables.items()))

    def config(self):
        """The bytes of the image's configuration."""
        settings = {
            "Env": [f"{name}={value}" for name, value in self.env.items()],
            "Entrypoint": self.entrypoint,
            "Cmd": self.cmd,
            "User": self.user,
            "WorkingDir": self.workdir,
            "Labels": self.labels,
        }
        return json_bytes(
            {
                "architecture": self.architecture,
                "os": self.os,
                "created": CREATED,
                "config": {key: value for key, value in settings.items() if value},
                "rootfs": {"type": "layers", "diff_ids": [digest_of(each) for each in self.layers]},
                "history": self.history,
            }
        )

    def blobs(self, compression="gzip"):
        """The bytes of the OCI manifest, and digest -> bytes for it and all that it names."""
        config, stored = self.config(), [compress(each, compression) for each in self.layers]
        layer_type = OCI_LAYER if compression == "plain" else f"{OCI_LAYER}+{compression}"
        manifest = json_bytes(
            {
                "schemaVersion": 2,
                "mediaType": OCI_MANIFEST,
                "config": descriptor(OCI_CONFIG, config),
                "layers": [descriptor(layer_type, each) for each in stored],
            }
        )
        return manifest, {digest_of(each): each for each in (*stored, config, manifest)}

    def layout_files(self, compression="gzip"):
        """The files of an OCI layout, as name -> bytes."""
        manifest, blobs = self.blobs(compression)
        names = {"io.containerd.image.name": self.tag, "org.opencontainers.image.ref.name": self.tag.split(":")[-1]}
        platform = {"architecture": self.architecture, "os": self.os}
        entry = descriptor(OCI_MANIFEST, manifest, platform=platform, annotations=names)
        return {
            **{_blob_name(digest): data for digest, data in blobs.items()},
            "index.json": json_bytes({"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": [entry]}),
            "oci-layout": json_bytes({"imageLayoutVersion": "1.0.0"}),
        }

    def archive_files(self, style="new", compression="plain"):
        """The members of a `docker save` archive: "old" is before Docker 25, "new" is also an OCI layout."""
        config, stored = self.config(), [compress(each, compression) for each in self.layers]
        if style == "new":
            files = self.layout_files(compression)
            config_name, layer_names = _blob_name(digest_of(config)), [_blob_name(digest_of(each)) for each in stored]
        else:
            config_name = digest_of(config)[7:] + ".json"
            layer_names = [digest_of(b"%d" % place + each)[7:] + "/layer.tar" for place, each in enumerate(stored)]
            files = {**dict(zip(layer_names, stored, strict=True)), config_name: config}
        listing = [{"Config": config_name, "RepoTags": [self.tag], "Layers": layer_names}]
        return dict(sorted({**files, "manifest.json": json_bytes(listing)}.items()))

    def write_docker_archive(self, path, style="new", compression="plain"):
        return _write(path, layer(self.archive_files(style, compression), parents=True))

    def write_oci_archive(self, path, compression="gzip"):
        return _write(path, layer(self.layout_files(compression), parents=True))

    def write_oci_layout(self, path, compression="gzip"):
        for name, data in self.layout_files(compression).items():
            _write(Path(path, name), data)
        return Path(path)


def _add_entry(tar, name, content):
    info, data = tarfile.TarInfo(name), b""
    if isinstance(content, Whiteout):
        folder, last = posixpath.split(name)
        info.name = posixpath.join(folder, ".wh." + last)
    elif isinstance(content, Folder):
        info.type, info.mode, info.uid = tarfile.DIRTYPE, content.mode, content.owner
    elif isinstance(content, Symlink):
        info.type, info.linkname, info.mode = tarfile.SYMTYPE, content.target, 0o777
    elif isinstance(content, Hardlink):
        info.type, info.linkname = tarfile.LNKTYPE, content.target.lstrip("/")
    else:
        data, mode = content if isinstance(content, Regular) else (content, None)
        data = data.encode() if isinstance(data, str) else data
        usual = 0o755 if data.startswith((b"\x7fELF", b"#!")) else 0o644
        info.size, info.mode = len(data), usual if mode is None else mode
    tar.addfile(info, io.BytesIO(data))
    if isinstance(content, Folder) and content.opaque:
        tar.addfile(tarfile.TarInfo(posixpath.join(name, ".wh..wh..opq")))


def _folders_above(name):
    parts = name.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def _blob_name(digest):
    return "blobs/" + digest.replace(":", "/")


def _write(path, data):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
