"""The commands of conda, mamba and micromamba."""

import posixpath
import re
from typing import Any

from imagelint.dockerfile.installers import conda_packages, conda_prefix, interpreters, layout
from imagelint.dockerfile.installers.gaps import add_gap
from imagelint.dockerfile.installers.words import Words, split_words
from imagelint.dockerfile.paths import absolute
from imagelint.dockerfile.stage import Call, Stage
from imagelint.image.elf import machine_of
from imagelint.image.origin import Origin
from imagelint.unknown import UNKNOWN, is_known
from imagelint.versions import Version
from imagelint.workloads.environments import which

VALUED = (
    "-n",
    "--name",
    "-p",
    "--prefix",
    "-c",
    "--channel",
    "-f",
    "--file",
    "-r",
    "--root-prefix",
    "--clone",
    "--solver",
    "--cwd",
)
_ACTIVATE = """\
case "$1" in ""|base) CONDA_PREFIX="{root}" ;; /*) CONDA_PREFIX="$1" ;; *) CONDA_PREFIX="{root}/envs/$1" ;; esac
export CONDA_PREFIX
export PATH="$CONDA_PREFIX/bin:$PATH"
"""


def add_distribution(stage: Stage, root: str, channel: str, python: Version, origin: Origin) -> None:
    """Miniconda, Miniforge or the like, which takes its packages from `channel` unless told otherwise."""
    program = layout.program(machine_of(stage.config.architecture))
    names = ("conda", "mamba") if channel == "conda-forge" else ("conda",)
    files: layout.Files = {f"{root}/{folder}/{name}": program for folder in ("bin", "condabin") for name in names}
    files[f"{root}/.condarc"] = layout.text(f"channels:\n  - {channel}\n")
    files[f"{root}/bin/activate"] = layout.text(_ACTIVATE.format(root=root))
    files[f"{root}/etc/profile.d/conda.sh"] = layout.text(f'export CONDA_EXE="{root}/bin/conda"\n')
    layout.lay(stage.tree, files, origin)
    interpreters.add_conda_python(stage, root, python, origin)


def run_conda(stage: Stage, call: Call) -> bool:
    # For these two, -f forces and takes no file.
    is_removal = {"remove", "uninstall", "clean"} & {*call.argv[1:3]}
    words = split_words(call.argv[1:], [each for each in VALUED if each != "-f" or not is_removal])
    match words.operands:
        case _ if words.has("--dry-run"):
            pass
        case ["install" | "create" | "update" | "upgrade", *specs] | ["env", "create" | "update", *specs]:
            _install(stage, call, words, specs)
        case ["remove" | "uninstall", *names] if call.certain:
            conda_prefix.remove(stage, prefix_of(stage, call, words), names)
        case ["config", *rest] if "channels" in (*rest, *words.values("--add", "--append", "--prepend")):
            path = f"{interpreters.home_of(stage, call)}/.condarc"
            if not words.has("--remove") and "remove" not in rest:
                layout.lay(
                    stage.tree, {path: layout.text(f"{stage.tree.text(path) or ''}  - {rest[-1]}\n")}, call.origin
                )
        case ["run" | "activate", *_]:
            return False
    return True


def prefix_of(stage: Stage, call: Call, words: Words, name: str | None = None) -> str:
    """The environment that a command works on. `name` is the one that its file gives."""
    name = words.value("-p", "--prefix", "-n", "--name") or name
    if name and ("/" in name or words.has("-p", "--prefix")):
        return absolute(name, call.cwd)
    root = _root(stage, call, words)
    if name is None:
        return call.env.get("CONDA_PREFIX") or root
    return root if name in ("base", "root") else f"{root}/envs/{name}"


def _root(stage: Stage, call: Call, words: Words) -> str:
    is_micro = "micromamba" in call.argv[0]
    if given := words.value("-r", "--root-prefix") or (is_micro and call.env.get("MAMBA_ROOT_PREFIX")):
        return absolute(given, call.cwd)
    if is_micro:
        return f"{interpreters.home_of(stage, call)}/micromamba"
    path = which(stage.tree, call.argv[0], call.env, call.cwd) or which(stage.tree, "conda", call.env, call.cwd)
    path = (
        stage.tree.real_path(path)
        if path
        else call.argv[0]
        if call.argv[0].startswith("/")
        else call.env.get("CONDA_EXE")
    )
    if path:
        return posixpath.dirname(posixpath.dirname(path))
    known = [each for place in ("/*", "/*/*", "/*/*/*") for each in stage.tree.glob(f"{place}/condabin")]
    on_path = [each for each in call.env.get("PATH", "").split(":") if re.search("conda|forge|mamba", each)]
    return posixpath.dirname(next(iter((*known, *on_path)), "/opt/conda/bin")).partition("/envs/")[0]


def _install(stage: Stage, call: Call, words: Words, specs: list[str]) -> None:
    files = words.values("-f", "--file") or (["environment.yml"] if words.operands[0] == "env" else [])
    channels, name, pip_lists, unread = words.values("-c", "--channel"), None, [], []
    for file in files:
        path = absolute(file, call.cwd)
        text = call.read(path) if is_known(path) else None
        document = _environment_file(text) if text and file.endswith((".yml", ".yaml")) else None
        if document:
            name = name or (document["name"] if isinstance(document.get("name"), str) else None)
            channels += [each for each in _items(document.get("channels")) if isinstance(each, str)]
            specs += [each for each in _items(document["dependencies"]) if isinstance(each, str)]
            listed = [each.get("pip") for each in _items(document["dependencies"]) if isinstance(each, dict)]
            pip_lists += [(posixpath.dirname(path), "\n".join(map(str, _items(each)))) for each in listed]
        elif text is None or file.endswith((".yml", ".yaml")):
            unread.append(posixpath.basename(file))
        else:
            specs += [spec for line in text.splitlines() if (spec := _listed_spec(line))]
    prefix = prefix_of(stage, call, words, name)
    if not is_known(prefix) or (unread and not name and words.operands[0] == "env" and not words.has(*VALUED[:4])):
        add_gap(
            stage, call, "packages", f"conda packages come from {(unread or [UNKNOWN])[0]}, which could not be read"
        )
        return
    for file in (*unread, *(spec for spec in specs if spec.startswith(UNKNOWN))):
        add_gap(stage, call, "packages", f"conda packages come from {file}, which could not be read", prefix)
    if clone := words.value("--clone"):
        source = stage.tree.freeze().directory(prefix_of(stage, call, Words((), ()), clone))
        if source:
            stage.tree.put(prefix, source)
            interpreters.add_conda_python(
                stage, prefix, interpreters.python_at(stage, f"{prefix}/bin/python").version, call.origin
            )
    if not words.has("--override-channels"):
        channels += _configured_channels(stage, call, words)
    conda_packages.install(stage, call, prefix, [spec for spec in specs if not spec.startswith(UNKNOWN)], channels)
    for folder, lines in pip_lists:
        _pip_install(stage, call._replace(cwd=folder), prefix, lines)


def _pip_install(stage: Stage, call: Call, prefix: str, lines: str) -> None:
    from imagelint.dockerfile.installers import projects, site_packages
    from imagelint.dockerfile.installers.order import Order

    python = interpreters.find_python(stage, call, f"{prefix}/bin/python")
    order = Order(call, python.version, machine_of(stage.config.architecture))
    order.add_lines(lines, call.cwd)
    projects.add_projects(order, with_sources=False)
    site_packages.fulfil(stage, order, python.site)


def _configured_channels(stage: Stage, call: Call, words: Words) -> list[str]:
    texts = (
        stage.tree.text(f"{folder}/.condarc")
        for folder in (interpreters.home_of(stage, call), _root(stage, call, words))
    )
    listed = [name for text in texts for name in reversed(re.findall(r"^\s*- *(\S+)", text or "", re.MULTILINE))]
    return listed or ["conda-forge" if "mamba" in call.argv[0] else "defaults"]


def _environment_file(text: str) -> dict[str, Any] | None:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        document = YAML(typ="base", pure=True).load(text)
    except (YAMLError, RecursionError, TypeError):
        return None
    return document if isinstance(document, dict) and "dependencies" in document else None


def _items(value: object) -> list[Any]:
    return [each for each in value if isinstance(each, str | dict)] if isinstance(value, list) else []


def _listed_spec(line: str) -> str:
    """A line of a list of specs, or of an explicit list of addresses."""
    line = line.partition("#")[0].strip()
    archive = re.fullmatch(r".*/([^/]+)/[^/]+/([^/]+)-([^-/]+)-([^-/]+)\.(?:conda|tar\.bz2)", line)
    return "{}::{}={}={}".format(*archive.groups()) if archive else "" if line.startswith("@") else line
