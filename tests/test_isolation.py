"""The suite's own guard: tests reach only the servers that they started."""

import os
import socket
import subprocess
import sys

import pytest

from tests.support.offline.sitecustomize import PERMITS

CONNECT = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1]))).close()"


@pytest.mark.parametrize("started_by_a_test", [True, False])
def test_only_a_server_that_a_test_started_answers(started_by_a_test, monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        if not started_by_a_test:
            monkeypatch.setenv(PERMITS, str(tmp_path))
        port = server.getsockname()[1]
        child = subprocess.run([sys.executable, "-c", CONNECT, str(port)], capture_output=True)
        assert (child.returncode == 0) == started_by_a_test
        try:
            socket.create_connection(("127.0.0.1", port)).close()
        except ConnectionRefusedError:
            assert not started_by_a_test
        else:
            assert started_by_a_test


def test_the_daemon_and_the_cache_are_the_tests_own(tmp_path_factory):
    base = str(tmp_path_factory.getbasetemp())
    assert os.environ["DOCKER_HOST"].startswith(f"unix://{base}")
    assert os.environ["IMAGELINT_CACHE_DIR"].startswith(base)
