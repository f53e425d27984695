"""ld-path-invalid: an entry that cannot serve, or a value that is set where it does not last."""

import posixpath

from imagelint.checks.fault import Fault, Faults, Remedy
from imagelint.checks.library_path import configured_entries, is_set_by_user, origin_of_entry
from imagelint.checks.run import Run
from imagelint.image.nodes import Directory
from imagelint.unknown import is_known, shown

# Hosts and start-up scripts make these.
_MADE_LATER = ("/usr/local/nvidia/", "/usr/local/cuda/compat/lib/", "/usr/lib64/", "/usr/lib/wsl/", "/.singularity.d/")
_LOADER_TOKENS = ("$ORIGIN", "${ORIGIN}", "$LIB/", "${LIB}", "$PLATFORM", "${PLATFORM}")


def check(run: Run) -> Faults:
    for entry in dict.fromkeys(configured_entries(run)):
        origin = origin_of_entry(run, entry)
        if not origin.inherited and is_known(entry) and (flaw := _flaw(run, entry, is_set_by_user(run, origin))):
            message, fix = flaw
            yield Fault(message, entry, "note", origin, remedies=(Remedy(fix),))
    for remark in run.image.remarks:
        if remark.kind == "transient-export":
            reach = "ends with that RUN step" if remark.subject.startswith("RUN") else "reaches only interactive shells"
            yield Fault(
                f"LD_LIBRARY_PATH is set in {remark.subject}, which {reach}",
                remark.subject,
                "note",
                remark.origin,
                remedies=(
                    Remedy(f"ENV LD_LIBRARY_PATH={shown(remark.detail)}" if remark.detail else "set it with ENV"),
                ),
            )


def _flaw(run: Run, entry: str, is_users: bool) -> tuple[str, str] | None:
    if not entry:
        return (
            "LD_LIBRARY_PATH has an empty entry, which means the working directory",
            "join the old value with ${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}, which adds no colon where it is unset",
        )
    if any(token in entry for token in _LOADER_TOKENS):
        return None
    if any(mark in entry for mark in "$`*") or entry.startswith("~"):
        return f"LD_LIBRARY_PATH has {entry}, which nothing expands", "write the folder's path out"
    if not entry.startswith("/"):
        return f"LD_LIBRARY_PATH has the relative entry {entry}", "give the folder's absolute path"
    found = run.process.tree.find(entry)
    if found and not isinstance(found.node, Directory):
        return f"LD_LIBRARY_PATH has {entry}, which is a file", f"name its folder, {posixpath.dirname(entry)}"
    if found or f"{entry}/".startswith(_MADE_LATER) or not _is_known_absent(run, entry, is_users):
        return None
    return f"LD_LIBRARY_PATH has {entry}, which does not exist", "correct the path, or take it out"


def _is_known_absent(run: Run, entry: str, is_users: bool) -> bool:
    # A prediction lays out only what bears on CUDA, and vendors' images list folders that they do not have.
    if run.image.source.kind == "dockerfile" and "cuda" not in entry and "/nvidia/" not in entry:
        return False
    return is_users and not run.gap("base", "step", "packages") and not run.process.resolve(f"{entry}/x").unseen
