"""Python packages, cut down to their records, version files and the binaries that reach CUDA."""

from tests.support.pieces.nvidia import RELEASES, cuda_library, cudnn_files, numbers, short, sonames

# Library -> the folder under `nvidia/`, which also names its wheel.
COMPONENTS = {"cudart": "cuda_runtime", "cublasLt": "cublas", "nvrtc": "cuda_nvrtc", "nvJitLink": "nvjitlink"}
TORCH_ARCHITECTURES = ("sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90")


def plain_wheel(build, name, version):
    with build.run(f"pip install {name}=={version}"):
        _record(build, name, version)


def numba(build, version):
    with build.run(f"pip install numba=={version}"):
        _record(build, "numba", version)
        build.put(f"{build.site_packages}/numba/cuda/cudadrv/driver.py", "import ctypes\n")
        build.library(f"{build.site_packages}/numba/cuda/cudadrv/_extras.cpython-38-x86_64-linux-gnu.so")


def torch(build, version, cuda=None, cudnn="9.1.0.70", code=TORCH_ARCHITECTURES):
    """torch with the CUDA wheels that it requires; without `cuda`, its CPU build."""
    home, local = f"{build.site_packages}/torch", "+cu" + short(cuda).replace(".", "") if cuda else "+cpu"
    with build.run(f"pip install torch=={version}{local}"):
        requires = _cuda_wheels(build, cuda, cudnn) if cuda else []
        _record(build, "torch", version + local, requires)
        release = short(cuda) if cuda else None
        build.put(f"{home}/version.py", f"__version__ = '{version}{local}'\ncuda: Optional[str] = {release!r}\n")
        build.library(f"{home}/lib/libtorch_cpu.so", rpath="$ORIGIN")
        needed = ["libtorch_cpu.so"]
        if cuda:
            folders = dict.fromkeys(f"$ORIGIN/../../{_wheel_folder(name, cuda)}" for name in [*sonames(cuda), "cudnn"])
            rpath, names = ":".join([*folders, "$ORIGIN"]), sonames(cuda)
            linked = [names[name] for name in ("cudart", "cusparse", "cufft", "curand", "cublas", "cublasLt")]
            linked.append(f"libcudnn.so.{numbers(cudnn)[0]}")
            build.library(f"{home}/lib/libtorch_global_deps.so", needed=linked, rpath=rpath)
            build.library(f"{home}/lib/libtorch_cuda.so", needed=[*needed, *linked], rpath=rpath, code=code)
            needed.append("libtorch_cuda.so")
        build.library(f"{home}/lib/libtorch.so", needed=needed, rpath="$ORIGIN")
        build.library(
            f"{home}/_C.cpython-310-{build.machine}-linux-gnu.so", needed=["libtorch.so"], rpath="$ORIGIN/lib"
        )


def torchvision(build, version, cuda):
    home, local = f"{build.site_packages}/torchvision", "+cu" + short(cuda).replace(".", "")
    with build.run(f"pip install --no-deps torchvision=={version}{local}"):
        _record(build, "torchvision", version + local, ["torch"])
        build.put(f"{home}/version.py", f"__version__ = '{version}{local}'\n")
        cudart = f"libcudart.7ec1eba6.so.{sonames(cuda)['cudart'].partition('.so.')[2]}"
        build.library(f"{home}.libs/{cudart}")
        needed, rpath = ["libtorch.so", "libtorch_cuda.so", cudart], "$ORIGIN/../torchvision.libs"
        build.library(f"{home}/_C.so", needed=needed, rpath=rpath, code=TORCH_ARCHITECTURES)


def tensorflow(build, version, cuda, cudnn, code, name="tensorflow"):
    """A GPU build, which brings no CUDA library. From 1.1 to 1.13 it linked them; before and after, it opens them."""
    home, names = f"{build.site_packages}/tensorflow", sonames(cuda)
    libraries = {**names, "cudnn": f"libcudnn.so.{numbers(cudnn)[0]}"}
    with build.run(f"pip install {name}=={version}"):
        _record(build, name, version)
        needed = [names["cudart"]] if numbers(version) < (1, 14) else []
        if (1, 1) <= numbers(version) < (1, 14):
            needed += [
                *(libraries[each] for each in ("cublas", "cudnn", "cufft", "curand", "cusolver")),
                "libcuda.so.1",
            ]
        build.library(f"{home}/python/_pywrap_tensorflow_internal.so", needed=needed, code=code)
        if numbers(version) >= (2, 4):
            facts = [
                ("cuda_compute_capabilities", [each.partition("@")[0] for each in code]),
                ("cuda_version", short(cuda)),
            ]
            facts += [("cudnn_version", cudnn.partition(".")[0]), ("is_cuda_build", True)]
            build.put(f"{home}/python/platform/build_info.py", f"build_info = collections.OrderedDict({facts!r})\n")


def _cuda_wheels(build, cuda, cudnn):
    """NVIDIA's wheels for one CUDA release. Returns the requirements that name them."""
    major, wheels = numbers(cuda)[0], {}
    for name, soname in sonames(cuda).items():
        cuda_library(build, f"{build.site_packages}/{_wheel_folder(name, cuda)}/{soname}", name, cuda)
        component = COMPONENTS.get(name, name).replace("_", "-")
        wheels[f"nvidia-{component}" + f"-cu{major}" * (major < 13)] = RELEASES[cuda].cudart
    cudnn_files(build, f"{build.site_packages}/nvidia/cudnn/lib", cudnn, full_names=False)
    wheels[f"nvidia-cudnn-cu{major}"] = cudnn
    for name, version in wheels.items():
        _record(build, name, version)
    return [f"{name}=={version}" for name, version in wheels.items()]


def _wheel_folder(name, cuda):
    shared = numbers(cuda) >= (13,) and name != "cudnn"
    return f"nvidia/{'cu13' if shared else COMPONENTS.get(name, name)}/lib"


def _record(build, name, version, requires=()):
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {each}" for each in requires]
    build.put(f"{build.site_packages}/{name.replace('-', '_')}-{version}.dist-info/METADATA", "\n".join(lines) + "\n")
