"""Python packages that are built from source, and the device code that they get."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from imagelint.dockerfile import architectures
from imagelint.dockerfile.arguments import operands, option
from imagelint.dockerfile.device_builds import add_build, ggml_libraries, toolkit_version, wants_ggml_cuda
from imagelint.dockerfile.paths import absolute
from imagelint.dockerfile.stage import Call, Stage
from imagelint.image.model import Remark
from imagelint.tables import table

_ARCH_LIST = "TORCH_CUDA_ARCH_LIST"
_PIP_VALUES = (
    *("-c", "--constraint", "-C", "--config-settings", "-f", "--find-links", "-i", "--index-url", "--extra-index-url"),
    *("-r", "--requirement", "-t", "--target", "--prefix", "--root", "-w", "--wheel-dir", "-p", "--python"),
    *("--cache-dir", "--src", "--no-binary", "--only-binary", "--trusted-host"),
)
_EXTENSION = re.compile(r"CUDAExtension|enable_language\(CUDA|\.cu\b")
_LOOKS_FOR_GPU = re.compile(r"\b(if|=|and|or)\s[^\n]*torch\.cuda\.is_available\(\)")


class _Project(NamedTuple):
    name: str
    # Its setup.py, or "" for a project that is seen to have none; None where that cannot be seen.
    setup: str | None
    is_source: bool = True


def builds_from_source(call: Call) -> bool:
    return bool(_install_words(call)) or _runs_setup(call)


def follow(stage: Stage, call: Call, settings: tuple[str, ...]) -> bool:
    """True for a build that only writes to its own folder."""
    if not builds_from_source(call):
        return False
    is_installed = bool({"install", "develop"}.intersection(call.argv))
    outputs = None if is_installed else [absolute(option(call.argv, "-w", "--wheel-dir") or "", call.cwd)]
    if toolkit_version(stage, call):
        text = " ".join(settings)
        for project in _projects(call):
            _build(stage, call, project, text, outputs)
    for folder in outputs or ():
        stage.cannot_see(folder, "what a Python build makes cannot be predicted", call.origin)
    return not is_installed


def own_arch_list(stage: Stage, call: Call) -> str | None:
    """TORCH_CUDA_ARCH_LIST if it is set in this very step, which says that the step compiles."""
    value = call.env.get(_ARCH_LIST)
    return None if value == stage.variables.get(_ARCH_LIST) else value


def _build(stage: Stage, call: Call, project: _Project, settings: str, outputs: list[str] | None) -> None:
    facts: dict[str, Any] = table("source-builds")["projects"].get(project.name, {})
    if not project.is_source and not facts.get("source_only"):
        return
    if wants_ggml_cuda(settings) and (facts.get("ggml") or (not facts and project.setup is None)):
        code = architectures.from_flags(settings)
        add_build(stage, call, project.name, code or (), outputs, ggml_libraries(settings))
        return
    setup = project.setup or ""
    switches = facts.get("switches") or _switches_in(setup)
    if switches and not any(call.env.get(name, "0") not in ("", "0") for name in switches):
        if call.certain and not stage.base_is_unseen and call.env.get(switches[0]) != "0":
            stage.remarks.append(Remark("built-without-gpu", project.name, call.origin, _cure(switches[0])))
        return
    arch_list = call.env.get(_ARCH_LIST, "")
    is_extension = facts.get("reads_arch_list") or _EXTENSION.search(setup) or own_arch_list(stage, call)
    if not is_extension and not facts and project.setup is None and arch_list and _is_users_own(stage):
        stage.assumes.append(f"{project.name} compiles its CUDA code for {_ARCH_LIST}")
        is_extension = True
    if is_extension:
        add_build(stage, call, project.name, architectures.from_torch_list(arch_list) or (), outputs)


def _switches_in(setup: str) -> list[str]:
    """The variables that may make a setup.py, which otherwise looks for a GPU, build for CUDA."""
    if "FORCE_CUDA" not in setup or not _LOOKS_FOR_GPU.search(setup):
        return []
    return [*re.findall(r"\w*FORCE_\w*CUDA\w*", setup), *([_ARCH_LIST] if _ARCH_LIST in setup else [])]


def _cure(switch: str) -> str:
    return f"ENV {switch}=1 {_ARCH_LIST}=<your GPUs' architectures>" if switch != _ARCH_LIST else f"ENV {switch}=<list>"


def _is_users_own(stage: Stage) -> bool:
    return not stage.config.origin_of(_ARCH_LIST).inherited


def _runs_setup(call: Call) -> bool:
    is_python = posixpath.basename(call.argv[0]).startswith("python")
    return is_python and (
        call.argv[1:3] == ("-m", "build") or any(word.endswith("setup.py") for word in call.argv[1:3])
    )


def _install_words(call: Call) -> tuple[str, ...]:
    """The words from `install` or `wheel` on, of a pip command."""
    for at, word in enumerate(call.argv[:4]):
        if re.fullmatch(r"(.*/|-m)?pip[0-9.]*", word):
            verb = next((verb for verb in ("install", "wheel") if verb in call.argv[at:]), None)
            return call.argv[call.argv.index(verb, at) :] if verb and "--dry-run" not in call.argv else ()
    return ()


def _projects(call: Call) -> Iterator[_Project]:
    words = _install_words(call)
    if not words:
        script = next((word for word in call.argv if word.endswith("setup.py")), "")
        yield _local_project(absolute(posixpath.dirname(script), call.cwd), call)
        return
    requirements = operands(words, _PIP_VALUES)
    for before, path in pairwise(words):
        if before in ("-r", "--requirement"):
            lines = (call.read(absolute(path, call.cwd)) or "").splitlines()
            requirements += [line.strip().removeprefix("-e ") for line in lines if re.match(r"\s*(-e |\w)", line)]
    # An extra index or page of links may hold ready-made wheels of what the main index has only as source.
    may_find_wheels = any(re.match(r"-f$|--find-links|--extra-index-url|--prefer-binary", word) for word in words)
    for requirement in requirements:
        if repository := re.search(
            r"git\+\S*?([\w.-]+?)(?:\.git)?/?(?:[@#][^/]*(?:/\S*)?)?$", _without_user(requirement)
        ):
            yield _Project(_normal(repository[1]), None)
        elif re.match(r"[./]|[\w-]+/(?!/)", requirement) and not requirement.endswith((".whl", ".gz", ".zip")):
            yield _local_project(absolute(requirement.partition("[")[0], call.cwd), call)
        elif (name := re.match(r"[\w.-]+(?![\w.:/-])", requirement)) and not may_find_wheels:
            yield _Project(_normal(name[0]), None, is_source=False)


def _without_user(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url.partition(" #")[0].strip())


def _local_project(folder: str, call: Call) -> _Project:
    setup = call.read(f"{folder}/setup.py")
    if setup is None and call.read(f"{folder}/pyproject.toml") is not None:
        setup = ""
    return _Project(_normal(posixpath.basename(folder)) or "the project", setup)


def _normal(name: str) -> str:
    normal = re.sub(r"[-_.]+", "-", name).lower()
    return str(table("source-builds")["repositories"].get(normal, normal))
