"""cpu-only-build: a GPU is asked for, a framework is a CPU build, and nothing else uses the GPU."""

from imagelint.checks.driver_fit import FLOATING
from imagelint.checks.fault import Fault, Faults, Remedy
from imagelint.checks.run import Run


def check(run: Run) -> Faults:
    cpu_builds = [each for each in run.workloads if each.cpu_only and each.extends is None]
    if (
        not cpu_builds
        or not run.gpu_request
        or any(not each.cpu_only and each.kind != "toolkit" for each in run.workloads)
    ):
        return
    workload = cpu_builds[0]
    gap = run.gap("base", "packages", "step", "dependencies")
    unless = f"{gap.reason}, and something else may use the GPU" if gap else None
    remarks = [
        each for each in run.image.remarks if each.kind == "built-without-gpu" and each.origin == workload.origin
    ]
    evidence = [f"{run.gpu_request}, and nothing else here uses one"]
    if remarks:
        evidence.append("no driver is visible during a build, so the CPU build was picked")
    cure = (remarks and remarks[0].detail) or dict(workload.cures).get("cpu-only")
    yield Fault(
        f"{workload.label} is a CPU build",
        workload.name,
        "breaks",
        workload.origin,
        workload.path,
        tuple(evidence),
        dict(workload.symptoms).get("cpu-only", "no error; it runs on the CPU"),
        (Remedy(cure or f"install a CUDA build of {workload.name}"),),
        unless or (FLOATING if workload.floating else None),
    )
