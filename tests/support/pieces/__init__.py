"""The parts that sample images share. Each takes a Builder and adds the steps that its real counterpart has."""

from tests.support.pieces import frameworks, ngc, nvidia, systems

PIECES = {
    "ubuntu": systems.ubuntu,
    "ubi": systems.ubi,
    "alpine": systems.alpine,
    "python": systems.python,
    "cuda": nvidia.cuda_image,
    "cudnn": nvidia.system_cudnn,
    "driver": nvidia.installed_driver,
    "leftovers": nvidia.mount_leftovers,
    "solver": nvidia.solver,
    "ngc": ngc.ngc_image,
    "wheel": frameworks.plain_wheel,
    "torch": frameworks.torch,
    "torchvision": frameworks.torchvision,
    "tensorflow": frameworks.tensorflow,
    "numba": frameworks.numba,
}
