"""capability-missing: NVIDIA_DRIVER_CAPABILITIES leaves out a driver library that a workload needs."""

from imagelint.checks.driver_fit import symptom_of
from imagelint.checks.fault import Fault, Faults, Remedy
from imagelint.checks.run import Run
from imagelint.container.driver_files import capability_of
from imagelint.container.hosts.container import driver_sonames
from imagelint.container.hosts.legacy import CAPABILITIES
from imagelint.container.loader import NOT_FOUND


def check(run: Run) -> Faults:
    granted, refusal = run.container.capabilities, run.container.refusal
    if granted is None:
        return
    origin = run.setup.origin_of(CAPABILITIES)
    if refusal and refusal.kind == "capability":
        message = (
            f"{CAPABILITIES} holds `{refusal.subject}`, which this host does not know, so the container does not start"
        )
        remedy = _asking_for(run, granted | {"compute", "utility"})
        yield Fault(message, CAPABILITIES, "breaks", origin, symptom=refusal.message, remedies=(remedy,))
        return
    served = {capability_of(soname) for soname in driver_sonames(granted)}
    lacking = [
        (session.workload, request.resolution.name, capability)
        for session in run.sessions
        for request in session.requests
        if request.required and (capability := capability_of(request.resolution.name)) and capability not in served
    ]
    if not lacking:
        return
    workload, soname, capability = lacking[0]
    value = run.setup.env.get(CAPABILITIES)
    state = f"is {value}" if value else f"is not set, which on {run.host.mode} means {','.join(sorted(granted))}"
    yield Fault(
        f"{workload.label} needs {soname}, and {CAPABILITIES} does not ask for `{capability}`",
        CAPABILITIES,
        "breaks",
        origin,
        None,
        (f"{CAPABILITIES} {state}", "a value replaces the default; it does not add to it")[: 2 if value else 1],
        symptom_of(workload, "no-driver", f"{soname}: {NOT_FOUND}", library=soname),
        (_asking_for(run, granted | {capability for _, _, capability in lacking}),),
    )


def _asking_for(run: Run, capabilities: frozenset[str]) -> Remedy:
    value = ",".join(sorted(capabilities))
    where = "set" if CAPABILITIES in run.launch.env else "ENV"
    return Remedy(f"{where} {CAPABILITIES}={value}", run.setup.with_env(CAPABILITIES, value))
