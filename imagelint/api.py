"""`imagelint.lint()`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace

from imagelint.errors import UsageError
from imagelint.launch import Launch
from imagelint.project.linting import lint_inputs
from imagelint.project.names import parse_rules
from imagelint.project.options import Hosts, Launching, Options, Policy, Reading
from imagelint.results import Report
from imagelint.sources.options import ReadOptions
from imagelint.target import Target

Path = str | os.PathLike[str]


def lint(
    inputs: Path | Iterable[Path],
    target: Target | Iterable[Target] | None = None,
    launch: Launch | None = None,
    *,
    workload: str | None = None,
    context: Path | None = None,
    build_args: Mapping[str, str] | None = None,
    stage: str | None = None,
    platform: str | None = None,
    resolve_base: bool = False,
    dockerfile: Path | None = None,
    image: str | None = None,
    offline: bool = False,
    no_cache: bool = False,
    verify: bool = False,
    plain_http: bool = False,
    ca_file: Path | None = None,
    config: Path | None = None,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    baseline: Path | None = None,
) -> Report:
    """Lint Dockerfiles, launch specs, folders and images, as `imagelint check` does. The keywords are its flags.

    With no `target`, the configuration's are used. An input that cannot be read is listed in `Report.errors`;
    a wrong argument or configuration raises UsageError.
    """
    names = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    targets = (target,) if isinstance(target, Target) else tuple(target or ())
    if not all(isinstance(each, Target) for each in targets):
        raise UsageError(f"target must be a Target or several, as in Target(driver='535'), not {target!r}")
    source = ReadOptions(platform, offline, no_cache, verify, plain_http=plain_http, ca_file=_text(ca_file))
    options = Options(
        Hosts(exact=targets),
        Launching(_checked(launch or Launch()), workload),
        Reading(_text(context), build_args or {}, stage, resolve_base, _text(dockerfile), image, _text(config), source),
        Policy(None if select is None else _rules(select), _rules(ignore), _text(baseline)),
    )
    return lint_inputs([os.fspath(name) for name in names], options).report


def _checked(launch: Launch) -> Launch:
    if isinstance(launch.command, str) or isinstance(launch.args, str):
        raise UsageError("a Launch's command and args are sequences of words, as in ('python', 'train.py')")
    command, args = (None if each is None else tuple(each) for each in (launch.command, launch.args))
    return replace(launch, command=command, args=args, mounts=tuple(launch.mounts))


def _text(path: Path | None) -> str | None:
    return None if path is None else os.fspath(path)


def _rules(names: Iterable[str]) -> tuple[str, ...]:
    return parse_rules([names] if isinstance(names, str) else names)
