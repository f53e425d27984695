"""An NGC framework image, whose forward compatibility is turned on by a shell start-up file."""

from tests.support.images import Folder
from tests.support.pieces.nvidia import MOUNTED_DRIVER, RELEASES, banner_entrypoint, compat_files, toolkit_files
from tests.support.pieces.systems import ubuntu

# A stand-in with the same steps as NVIDIA's script: probe the compat driver, and link it into place if it answers.
SHINIT = """\
kernel_driver=$(sed -n 's/^NVRM.*Kernel Module *\\([0-9.]*\\).*$/\\1/p' /proc/driver/nvidia/version 2>/dev/null)
marker="${_CUDA_COMPAT_PATH}/.${kernel_driver}.$(hostname).checked"
if [ -n "${kernel_driver}" ] && [ -e /dev/nvidiactl ] && [ ! -e "${marker}" ]; then
  rm -f "${_CUDA_COMPAT_PATH}/lib"
  _CUDA_COMPAT_STATUS="$(LD_LIBRARY_PATH="${_CUDA_COMPAT_PATH}/lib.real" /usr/local/bin/cudaCheck 2>/dev/null)"
  export _CUDA_COMPAT_STATUS
  if [ "${_CUDA_COMPAT_STATUS}" = "CUDA Driver OK" ]; then
    ln -sf "${_CUDA_COMPAT_PATH}/lib.real" "${_CUDA_COMPAT_PATH}/lib"
    export LD_LIBRARY_PATH="${_CUDA_COMPAT_PATH}/lib.real${LD_LIBRARY_PATH:+:${LD_LIBRARY_PATH}}"
  fi
  touch "${marker}"
fi
"""


def ngc_image(build, cuda, os="20.04"):
    ubuntu(build, os)
    build.env(
        CUDA_VERSION=f"{cuda}.014",
        CUDA_DRIVER_VERSION=RELEASES[cuda].compat,
        _CUDA_COMPAT_PATH="/usr/local/cuda/compat",
        ENV="/etc/shinit_v2",
        BASH_ENV="/etc/bash.bashrc",
        NVIDIA_REQUIRE_CUDA="cuda>=9.0",
    )
    with build.run("/nvidia/build-scripts/installCUDA.sh"):
        toolkit_files(build, cuda, "devel")
        build.put("/usr/local/cuda/compat", Folder(0o777))
        compat_files(build, "/usr/local/cuda/compat/lib.real", cuda)
        build.program("/usr/local/bin/cudaCheck", strings=["libcuda.so.1"])
        build.put("/etc/shinit_v2", SHINIT)
        build.put(
            "/etc/bash.bashrc", "test -f /etc/shinit_v2 && source /etc/shinit_v2\n" + build.files["/etc/bash.bashrc"]
        )
        build.ldconfig()
    build.env(
        PATH="/usr/local/nvidia/bin:/usr/local/cuda/bin:$PATH",
        LD_LIBRARY_PATH=f"/usr/local/cuda/compat/lib:{MOUNTED_DRIVER}",
        NVIDIA_VISIBLE_DEVICES="all",
        NVIDIA_DRIVER_CAPABILITIES="compute,utility,video",
    )
    banner_entrypoint(build)
