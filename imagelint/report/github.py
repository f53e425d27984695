"""GitHub Actions' workflow commands, which annotate the lines of a pull request."""

from imagelint.report import wording
from imagelint.report.entries import Entry, entries
from imagelint.results import Report

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


def render(report: Report) -> str:
    summaries = (f"imagelint: {wording.summary(result)}" for result in report.results)
    return "".join(f"{line}\n" for line in (*map(_annotation, entries(report)), *summaries))


def _annotation(entry: Entry) -> str:
    properties: dict[str, object] = {"file": entry.path} if entry.is_file else {}
    if entry.is_file and entry.finding.origin.line:
        properties |= {"line": entry.line, "endLine": entry.last_line}
    properties["title"] = f"imagelint: {entry.finding.rule}"
    listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items())
    return f"::{_COMMANDS[entry.finding.severity]} {listed}::{_message(entry.text)}"


def _message(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _message(text).replace(":", "%3A").replace(",", "%2C")
