"""Lets a Python process connect only to servers that the tests started; to it, everything else is down.

conftest.py imports this, and puts its folder on PYTHONPATH so that child processes import it as they start.
Each permitted address is an empty file in the folder that PERMITS names.
"""

import errno
import hashlib
import os
import socket
import sys

PERMITS = "TEST_SERVERS_DIR"
LOOPBACK = ("127.0.0.1", "::1", "localhost")


def permit(address):
    """Allows a socket's path, or a (host, port) on loopback. Python servers are permitted as they listen."""
    with open(_permit_file(address), "w"):
        pass


def _permit_file(address):
    key = str(address[1]).encode() if isinstance(address, tuple) else os.fsencode(os.path.realpath(address))
    return os.path.join(os.environ[PERMITS], hashlib.sha256(key).hexdigest())


def _audit(event, arguments):
    if not event.startswith("socket.") or PERMITS not in os.environ:
        return
    if event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0] not in (*LOOPBACK, None):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    if event == "socket.connect":
        address = arguments[1]
        is_local = not isinstance(address, tuple) or address[0] in LOOPBACK
        if not (is_local and os.path.exists(_permit_file(address))):
            raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")


def _listen(self, *arguments, listen=socket.socket.listen):
    listen(self, *arguments)
    if PERMITS in os.environ:
        permit(self.getsockname())


socket.socket.listen = _listen
sys.addaudithook(_audit)
