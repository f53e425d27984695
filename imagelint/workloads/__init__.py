"""What in an image would run and use the GPU."""

from collections.abc import Mapping

from imagelint.image.model import Image
from imagelint.workloads.model import Workload


def find_workloads(
    image: Image, programs: tuple[tuple[str, ...], ...], env: Mapping[str, str], cwd: str, chosen: str | None = None
) -> tuple[Workload, ...]:
    return ()
