"""A real registry and a real podman service, each of its own, with a log of every request."""

import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.measure import Words


class Server(NamedTuple):
    address: str
    log: Path

    def requests(self, *parts: str) -> int:
        time.sleep(0.2)  # A request is logged after its answer.
        return sum(all(part in line for part in ('"GET ', *parts)) for line in self.log.read_text().splitlines())


@contextmanager
def _serving(command: Words, address: str | tuple[str, int], log: Path) -> Iterator[None]:
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            while process.poll() is None:
                with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as probe:
                    if probe.connect_ex(address) == 0:
                        break
                time.sleep(0.05)
            yield
        finally:
            process.terminate()


@contextmanager
def registry(layouts: dict[str, Path]) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = probe.getsockname()
        host = f"127.0.0.1:{address[1]}"
        storage = {"filesystem": {"rootdirectory": f"{folder}/data"}}
        settings = {"version": "0.1", "log": {"level": "error"}, "storage": storage, "http": {"addr": host}}
        (folder / "config.yml").write_text(json.dumps(settings))
        with _serving(["docker-registry", "serve", folder / "config.yml"], address, folder / "log"):
            for tag, layout in layouts.items():
                push = ["skopeo", "copy", "--quiet", "--dest-tls-verify=false"]
                subprocess.run([*push, f"oci:{layout}", f"docker://{host}/{tag}"], check=True)
            yield Server(host, folder / "log")


@contextmanager
def podman(store: Path, archive: Path, tag: str) -> Iterator[Server]:
    """The store is kept for the next run, because loading so many files is slow."""
    with tempfile.TemporaryDirectory() as folder:
        places = ["--root", store / "root", "--runroot", store / "run", "--storage-driver", "vfs"]
        command = ["podman", *places, "--cgroup-manager", "cgroupfs", "--events-backend", "none"]
        if subprocess.run([*command, "image", "exists", tag]).returncode:
            subprocess.run([*command, "load", "--quiet", "--input", archive], check=True, stdout=subprocess.DEVNULL)
        path, log = f"{folder}/podman.sock", Path(folder, "log")
        service = [*command, "--log-level", "info", "system", "service", "--time", "0", f"unix://{path}"]
        with _serving(service, path, log):
            yield Server(f"unix://{path}", log)
