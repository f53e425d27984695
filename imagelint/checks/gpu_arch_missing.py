"""gpu-arch-missing: a workload has neither a cubin nor usable PTX for the GPU."""

from imagelint.checks.driver_fit import FLOATING, cuda_text, symptom_of
from imagelint.checks.fault import Fault, Faults, Remedy
from imagelint.checks.run import Run
from imagelint.cuda.device_code import listed, usable
from imagelint.cuda.gpus import Gpu
from imagelint.cuda.releases import first_cuda_for_arch, oldest_arch, releases
from imagelint.workloads.model import Workload

_NO_KERNEL_IMAGE = "no kernel image is available for execution on the device (error 209)"


def check(run: Run) -> Faults:
    gpu = run.host.gpu
    if gpu is None:
        return
    workloads = [session.workload for session in run.sessions if not run.mismatched_parent(session.workload)]
    lacking = {each.name: (each, reason) for each in workloads if (reason := _why_no_code(each, gpu))}
    for workload, reason in lacking.values():
        if workload.extends not in lacking:
            what = f"CUDA {cuda_text(workload.cuda)}" if workload.kind == "toolkit" else workload.label
            yield Fault(
                f"{what} has no code for the {gpu.name} (sm_{gpu.arch})",
                workload.name,
                "breaks",
                workload.origin,
                workload.path,
                (reason,),
                symptom_of(workload, "arch", _NO_KERNEL_IMAGE, arch=f"sm_{gpu.arch}"),
                (Remedy(_cure(workload, gpu)),),
                FLOATING if workload.floating else None,
            )


def _why_no_code(workload: Workload, gpu: Gpu) -> str | None:
    if workload.code:
        return None if usable(workload.code, gpu.arch) else f"it is built for {listed(workload.code)}"
    oldest = oldest_arch(workload.cuda) if workload.cuda else None
    if oldest and gpu.arch < oldest:
        return f"CUDA {workload.cuda[0]} dropped every GPU older than sm_{oldest}"
    return None


def _cure(workload: Workload, gpu: Gpu) -> str:
    first = first_cuda_for_arch(gpu.arch)
    last = max((cuda for cuda in releases() if (oldest_arch(cuda) or 0) <= gpu.arch), default=())
    what = "a base image with" if workload.kind == "toolkit" else f"a build of {workload.name} for"
    if first and workload.cuda and (*workload.cuda, 99)[:2] < first:
        return f"use {what} CUDA {cuda_text(first)} or newer"
    if last and workload.cuda[:1] > last[:1]:
        return f"use {what} CUDA {last[0]} that still has sm_{gpu.arch}"
    if workload.kind == "framework":
        return f"use a build of {workload.name} that has sm_{gpu.arch}; builds for an older CUDA keep older GPUs longer"
    return f"add {gpu.capability} to the architectures that it is compiled for"
