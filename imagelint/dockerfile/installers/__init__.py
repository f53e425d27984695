"""What package managers and installers add to a stage."""

from imagelint.dockerfile.stage import Call, Stage


def install(stage: Stage, call: Call) -> bool:
    """Apply `call` to `stage`. False if it is not an installer's command."""
    return False
