"""A log's diagnosis."""

from typing import NamedTuple

from imagelint.diagnose.causes import Cause, rank
from imagelint.diagnose.evidence import gather
from imagelint.diagnose.host import LoggedHost, logged_host
from imagelint.diagnose.reading import windows
from imagelint.project.files import opened
from imagelint.project.options import Options
from imagelint.results import Result

MAX_CAUSES = 3


class Diagnosis(NamedTuple):
    host: LoggedHost
    # Likeliest first; empty if the log shows nothing that is known.
    causes: list[Cause]
    # The input's, on the log's host.
    results: list[Result]


def diagnose_log(path: str, input_name: str | None, options: Options) -> Diagnosis:
    with opened(path) as file:
        evidence = gather(windows(file, path))
    host = logged_host(evidence.facts)
    causes = rank(evidence, host)
    results: list[Result] = []
    if input_name is not None:
        from imagelint.diagnose.explaining import explain

        causes, results = explain(input_name, options, evidence, host, causes)
    return Diagnosis(host, causes[:MAX_CAUSES], results)
