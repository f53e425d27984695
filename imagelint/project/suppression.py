"""Takes out the findings that the user does not want to hear of. The verdict stays as it is."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from imagelint.dockerfile.ignores import Ignore, read_ignores
from imagelint.image.origin import Origin
from imagelint.project.files import read_text
from imagelint.project.names import UNUSED_IGNORE, rule_names, unknown_rule
from imagelint.project.options import Policy
from imagelint.project.subjects import Subject
from imagelint.results import Finding, Result


def policy_for(subject: Subject, flags: Policy) -> Policy:
    """The flags win over the configuration. --ignore adds to what that ignores, and --select starts afresh."""
    declared = subject.config.policy
    ignored = () if flags.select is not None else (*declared.ignore, *subject.entry.ignore)
    return Policy(
        select=declared.select if flags.select is None else flags.select,
        ignore=(*ignored, *flags.ignore),
        baseline=flags.baseline or declared.baseline,
        fail_on=flags.fail_on or declared.fail_on or "warning",
        fail_on_unknown=declared.fail_on_unknown if flags.fail_on_unknown is None else flags.fail_on_unknown,
    )


def is_left_out(finding: Finding, policy: Policy) -> bool:
    return finding.rule in policy.ignore or (policy.select is not None and finding.rule not in policy.select)


def suppress(result: Result, unwanted: Callable[[Finding], bool]) -> Result:
    taken = tuple(filter(unwanted, result.findings))
    if not taken:
        return result
    kept = tuple(each for each in result.findings if each not in taken)
    return replace(result, findings=kept, suppressed=(*result.suppressed, *taken))


class Comments:
    """The `# imagelint: ignore[...]` comments of one subject's Dockerfile."""

    def __init__(self, subject: Subject) -> None:
        self._path = path = subject.dockerfile
        self._text = "" if not path else subject.input.text if path == subject.input.name else read_text(path)
        self._ignores = read_ignores(self._text, name=path) if path and "imagelint" in self._text else ()

    def covers(self, finding: Finding) -> bool:
        return any(self._silences(ignore, finding) for ignore in self._ignores)

    def unused(self, results: Sequence[Result]) -> Iterator[Finding]:
        """One finding for each rule that a comment names to no effect in `results`."""
        findings = [each for result in results for each in (*result.findings, *result.suppressed)]
        for ignore in self._ignores:
            origin = Origin(self._text.split("\n")[ignore.line - 1], self._path, ignore.line, ignore.line)
            for rule in _without(ignore.rules, (each.rule for each in findings if self._silences(ignore, each))):
                if rule in rule_names():
                    message = f"this comment ignores {rule}, which is not reported here on the targets of this run"
                    fix = "remove it, unless another target needs it"
                    yield Finding(UNUSED_IGNORE, "note", message, rule, fix=fix, origin=origin)
                else:
                    yield Finding(
                        UNUSED_IGNORE, "warning", f"this comment names an {unknown_rule(rule)}", rule, origin=origin
                    )

    def _silences(self, ignore: Ignore, finding: Finding) -> bool:
        origin = finding.origin
        return origin.file in (self._path, None) and ignore.covers(finding.rule, origin.line)


def _without(rules: Iterable[str], used: Iterable[str]) -> list[str]:
    gone = {*used, UNUSED_IGNORE}
    return [rule for rule in rules if rule not in gone]
