"""The command line."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

INTERRUPTED = 130
# What a shell reports of a program that SIGPIPE ended.
PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run imagelint, and return its exit status. Nothing ends in a traceback, not even Ctrl-C during the imports."""
    try:
        from imagelint.cli.app import run

        return run(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
