"""library-missing: a CUDA library that a workload links or opens does not resolve."""

from imagelint.checks.absence import absence
from imagelint.checks.driver_fit import cuda_text, needs_text
from imagelint.checks.fault import Fault, Faults
from imagelint.checks.run import Run

_NAMES_SHOWN = 6


def check(run: Run) -> Faults:
    reported: set[str] = set()
    for session in sorted(run.sessions, key=lambda each: (each.workload.floating, each.workload.extends is not None)):
        workload = session.workload
        missing = [each.resolution for each in session.missing if each.resolution.name not in reported]
        names = [each.name for each in missing if not each.name.startswith("libcudnn")]
        if not names or run.mismatched_parent(workload):
            continue
        reported.update(names)
        # Where CUDA itself is missing, cuDNN's absence is part of the same fault.
        missing.sort(key=lambda each: each.name not in names)
        evidence = [needs_text(workload)] if workload.cuda else []
        if rest := [each.name for each in missing[1:]]:
            more = f" and {len(rest) - _NAMES_SHOWN} more" if len(rest) > _NAMES_SHOWN else ""
            evidence.append(f"also missing: {', '.join(rest[:_NAMES_SHOWN])}{more}")
        message = f"{workload.label} needs {names[0]}, which is not found"
        fault = Fault(message, workload.name, "breaks", workload.origin, workload.path, tuple(evidence))
        cuda = f"CUDA {cuda_text(workload.cuda)}" if workload.cuda else "CUDA"
        install = f"use a base image with the libraries of {cuda}, or a build of {workload.name} for the image's CUDA"
        yield absence(run, workload, missing, fault, install)
