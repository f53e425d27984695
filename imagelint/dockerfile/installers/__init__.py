"""What package managers and installers add to a stage."""

import posixpath
import re
from collections.abc import Callable
from importlib import import_module

from imagelint.dockerfile.installers.wrappers import entry_of
from imagelint.dockerfile.stage import Call, Stage
from imagelint.regex import regex
from imagelint.unknown import UNKNOWN

# A program's name -> the module and function that follow it. Each is imported only once a Dockerfile needs it.
_INSTALLERS = {
    r"apt|apt-get|apt-mark|aptitude|apt-fast|dnf|yum|microdnf|tdnf|zypper|apk": "system.run_manager",
    r"pacman": "system.run_pacman",
    r"dpkg|rpm": "system.run_archive_tool",
    r"(update-)?alternatives": "system.run_alternatives",
    r"pip[\d.]*": "python.run_pip",
    r"python[\d.\0]*": "python.run_python",
    r"virtualenv": "python.run_virtualenv",
    r"pyenv": "python.run_pyenv",
    r"uv": "uv.run_uv",
    r"poetry": "project_tools.run_poetry",
    r"pdm": "project_tools.run_pdm",
    r"pipenv": "project_tools.run_pipenv",
    r"conda|mamba|micromamba": "conda.run_conda",
    r"sh|bash|dash|zsh|.*\.(run|sh)|cuda_.*": "run_files.run_installer",
}
_EXPORT = regex(r"(uv|poetry) export\b|uv pip compile\b")
_OUTPUT_OPTION = regex(r" (-o|--output)")
_SCRATCH_FILE = "/.exported"


def exported(stage: Stage, call: Call) -> str | None:
    """The requirements that `uv export` and its like print. None for any other command."""
    words = " ".join((posixpath.basename(call.argv[0]), *call.argv[1:]))
    if not _EXPORT.match(words) or _OUTPUT_OPTION.search(words):
        return None
    install(stage, call._replace(argv=(*call.argv, "-o", _SCRATCH_FILE)))
    text = stage.tree.text(_SCRATCH_FILE)
    stage.tree.remove(_SCRATCH_FILE)
    return UNKNOWN if text is None else f"{text}\n"


def install(stage: Stage, call: Call) -> bool:
    """Apply `call` to `stage`. False if it is not an installer's command."""
    name, entry = posixpath.basename(call.argv[0]), entry_of(stage, call)
    if entry:
        if name == "uv":
            from imagelint.dockerfile.installers.uv import sync_before_run

            sync_before_run(stage, call)
        inner = call._replace(argv=entry.command, env={**call.env, **entry.variables})
        return bool(entry.command) and install(stage, inner)
    target = next((target for pattern, target in _INSTALLERS.items() if re.fullmatch(pattern, name)), None)
    if target is None:
        return False
    module, _, function = target.partition(".")
    follow: Callable[[Stage, Call], bool] = getattr(import_module(f"{__name__}.{module}"), function)
    return follow(stage, call)
