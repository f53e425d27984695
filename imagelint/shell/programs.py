"""The programs that have a model, by name."""

import shlex
from collections.abc import Callable

from imagelint.shell import files, filters, queries
from imagelint.shell.find import Runner, find
from imagelint.shell.limits import Unmodelled, bounded
from imagelint.shell.options import Call, known, lines_of, parse_options
from imagelint.shell.sed import sed
from imagelint.shell.world import Outcome
from imagelint.unknown import UNKNOWN


def _awk(call: Call) -> Outcome:
    from imagelint.shell.awk import awk

    return awk(call)


_MODELS: dict[str, Callable[[Call], Outcome | None]] = {
    **dict.fromkeys(("awk", "gawk", "mawk"), _awk),
    **dict.fromkeys(("grep", "egrep", "fgrep"), filters.grep),
    **dict.fromkeys(("head", "tail"), filters.head_or_tail),
    **dict.fromkeys(("readlink", "realpath"), queries.readlink),
    **dict.fromkeys(("uname", "arch"), queries.uname),
    **dict.fromkeys(("id", "whoami"), queries.identity),
    **dict.fromkeys(("rm", "rmdir", "unlink"), files.rm),
    **dict.fromkeys(("ldconfig", "ldconfig.real"), files.ldconfig),
    **dict.fromkeys(("chown", "chgrp", "sync"), lambda call: Outcome(0, "")),
    **{model.__name__: model for model in (filters.cat, filters.cut, filters.tr, filters.sort, filters.uniq)},
    **{model.__name__: model for model in (filters.rev, filters.paste, filters.wc, filters.bc, sed)},
    **{model.__name__: model for model in (queries.basename, queries.dirname, queries.ls, queries.printenv)},
    **{model.__name__: model for model in (queries.seq, queries.expr, queries.dpkg)},
    **{model.__name__: model for model in (files.ln, files.cp, files.mv, files.install, files.mkdir)},
    **{model.__name__: model for model in (files.touch, files.chmod, files.tee)},
    "which": queries.which_program,
}
# If one of these is called in a way that is not modelled, the world is told. The others change nothing.
CHANGE_FILES = frozenset(["ln", "cp", "mv", "install", "mkdir", "rm", "rmdir", "unlink", "tee", "find", "xargs"])


def run_model(call: Call, run: Runner) -> Outcome | None:
    """What a program does; None if there is no model for it. `run` starts the commands of `find` and `xargs`."""
    name = call.command.name
    try:
        if name in ("find", "xargs"):
            return (find if name == "find" else _xargs)(call, run)
        return _MODELS[name](call) if name in _MODELS else None
    except FileNotFoundError:
        return Outcome(1 if name == "cat" else 2, "")
    # Models unpack their operands and convert numbers as they go; whatever does not fit lands here.
    except (Unmodelled, LookupError, ValueError, ArithmeticError):
        is_search = name == "find" and not {"-delete", "-exec", "-execdir"} & set(call.arguments)
        return None if name in CHANGE_FILES and not is_search else Outcome()


def _xargs(call: Call, run: Runner) -> Outcome:
    options = parse_options(call.arguments, "rtI:n:L:P:d:a:", "no-run-if-empty=r arg-file=a", mixed=False)
    text = call.read(options.value("a", "-"))
    argv = options.operands or ["echo"]
    if options.has("I"):
        commands = [[each.replace(known(options.value("I")), line) for each in argv] for line in lines_of(text)]
    elif options.has("Ld"):
        commands = [[*argv, *(line.split() if options.has("L") else [line])] for line in lines_of(text)]
    else:
        words = shlex.split(text) if UNKNOWN not in text else text.split()
        size = int(options.value("n", "0")) or len(words) or 1
        commands = [[*argv, *words[at : at + size]] for at in range(0, len(words) or not options.has("r"), size)]
    outcomes = [run(command) for command in commands]
    statuses = [outcome.status for outcome in outcomes]
    status = 123 if any(statuses) else None if None in statuses else 0
    return Outcome(status, bounded("".join(outcome.output for outcome in outcomes)))
