"""The least that any reader has to do, on one core: `python floor.py gzip|zstd|plain.tar PATH`."""

import hashlib
import json
import sys
import tarfile
from pathlib import Path
from typing import IO, Any

CHUNK = 1 << 20


class Hashed:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.hash = file, hashlib.sha256()

    def read(self, size: int) -> bytes:
        data = self.file.read(size)
        self.hash.update(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def inflate_and_hash(layout: Path, compression: str) -> None:
    """Inflate every layer, and check the stored bytes against their digest."""

    def blob(descriptor: dict[str, str]) -> Path:
        return layout / "blobs" / descriptor["digest"].replace(":", "/")

    index = json.loads((layout / "index.json").read_bytes())
    for layer in json.loads(blob(index["manifests"][0]).read_bytes())["layers"]:
        with blob(layer).open("rb") as file:
            stored: Any = Hashed(file)
            if compression == "gzip":
                from isal import igzip

                reader = igzip.IGzipFile(fileobj=stored, mode="rb")
            else:
                import zstandard

                reader = zstandard.ZstdDecompressor().stream_reader(stored, CHUNK, read_across_frames=True)
            while reader.read(CHUNK):
                pass
        assert layer["digest"] == f"sha256:{stored.hash.hexdigest()}"


def walk_headers(archive: Path) -> None:
    with tarfile.open(archive) as outer:
        for member in outer:
            if member.name.endswith(".tar"):
                with tarfile.open(fileobj=outer.extractfile(member)) as layer:
                    layer.getmembers()


if __name__ == "__main__":
    form, path = sys.argv[1], Path(sys.argv[2])
    walk_headers(path) if form == "plain.tar" else inflate_and_hash(path, form)
