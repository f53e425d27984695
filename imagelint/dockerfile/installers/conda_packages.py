"""What conda's solver makes of a list of specs, as far as CUDA goes."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from imagelint.dockerfile.installers import interpreters, layout, site_packages, toolkit, torch_builds, wheel_index
from imagelint.dockerfile.installers.gaps import add_condition_gap, add_gap, listed
from imagelint.dockerfile.installers.wants import normalised, parse_want, specifier
from imagelint.dockerfile.stage import Call, Stage
from imagelint.image.elf import machine_of
from imagelint.image.nodes import Record
from imagelint.image.origin import Origin
from imagelint.image.tree import FileTree
from imagelint.tables import table
from imagelint.unknown import is_known
from imagelint.versions import Version, dotted, parse_version
from imagelint.workloads.facts import built_cudnn, cuda_in, facts_of

_ONLY_CPU = re.compile(
    r"(lib|_|ca-|conda|mamba|xz|zlib|zstd|openssl|ncurses|readline|sqlite|tk|bzip2|git|curl|gcc|gxx|make).*"
)


class Spec(NamedTuple):
    name: str
    # In pip's form; empty for any release.
    bounds: str = ""
    build: str = ""
    channel: str = ""

    @property
    def release(self) -> Version:
        """The numbers that it fixes, as (12, 1) for "=12.1"."""
        return parse_version(self.bounds[2:]) if self.bounds.startswith("==") else ()

    def admits(self, version: str) -> bool:
        return specifier(self.bounds).contains(version)


class _Solve(NamedTuple):
    stage: Stage
    call: Call
    prefix: str
    specs: dict[str, Spec]
    channels: list[str]
    # The CUDA that the specs, the channels or the environment fix; () if they leave it open.
    cuda: Version

    def put(self, record: Record, files: layout.Files | None = None) -> None:
        remove(self.stage, self.prefix, [record.name])
        name = f"{self.prefix}/conda-meta/{record.name}-{record.version or 0}-{record.build or 0}.json"
        layout.lay(self.stage.tree, (files or {}) | {name: layout.record_file(record)}, self.call.origin)

    @property
    def machine(self) -> str:
        return machine_of(self.stage.config.architecture)


def parse_spec(text: str) -> Spec | None:
    match = re.fullmatch(r"(?:(\S+)::)?([A-Za-z0-9_][\w.-]*)\s*(.*?)\s*(?:\[(.*)\])?", text.strip())
    if not match:
        return None
    version, build = [*re.split(r"(?<=[\w*])(?:=|\s+)(?=[\w*])", match[3], maxsplit=1), ""][:2]
    bracketed = re.search(r"build=['\"]?([^'\",]+)", match[4] or "")
    exact = re.fullmatch(r"=*\s*(\d[\d.]*?)\.?\*?", version)
    want = parse_want(f"x=={exact[1]}.*" if exact else f"x{version}")
    bounds = want.bounds if want and is_known(want.bounds) else ""
    return Spec(match[2].lower(), bounds, bracketed[1] if bracketed else build, match[1] or "")


def add_python(stage: Stage, prefix: str, version: Version, origin: Origin) -> None:
    for path in stage.tree.glob(f"{prefix}/bin/python3*"):
        stage.tree.remove(path)
    interpreters.add_interpreter(stage, prefix, version, origin, rpath="$ORIGIN/../lib")


def records(tree: FileTree, prefix: str) -> dict[str, Record]:
    files = (tree.file(f"{prefix}/conda-meta/{name}") for name in tree.names(f"{prefix}/conda-meta"))
    return {record.name: record for file in files if file for record in file.records}


def remove(stage: Stage, prefix: str, names: Iterable[str]) -> None:
    wheels = [table("conda")["frameworks"].get(name, name) for name in names]
    for name in names:
        for path in stage.tree.glob(f"{prefix}/conda-meta/{name}-[0-9]*.json"):
            stage.tree.remove(path)
    for site in stage.tree.glob(f"{prefix}/lib/python3*/site-packages"):
        site_packages.remove_wheels(stage, site, wheels)


def install(stage: Stage, call: Call, prefix: str, texts: list[str], channels: list[str]) -> None:
    specs = {spec.name: spec for text in texts if (spec := parse_spec(text))}
    _install_python(stage, call, prefix, specs.get("python"))
    facts, present = table("conda"), records(stage.tree, prefix)
    channels = [*(spec.channel for spec in specs.values() if spec.channel), *channels]
    solve = _Solve(stage, call, prefix, specs, channels, _fixed_cuda(specs, channels, present))
    if "ffmpeg" in specs:
        solve.put(Record("conda", "ffmpeg", ""), {f"{prefix}/bin/ffmpeg": layout.program(solve.machine)})
    names = [name for name in specs if name in facts["frameworks"] or _parts_of(name) is not None or name in _APART]
    unseen = [text for text in texts if not is_known(text) and re.search("cuda|torch|tensorflow|jax|cudnn", text)]
    if unseen:
        add_gap(stage, call, "packages", f"the release of the conda package {listed(unseen)} could not be told", prefix)
    elif names and not call.certain:
        add_condition_gap(stage, call, names)
    else:
        for name in sorted(names, key=lambda name: name in facts["frameworks"]):
            if specs[name].bounds or specs[name].build or name not in present:
                _APART.get(name, _framework if name in facts["frameworks"] else _libraries)(solve, specs[name])
    harmless = ("python", "ffmpeg", "cpuonly", "torchvision", "torchaudio", *names)
    strangers = [name for name in specs if name not in harmless and not wheel_index.is_plain(normalised(name))]
    if strangers := [name for name in strangers if not _ONLY_CPU.fullmatch(name)]:
        add_gap(stage, call, "dependencies", f"what {listed(strangers)} pulls in is not known", prefix)


def _install_python(stage: Stage, call: Call, prefix: str, spec: Spec | None) -> None:
    asked = spec.release[:2] if spec else ()
    if not stage.tree.exists(f"{prefix}/bin/python{dotted(asked)}"):
        add_python(stage, prefix, asked or (3,), call.origin)


def _fixed_cuda(specs: dict[str, Spec], channels: list[str], present: dict[str, Record]) -> Version:
    numbered = [name for name in specs if re.fullmatch(r"pytorch-cuda|cudatoolkit.*|cuda(-(?!compat|python).*)?", name)]
    newest_admitted = (
        next((cuda for cuda in reversed(toolkit.known_releases()) if specs[name].admits(dotted(cuda))), ())
        for name in numbered
        if specs[name].bounds
    )
    labelled = (parse_version(channel.partition("label/cuda-")[2]) for channel in channels)
    built = (cuda_in(spec.build) for spec in specs.values())
    kept = (present[name] for name in ("cuda-version", "cudatoolkit") if name in present)
    held = (parse_version(record.version) for record in kept if not record.floating)
    return next((cuda for cuda in (*newest_admitted, *labelled, *built, *held) if cuda), ())


def _parts_of(name: str) -> list[str] | None:
    part = re.sub(r"^(cuda-|lib)|-dev$", "", name)
    is_part = part in toolkit.parts() and part != name
    parts: list[str] | None = table("conda")["bundles"].get(name, [part] if is_part else None)
    return parts


def _libraries(solve: _Solve, spec: Spec) -> None:
    last_bundle = parse_version(table("conda")["last_cudatoolkit"])
    cuda = toolkit.newest_update(solve.cuda or (last_bundle if spec.name == "cudatoolkit" else ()))
    floating = len(solve.cuda) < 2 and spec.name != "cudatoolkit"
    directory, files = f"{solve.prefix}/lib", layout.Files()
    for part in _parts_of(spec.name) or ():
        for each in toolkit.parts() if part == "libraries" else {part} & toolkit.parts().keys():
            files |= layout.toolkit_part(
                each, cuda, toolkit.part_version(each, cuda), directory, solve.machine, "conda"
            )
        if part == "nvcc":
            files |= layout.compiler(cuda, solve.prefix, solve.machine, "conda")
            solve.put(Record("conda", "cuda-nvcc-impl", dotted(cuda), floating=floating))
        elif part == "nvvm":
            files |= layout.nvvm(cuda, directory, solve.machine)
        elif part == "stubs":
            files |= layout.stub("libcuda.so.1", directory, solve.machine)
    version = dotted(spec.release) if spec.name == "cupy" else dotted(cuda)
    solve.put(Record("conda", spec.name, version, floating=floating), files)
    if spec.name != "cudatoolkit":
        solve.put(Record("conda", "cuda-version", dotted(cuda[:2]), floating=floating))


def _cudnn(solve: _Solve, spec: Spec) -> None:
    cuda = toolkit.newest_update(solve.cuda)
    older = {int(major): parse_version(row[0]) for major, row in table("cuda-libraries")["last_cudnn"].items()}
    known = [each.version for each in wheel_index.releases(f"nvidia-cudnn-cu{cuda[0]}")]
    version = parse_version(next(filter(spec.admits, known), "")) or spec.release or older[7]
    version = older.get(version[0], version) if len(version) == 1 else version
    record = Record("conda", "cudnn", dotted(version), floating=not spec.bounds)
    solve.put(record, layout.cudnn(version, f"{solve.prefix}/lib", solve.machine, "conda"))
    if not solve.stage.tree.glob(f"{solve.prefix}/lib/libcublas.so*"):
        _libraries(solve, Spec("cudatoolkit" if cuda < (12,) else "libcublas"))


def _nccl(solve: _Solve, spec: Spec) -> None:
    files = layout.nccl(spec.release, f"{solve.prefix}/lib", solve.machine, "conda")
    solve.put(Record("conda", "nccl", dotted(spec.release)), files)


def _numba(solve: _Solve, spec: Spec) -> None:
    solve.put(Record("conda", "numba", dotted(spec.release)))


def _framework(solve: _Solve, spec: Spec) -> None:
    wheel = table("conda")["frameworks"][spec.name]
    name = {"torch": "pytorch"}.get(wheel, wheel)
    if spec.name == "jax" and "jaxlib" in solve.specs:
        return
    usual = [each for each in solve.channels if each in ("pytorch", "conda-forge", "defaults", "anaconda")]
    is_own = (
        wheel == "torch" and (spec.channel or next(iter(usual), "")) == "pytorch"
    ) or "pytorch-cuda" in solve.specs
    wants_cpu = "cpuonly" in solve.specs or spec.name.endswith("-cpu") or "cpu" in spec.build
    wants_gpu = spec.name.endswith("-gpu") or bool(re.search("cuda|gpu", spec.build))
    sees_driver = bool(solve.call.env.get("CONDA_OVERRIDE_CUDA"))
    releases = [each.version for each in wheel_index.releases(wheel) if spec.admits(each.version)]
    if wants_cpu:
        _put_framework(solve, Record("conda", name, dotted(spec.release), "cpu"))
    elif is_own and wheel == "torch" and len(solve.cuda) > 1:
        _pytorch_from_own_channel(solve, spec)
    elif "conda-forge" in usual and not is_own and not wants_gpu and not sees_driver:
        _put_framework(solve, Record("conda", name, next(iter(releases), dotted(spec.release)), "cpu"))
        advice = "set CONDA_OVERRIDE_CUDA to the host's CUDA version in this step, so that the solver takes a GPU build"
        site_packages.remark_built_without_gpu(solve.stage, solve.call, wheel, advice)
    elif solve.cuda or sees_driver:
        # The solver pairs the build with its libraries, within what is fixed and what the driver is said to support.
        ceiling = parse_version(solve.call.env.get("CONDA_OVERRIDE_CUDA", ""))
        paired = solve._replace(cuda=solve.cuda or ceiling[:1])
        _libraries(paired, Spec("cudatoolkit" if paired.cuda < (12,) else "cuda-libraries"))
        if "cudnn" not in records(solve.stage.tree, solve.prefix):
            _cudnn(paired, Spec("cudnn", "==8.*" if (11,) <= paired.cuda < (12,) else ""))
        build = "cuda" + "".join(map(str, paired.cuda[:2]))
        _put_framework(solve, Record("conda", name, dotted(spec.release), build, floating=not spec.bounds))
    else:
        add_gap(
            solve.stage, solve.call, "packages", f"which build of {spec.name} conda picks is not known", solve.prefix
        )


def _pytorch_from_own_channel(solve: _Solve, spec: Spec) -> None:
    last, label = parse_version(table("conda")["last_pytorch_in_own_channel"]), torch_builds.label_of(solve.cuda)
    python = interpreters.python_at(solve.stage, f"{solve.prefix}/bin/python").version
    fitting = (
        each.version
        for each in wheel_index.releases("torch")
        if parse_version(each.version) <= last and spec.admits(each.version) and each.runs_on(python, ())
        if torch_builds.is_built("torch", each, label)
    )
    version = next(fitting, None)
    if version is None:
        add_gap(
            solve.stage, solve.call, "packages", f"which build of {spec.name} conda picks is not known", solve.prefix
        )
        return
    build = f"py{dotted((*python, 0)[:2])}_cuda{dotted(solve.cuda[:2])}_0"
    _put_framework(solve, Record("conda", "pytorch", version, build))
    release = parse_version(version)
    if not facts_of("torch", release).get("self_contained") and (
        cudnn := built_cudnn("torch", release, solve.cuda[:2])
    ):
        site = interpreters.python_at(solve.stage, f"{solve.prefix}/bin/python").site
        layout.lay(
            solve.stage.tree, layout.cudnn(cudnn, f"{site}/torch/lib", solve.machine, "conda"), solve.call.origin
        )


def _put_framework(solve: _Solve, record: Record) -> None:
    """With the metadata by which pip sees that it is installed."""
    solve.put(record)
    site = interpreters.python_at(solve.stage, f"{solve.prefix}/bin/python").site
    wheel = record._replace(manager="wheel", name=table("conda")["frameworks"][record.name], build="")
    interpreters.put_metadata(solve.stage, site, wheel, solve.call.origin)


_APART = {"cudnn": _cudnn, "libcudnn": _cudnn, "nccl": _nccl, "numba": _numba}
