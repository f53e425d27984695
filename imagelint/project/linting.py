"""Judges each subject on its targets, and gathers the report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import NamedTuple

from imagelint import checks
from imagelint.errors import InputError, UsageError
from imagelint.project import baseline
from imagelint.project.failures import unreadable
from imagelint.project.images import UNSEEN
from imagelint.project.options import Options, Policy
from imagelint.project.planning import find_subjects
from imagelint.project.subjects import Subject
from imagelint.project.suppression import Comments, is_left_out, policy_for, suppress
from imagelint.project.targets import choose_targets, sort_out
from imagelint.report import safe
from imagelint.report.wording import counted
from imagelint.results import Doubt, Report, Result, Unreadable
from imagelint.secrets import Secrets, given_arguments, secret_values, token_like
from imagelint.target import Target

# Gives the targets of one subject.
Planner = Callable[[Subject, Options], list[Target]]

_FAILING = {"error": ("error",), "warning": ("error", "warning"), "never": ()}


class Judged(NamedTuple):
    """One subject's results, as yet with whatever secrets its text holds."""

    subject: Subject
    policy: Policy
    results: list[Result]


class Outcome(NamedTuple):
    report: Report
    # The results that reach their input's --fail-on.
    failing: tuple[Result, ...]


def targets_of(subject: Subject, options: Options) -> list[Target]:
    """A combination that cannot exist is left out, or is an error if no other remains."""
    possible, reasons = sort_out(choose_targets(options.hosts, subject))
    if reasons and not possible:
        if subject.hints.drivers or subject.hints.gpus:
            raise InputError(f"{subject.input.name} cannot run: {reasons[0]}")
        raise UsageError(reasons[0])
    for why in reasons:
        options.notify(f"left out a target: {why}")
    return possible


def lint_inputs(names: Iterable[str], options: Options, plan: Planner = targets_of) -> Outcome:
    return gather(judge_inputs(names, options, plan))


def judge_inputs(names: Iterable[str], options: Options, plan: Planner = targets_of) -> Iterator[Judged | Unreadable]:
    """The ignores are applied, and the baseline is not. One input that cannot be read does not stop the rest."""
    for _, found in groupby(find_subjects(names, options), key=lambda each: each.input):
        yield from _with_unused_ignores([_try(each, options, plan) for each in found])


def gather(judged: Iterable[Judged | Unreadable]) -> Outcome:
    """Applies the baselines, and makes all text safe to show."""
    read_baseline = cache(baseline.read)
    results: list[Result] = []
    failing: list[Result] = []
    errors: list[Unreadable] = []
    for each in judged:
        if isinstance(each, Unreadable):
            errors.append(Unreadable(safe.line(each.input), safe.line(each.message)))
            continue
        shown = _made_safe(each)
        if path := each.policy.baseline:
            shown = _without_known(shown, baseline.input_key(each.subject.input.name, path), read_baseline(path))
        results += shown
        failing += (result for result in shown if _fails(result, each.policy))
    return Outcome(Report(tuple(results), tuple(dict.fromkeys(errors))), tuple(failing))


def write_baselines(names: Iterable[str], options: Options) -> list[Unreadable]:
    """Record the inputs' findings, each in its own baseline. Returns the inputs that could not be read."""
    errors = []
    found: dict[str, dict[str, set[baseline.Key]]] = {}
    for each in judge_inputs(names, options):
        if isinstance(each, Unreadable):
            errors.append(each)
            continue
        path = each.policy.baseline or baseline.DEFAULT_PATH
        name = baseline.input_key(each.subject.input.name, path)
        # A note fails no run, and should be heard of if it ever grows into a warning.
        findings = (one for result in _made_safe(each) for one in result.findings if one.severity != "note")
        keys = found.setdefault(path, {}).setdefault(name, set())
        keys.update(baseline.Key(name, finding.rule, finding.subject) for finding in findings)
    for path, by_input in found.items():
        options.notify(f"{path} now holds {counted(baseline.update(path, by_input), 'finding')}")
    return errors


def _made_safe(judged: Judged) -> list[Result]:
    secrets = secrets_of(judged.subject) if judged.results else frozenset()
    return [safe.result(result, secrets) for result in judged.results]


def secrets_of(subject: Subject) -> Secrets:
    held = (*subject.image.config.env.items(), *subject.image.build_variables) if subject.load else ()
    return secret_values([*held, *subject.launch.env.items()]) | _given_secrets(subject)


def _given_secrets(subject: Subject) -> Secrets:
    arguments = subject.entry.build_args
    return secret_values(arguments.items()) | token_like(arguments.values()) | given_arguments(arguments)


def _try(subject: Subject | Unreadable, options: Options, plan: Planner) -> Judged | Unreadable:
    if isinstance(subject, Unreadable):
        return subject
    try:
        return _judge(subject, options, plan)
    except Exception as error:
        name, message = unreadable(subject.input.name, error)
        return Unreadable(name, safe.line(message, _given_secrets(subject)))


def _judge(subject: Subject, options: Options, plan: Planner) -> Judged:
    policy = policy_for(subject, options.policy)
    results = [_result(subject, target, options.launch.workload) for target in plan(subject, options)]
    comments = Comments(subject)
    kept = [suppress(each, lambda found: is_left_out(found, policy) or comments.covers(found)) for each in results]
    return Judged(subject, policy, kept)


def _result(subject: Subject, target: Target, workload: str | None) -> Result:
    name = subject.input.name
    if subject.load is None:
        return Result(name, target, "no-cuda")
    image = subject.image
    try:
        result = checks.judge(image, subject.launch, target, name=name, workload=workload or subject.entry.workload)
    except UsageError as error:
        # A workload that this image lacks may well be in the next.
        raise InputError(str(error)) from error
    result = replace(result, container=subject.label, assumes=(*result.assumes, *subject.assumes))
    if image.source != UNSEEN:
        return result
    # Every other doubt follows from this one.
    doubts = (Doubt(image.gaps[0].reason, subject.remedy),) if result.doubts else ()
    return replace(result, doubts=doubts, source=None)


def _with_unused_ignores(found: Sequence[Judged | Unreadable]) -> Sequence[Judged | Unreadable]:
    """A comment is unused only if no build of its Dockerfile needs it, on any target."""
    judged = [each for each in found if isinstance(each, Judged)]
    if (
        len(judged) < len(found)
        or not all(each.results for each in judged)
        or judged[0].subject.input.kind != "dockerfile"
    ):
        return found
    comments = Comments(judged[0].subject)
    unused = tuple(comments.unused([result for each in judged for result in each.results]))
    unused = tuple(each for each in unused if not is_left_out(each, judged[0].policy) and not comments.covers(each))
    for each in judged if unused else ():
        each.results[:] = [
            result if result.verdict == "no-cuda" else replace(result, findings=(*result.findings, *unused))
            for result in each.results
        ]
    return found


def _without_known(results: list[Result], name: str, known: frozenset[baseline.Key]) -> list[Result]:
    return [suppress(each, lambda finding: (name, finding.rule, finding.subject) in known) for each in results]


def _fails(result: Result, policy: Policy) -> bool:
    if policy.fail_on_unknown and result.verdict == "unknown":
        return True
    return any(finding.severity in _FAILING[policy.fail_on or "warning"] for finding in result.findings)
