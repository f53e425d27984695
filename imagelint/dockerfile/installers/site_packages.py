"""Puts wheels into a site-packages folder, and takes them out."""

import re
from collections.abc import Iterable, Mapping

from imagelint.dockerfile.installers import interpreters, layout, toolkit, wheel_index
from imagelint.dockerfile.installers.distribution import distribution_of
from imagelint.dockerfile.installers.gaps import add_condition_gap, add_gap, listed
from imagelint.dockerfile.installers.order import Order
from imagelint.dockerfile.installers.resolver import Pick, Site, resolve
from imagelint.dockerfile.paths import is_within
from imagelint.dockerfile.stage import Call, Stage
from imagelint.image.elf import machine_of
from imagelint.image.model import Remark
from imagelint.image.nodes import Directory, Record
from imagelint.image.origin import Origin
from imagelint.image.tree import FileTree
from imagelint.tables import table
from imagelint.unknown import is_known
from imagelint.versions import parse_version
from imagelint.workloads.facts import cuda_in, facts_of


def installed(tree: FileTree, *sites: str) -> dict[str, Record]:
    """By the name of its wheel, whether pip or conda installed it. Of two folders, the first counts."""
    return {name: record for site in reversed(sites) for _, name, record in _records(tree, site)}


def fulfil(stage: Stage, order: Order, site: str, shared: Iterable[str] = ()) -> dict[str, Pick]:
    """Install what `order` asks for into `site`. The packages of `shared` count as installed."""
    if not is_known(site):
        add_gap(stage, order.call, "packages", "Python packages were installed in a folder that could not be told")
        return {}
    picks = choose(stage, order, site, shared)
    for name in order.unread:
        add_gap(stage, order.call, "packages", f"Python packages come from {name}, which could not be read", site)
    if any("jetson" in url for url in order.urls):
        add_gap(stage, order.call, "platform", "its packages are built for Jetson, which is not modelled")
    if not order.call.certain:
        _leave_undecided(stage, order.call, picks, site)
        return picks
    strangers = [name for name, pick in picks.items() if pick.offer.release is None and not pick.offer.is_kept]
    if strangers and order.with_dependencies:
        add_gap(stage, order.call, "dependencies", f"what {listed(strangers)} pulls in is not known", site)
    _put_picks(stage, picks, site, order.call.origin)
    _remark_on_floating(stage, order, picks)
    return picks


def choose(stage: Stage, order: Order, site: str, shared: Iterable[str] = ()) -> dict[str, Pick]:
    sites = (site, *shared)
    near = [gap.kind for gap in stage.gaps if not gap.path or any(is_within(each, gap.path) for each in sites)]
    # A new virtual environment holds nothing of the base's.
    is_apart = not shared and stage.tree.exists(f"{site}/../../../pyvenv.cfg")
    known = Site(
        installed(stage.tree, *sites),
        parse_version(distribution_of(stage.tree).facts.get("glibc", "")),
        may_hold_any="packages" in near or ("base" in near and not is_apart),
        may_hold_dependencies="step" in near or bool(order.unread),
    )
    return resolve(order, known)


def _put_picks(stage: Stage, picks: Mapping[str, Pick], site: str, origin: Origin) -> None:
    present = installed(stage.tree, site)
    records = [
        Record("wheel", name, offer.version, "system" if offer.from_source else "", requires, floating)
        for name, (offer, floating, requires) in picks.items()
        if not offer.is_kept
    ]
    # The same release again changes nothing, unless it is now certain.
    fresh = [
        new
        for new in records
        if not ((old := present.get(new.name)) and old.version == new.version != "" and old.floating <= new.floating)
    ]
    remove_wheels(stage, site, [record.name for record in fresh])
    for record in fresh:
        interpreters.put_metadata(stage, site, record, origin)
        layout.lay(stage.tree, _contents(record, site, machine_of(stage.config.architecture)), origin)


def remark_built_without_gpu(stage: Stage, call: Call, name: str, advice: str) -> None:
    stage.remarks.append(Remark("built-without-gpu", name, call.origin, advice))


def remove_wheels(stage: Stage, site: str, names: Iterable[str]) -> None:
    doomed = set(names)
    for path, name, record in _records(stage.tree, site):
        if name in doomed:
            for each in (
                path.removesuffix("/METADATA"),
                *_contents(record, site, machine_of(stage.config.architecture)),
            ):
                stage.tree.remove(each)
            stage.remarks[:] = [each for each in stage.remarks if each.subject != name]
            stage.builds[:] = [each for each in stage.builds if each.name != name]


def _records(tree: FileTree, site: str) -> list[tuple[str, str, Record]]:
    """Each record's path, the name of its wheel, and the record."""
    paths = [f"{site}/{name}/METADATA" for name in tree.names(site) if name.endswith(".dist-info")]
    meta = tree.real_path(f"{site}/../../../conda-meta")
    from_conda = [
        (path, wheel, record)
        for name in tree.names(meta)
        if (file := tree.file(path := f"{meta}/{name}"))
        for record in file.records
        if (wheel := table("conda")["wheels"].get(record.name))
    ]
    return from_conda + [
        (path, each.name, each) for path in paths if (file := tree.file(path)) for each in file.records
    ]


def _contents(record: Record, site: str, machine: str) -> layout.Files:
    """The files of a wheel that the loader may come to."""
    version = parse_version(record.version)
    if record.name in ("torch", "pytorch"):
        facts, folder = facts_of("torch", version, cuda_in(record.version)), f"{site}/torch/lib"
        own = parse_version(facts["cudnn"]) if facts.get("exposes_cudnn") and record.manager == "wheel" else ()
        return {folder: Directory(), **(layout.cudnn(own, folder, machine, "wheel") if own else {})}
    if re.fullmatch(r"tensorrt(-cu\d\d)?-libs", record.name) and version:
        return layout.tensorrt(version, f"{site}/tensorrt_libs", machine, "wheel")
    match = re.fullmatch(r"nvidia-([a-z-]+?)(?:-cu(\d\d))?", record.name)
    if not match or not version:
        return {}
    if match[1] in ("cudnn", "nccl"):
        lay_out = layout.cudnn if match[1] == "cudnn" else layout.nccl
        return lay_out(version, f"{site}/nvidia/{match[1]}/lib", machine, "wheel")
    part = next((part for part, row in toolkit.parts().items() if row["wheel"] == match[1]), None)
    if part is None:
        return {}
    major = int(match[2] or layout.FIRST_SHARED_WHEEL_DIRECTORY)
    folder = f"{site}/nvidia/{match[1].replace('-', '_') if match[2] else f'cu{major}'}"
    cuda = toolkit.release_holding(part, version, major)
    if part == "nvcc":
        return layout.compiler(cuda, folder, machine, "wheel")
    return layout.toolkit_part(part, cuda, record.version, f"{folder}/lib", machine, "wheel")


def _leave_undecided(stage: Stage, call: Call, picks: Mapping[str, Pick], site: str) -> None:
    """Nothing is added, and what may have been replaced is no longer certain."""
    changed = [name for name, pick in picks.items() if not pick.offer.is_kept]
    if changed:
        pulled_in = {name for pick in picks.values() for name in pick.requires}
        add_condition_gap(stage, call, [name for name in changed if name not in pulled_in] or changed)
    unsettle(stage, site, changed)


def unsettle(stage: Stage, site: str, names: list[str]) -> None:
    for path, name, record in _records(stage.tree, site):
        if name in names and (file := stage.tree.file(path)):
            stage.tree.put(path, file._replace(records=(record._replace(floating=True),)))


def _remark_on_floating(stage: Stage, order: Order, picks: Mapping[str, Pick]) -> None:
    moving = [name for name in table("python-packages")["moving"] if name in picks]
    moving = [
        name for name in moving if (pick := picks[name]).floating and pick.offer.version and not pick.offer.is_kept
    ]
    has_own_index = order.labels() or any(want.label for want in order.wants)
    for name in moving:
        follows = any(name in picks[other].requires for other in moving)
        if not follows and not (name == "torch" and has_own_index) and wheel_index.releases(name):
            pinned = f"pin its release, as in {name}=={picks[name].offer.version.partition('+')[0]}"
            stage.remarks.append(Remark("floating-requirement", name, order.call.origin, pinned))
