"""Writes an archive to standard output that never lies on disk: `python -m benchmarks.speed.generate FILES COPIES`.

It holds FILES small files, and COPIES copies of the real compat libcuda.
"""

import hashlib
import json
import sys
from collections.abc import Iterator

from benchmarks.speed.images import COMPAT, END_OF_TAR, FILES_IN_A_FOLDER, config_for, member, small_files, whole_member


def main(files: int, copies: int) -> None:
    library = max(COMPAT.glob("libcuda.so.*"), key=lambda path: len(path.name)).read_bytes()
    library += bytes(-len(library) % 512)

    def layer() -> Iterator[bytes]:
        yield from small_files(files)
        for copy in range(copies):
            yield member(f"opt/copies/{copy}/libcopy.so", len(library))
            yield library
        yield END_OF_TAR

    folder_size = len(next(small_files(FILES_IN_A_FOLDER)))
    size = files // FILES_IN_A_FOLDER * folder_size + copies * (512 + len(library)) + len(END_OF_TAR)
    out, diff_id = sys.stdout.buffer, hashlib.sha256()
    out.write(member("layer.tar", size))
    for chunk in layer():
        diff_id.update(chunk)
        out.write(chunk)
    out.write(whole_member("config.json", config_for([f"sha256:{diff_id.hexdigest()}"])))
    out.write(whole_member("manifest.json", json.dumps([{"Config": "config.json", "Layers": ["layer.tar"]}]).encode()))
    out.write(END_OF_TAR)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
