"""LD_LIBRARY_PATH as it is configured: its settings, who added each entry, and edits to try."""

from itertools import takewhile

from imagelint.checks.run import Run
from imagelint.container.loader import split_search_path
from imagelint.container.setup import Setup
from imagelint.image.model import Assignment
from imagelint.image.origin import Origin
from imagelint.image.variables import LIBRARY_PATH
from imagelint.unknown import UNKNOWN, is_known


def settings(run: Run) -> list[Assignment]:
    """Each value that the image and then the launch gave the variable, oldest first."""
    config = run.image.config
    history = [each for each in config.assignments if each.name == LIBRARY_PATH]
    final = config.env.get(LIBRARY_PATH)
    if final is not None and (not history or history[-1].value != final):
        # A history can be missing, or hold the text unexpanded.
        history[-1:] = [Assignment(LIBRARY_PATH, final, history[-1].origin if history else run.image.origin)]
    if LIBRARY_PATH in run.launch.env:
        history.append(Assignment(LIBRARY_PATH, run.launch.env[LIBRARY_PATH], run.setup.origin_of(LIBRARY_PATH)))
    return history


def configured_entries(run: Run) -> list[str]:
    history = settings(run)
    return split_search_path(history[-1].value) if history else []


def same_folder(run: Run, entry: str) -> str:
    """A key that is equal for two spellings of one folder."""
    return run.image.tree.real_path(entry) if entry.startswith("/") and is_known(entry) else entry


def origin_of_entry(run: Run, entry: str) -> Origin:
    """The script or setting that brought an entry; later settings only carried it along."""
    if entry in run.startup.added_entries:
        return run.startup.added_entries[entry][1]
    history = settings(run)[::-1]
    holding = list(takewhile(lambda setting: entry in split_search_path(setting.value), history))
    if holding and LIBRARY_PATH in run.launch.env:
        return holding[0].origin
    return holding[-1].origin if holding else run.image.origin


def is_set_by_user(run: Run, origin: Origin) -> bool:
    """In a built image a vendor's ENV cannot be told from the user's; a line of their file, or a flag, can."""
    return origin.is_users_line or (LIBRARY_PATH in run.launch.env and origin == run.setup.origin_of(LIBRARY_PATH))


def without_entry(run: Run, entry: str) -> Setup:
    folder = same_folder(run, entry)
    kept = [each for each in _current(run) if same_folder(run, each) != folder]
    return run.setup.with_env(LIBRARY_PATH, ":".join(kept))


def with_entry(run: Run, entry: str, *, first: bool) -> tuple[str, Setup]:
    """The instruction that adds an entry, and its effect."""
    entries = _current(run)
    setup = run.setup.with_env(LIBRARY_PATH, ":".join([entry, *entries] if first else [*entries, entry]))
    if LIBRARY_PATH in run.launch.env:
        return f"put {entry} {'first' if first else 'last'} in the launch's {LIBRARY_PATH}", setup
    inherited = f"${{{LIBRARY_PATH}}}"
    value = entry if not entries else f"{entry}:{inherited}" if first else f"{inherited}:{entry}"
    return f"ENV {LIBRARY_PATH}={value}", setup


def _current(run: Run) -> list[str]:
    return split_search_path(run.setup.env.get(LIBRARY_PATH, UNKNOWN if run.setup.base_is_unseen else ""))
