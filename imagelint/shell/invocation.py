"""How a shell was called: what it runs, and which start-up files it reads."""

import re
from typing import NamedTuple

from imagelint.shell.state import Dialect
from imagelint.shell.world import Command, World

SHELLS = frozenset(("sh", "bash", "dash", "ash", "zsh", "ksh"))
SET_OPTIONS = {"e": "errexit", "a": "allexport", "f": "noglob"}


class Invocation(NamedTuple):
    dialect: Dialect
    # The text after `-c`; None if the shell runs a file or its input.
    text: str | None
    # The file, or `$0` after `-c`; then the positional parameters.
    operands: tuple[str, ...]
    options: frozenset[str]
    # Some of these may not exist.
    reads: tuple[str, ...]


def read_invocation(world: World, command: Command) -> Invocation:
    arguments = list(command.argv[1:])
    letters, options = "", set()
    while arguments and re.match(r"[-+].|-$", arguments[0]):
        argument = arguments.pop(0)
        if argument in ("-", "--"):
            break
        if argument.startswith("--"):
            options.add(argument[2:])
            del arguments[: argument in ("--rcfile", "--init-file")]
            continue
        named = {arguments.pop(0) for letter in argument if letter in "oO" and arguments}
        if argument[0] == "-":
            letters += argument[1:]
            options |= named
    options |= {option for letter, option in SET_OPTIONS.items() if letter in letters}
    options |= {"login"} if "l" in letters else set()
    options |= {"privileged"} if "p" in letters else set()
    text = arguments.pop(0) if "c" in letters and arguments else None
    if "s" in letters and text is None:
        arguments.insert(0, "/dev/stdin")
    if "i" in letters or (text is None and not arguments and not command.stdin):
        options.add("interactive")
    reads = _start_up_files(world, command, options)
    return Invocation(_dialect(world, command.name), text, tuple(arguments), frozenset(options), reads)


def _dialect(world: World, name: str) -> Dialect:
    if name == "sh":
        found = world.tree.find("/bin/sh")
        return "dash" if found and found.path.endswith("/dash") else "sh"
    return "bash" if name == "bash" else "dash" if name == "dash" else "sh"


def _start_up_files(world: World, command: Command, options: set[str]) -> tuple[str, ...]:
    env = command.env
    home = env.get("HOME", "/root" if world.is_root else "")
    is_bash = command.name == "bash" and "posix" not in options
    files = []
    if "login" in options and "noprofile" not in options:
        own = [f"{home}/{name}" for name in (".bash_profile", ".bash_login") if is_bash]
        files += ["/etc/profile", next(filter(world.tree.exists, own), f"{home}/.profile")]
    if "interactive" not in options:
        files += [env.get("BASH_ENV", "")] if is_bash and "privileged" not in options else []
    elif not is_bash:
        files.append(env.get("ENV", ""))
    elif not options & {"login", "norc"}:
        files += ["/etc/bash.bashrc", f"{home}/.bashrc"]
    return tuple(re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda _: home, path) for path in files if path)
