"""GitLab's code quality report."""

import json

from imagelint.report.entries import entries
from imagelint.results import Report

_SEVERITIES = {"error": "critical", "warning": "major", "note": "info"}


def render(report: Report) -> str:
    issues = [
        {
            "type": "issue",
            "check_name": entry.finding.rule,
            # GitLab shows this field alone, on one line.
            "description": " | ".join(entry.text.split("\n")),
            "categories": ["Compatibility"],
            "severity": _SEVERITIES[entry.finding.severity],
            "fingerprint": entry.fingerprint,
            "location": {"path": entry.path, "lines": {"begin": entry.line, "end": entry.last_line}},
        }
        for entry in entries(report)
    ]
    return json.dumps(issues, indent=2) + "\n"
