"""The Python commands that install: pip, venv, get-pip.py, setup.py and pyenv."""

import posixpath
from collections.abc import Sequence

from imagelint.dockerfile.installers import interpreters, layout
from imagelint.dockerfile.installers.downloads import original_name
from imagelint.dockerfile.installers.words import split_words
from imagelint.dockerfile.paths import absolute
from imagelint.dockerfile.stage import Call, Stage
from imagelint.unknown import is_known
from imagelint.versions import parse_version

_TOOLS = ("uv", "poetry", "pipenv", "pdm")


def run_pip(stage: Stage, call: Call) -> bool:
    return _pip(stage, call, call.argv[1:])


def run_python(stage: Stage, call: Call) -> bool:
    flags = split_words(call.argv[1:], ("-W", "-X", "-c"), until_operand=True)
    words = call.argv[1:]
    module = next(
        (place for place, word in enumerate(words[:4]) if word.startswith("-m") or word in ("-Im", "-um")), None
    )
    if module is not None:
        words = (
            (words[module][2:], *words[module + 1 :])
            if words[module][:2] == "-m" != words[module]
            else words[module + 1 :]
        )
    elif flags.has("-c"):
        return False
    else:
        words = tuple(word for word in flags.operands if word != "-")
    match words:
        case ["pip", *rest] if module is not None:
            return _pip(stage, call, rest)
        case ["venv" | "virtualenv", *rest] if module is not None:
            _create(stage, call, rest, call.argv[0])
        case [tool, *_] if module is not None and tool in _TOOLS:
            from imagelint.dockerfile.installers import install

            return install(stage, call._replace(argv=words))
        case [script, *_] if script == "ensurepip" or original_name(stage, call, script) == "get-pip.py":
            interpreters.add_pip(stage, interpreters.find_python(stage, call, call.argv[0]), call.origin)
        case [script, *rest] if posixpath.basename(script) == "setup.py" and {"install", "develop"} & {*rest}:
            return _pip(
                stage, call, ("install", posixpath.dirname(absolute(script, call.cwd)), *({"--user"} & {*rest}))
            )
        case _:
            return False
    return True


def run_virtualenv(stage: Stage, call: Call) -> bool:
    _create(stage, call, call.argv[1:], "python3")
    return True


def run_pyenv(stage: Stage, call: Call) -> bool:
    root = call.env.get("PYENV_ROOT") or f"{interpreters.home_of(stage, call)}/.pyenv"
    match split_words(call.argv[1:]).operands:
        case ["install" | "global" | "local" as verb, release, *_] if parse_version(release) and is_known(
            root + release
        ):
            prefix = f"{root}/versions/{release}"
            if not stage.tree.exists(prefix):
                interpreters.add_interpreter(stage, prefix, parse_version(release)[:2], call.origin)
            if verb != "install":
                shims = {
                    f"{root}/shims/{name}": layout.link(f"{prefix}/bin/{name}")
                    for name in stage.tree.names(f"{prefix}/bin")
                }
                layout.lay(stage.tree, dict(shims), call.origin)
    return "exec" not in call.argv


def _pip(stage: Stage, call: Call, arguments: Sequence[str]) -> bool:
    from imagelint.dockerfile.installers import pip

    return pip.run_pip(stage, call, interpreters.find_python(stage, call, call.argv[0]), arguments)


def _create(stage: Stage, call: Call, arguments: Sequence[str], usual_python: str) -> None:
    words = split_words(arguments, ("-p", "--python", "--prompt"))
    asked = words.value("-p", "--python") or usual_python
    base = interpreters.find_python(stage, call, f"python{asked}" if asked[:1].isdigit() else asked)
    for folder in filter(is_known, words.operands):
        shares = words.has("--system-site-packages")
        interpreters.create_venv(stage, absolute(folder, call.cwd), base, call.origin, shares=shares)
