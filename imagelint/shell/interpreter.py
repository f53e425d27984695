"""Runs a command in a World."""

from collections.abc import Mapping, Sequence

from imagelint.shell.world import Command, Outcome, World


def run(world: World, argv: Sequence[str], env: Mapping[str, str], cwd: str = "/") -> Outcome:
    """Follow `argv` as the first process of a container or of a build step."""
    return world.run(Command(tuple(argv), env, cwd, final=True))
