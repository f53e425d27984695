"""NVIDIA's own files, laid out as its packages and its `nvidia/cuda` images have them."""

import json
from typing import NamedTuple

from tests.support.elf import driver, stub
from tests.support.pieces.systems import ubuntu

MOUNTED_DRIVER = "/usr/local/nvidia/lib:/usr/local/nvidia/lib64"
WITH_GEFORCE = "tesla unknown nvidia nvidiartx geforce geforcertx quadro quadrortx titan titanrtx"
WITHOUT_GEFORCE = "unknown grid tesla nvidia quadro quadrortx nvidiartx vapps vpc vcs vws cloudgaming"
ENTRYPOINT = """\
#!/bin/bash
shopt -s nullglob
for part in /opt/nvidia/entrypoint.d/*; do
  case "$part" in
    *.txt) cat "$part" ;;
    *.sh) source "$part" ;;
  esac
done
if [[ $# -eq 0 ]]; then
  exec /bin/bash
else
  exec "$@"
fi
"""


class Release(NamedTuple):
    cudart: str
    compat: str | None = None
    # The older branches that NVIDIA_REQUIRE_CUDA lets through, and for which brands.
    admits: tuple = ()
    brands: str = WITH_GEFORCE
    # The branches in the compat library's ELF note, where it has one.
    note: tuple = ()


RELEASES = {
    "8.0.61": Release("8.0.61"),
    "9.0.176": Release("9.0.176"),
    "10.2.89": Release("10.2.89", "440.118.02", (418,), "tesla"),
    "11.7.1": Release("11.7.99", "515.48.08", (470,)),
    "11.8.0": Release("11.8.89", "520.61.05", (470,)),
    "12.1.1": Release("12.1.105", "530.30.02", (470, 525)),
    "12.2.2": Release("12.2.140", "535.104.05", (470, 525)),
    "12.3.2": Release("12.3.101", "545.23.08", (470, 525, 535)),
    "12.4.1": Release("12.4.127", "550.54.15", (470, 525, 535)),
    "12.6.3": Release("12.6.77", "560.35.05", (470, 535, 550), WITHOUT_GEFORCE),
    "12.9.1": Release(
        "12.9.79", "575.57.08", (535, 550, 560, 565, 570), WITHOUT_GEFORCE, (535, 550, 560, 565, 570, 575)
    ),
    "13.0.0": Release("13.0.48", "580.65.06", (535, 550, 565, 570, 575), WITHOUT_GEFORCE),
}
# The suffix after `.so.`; older toolkits use their own version for every library.
SONAMES = {
    "10.2": {"cudart": "10.2", "cublas": 10, "cublasLt": 10, "cufft": 10, "curand": 10, "cusolver": 10, "cusparse": 10},
    "11": {"cudart": "11.0", "cublas": 11, "cublasLt": 11, "cufft": 10, "curand": 10, "cusolver": 11, "cusparse": 11},
    "12": {"cudart": 12, "cublas": 12, "cublasLt": 12, "cufft": 11, "curand": 10, "cusolver": 11, "cusparse": 12},
    "13": {"cudart": 13, "cublas": 13, "cublasLt": 13, "cufft": 12, "curand": 10, "cusolver": 12, "cusparse": 12},
}
CUDNN_PARTS = {
    8: ("ops_infer", "ops_train", "cnn_infer", "cnn_train", "adv_infer", "adv_train"),
    9: ("graph", "ops", "cnn", "adv", "heuristic", "engines_precompiled", "engines_runtime_compiled"),
}


def numbers(version):
    return tuple(int(part) for part in version.split("+")[0].split("."))


def short(version):
    return ".".join(version.split(".")[:2])


def sonames(cuda):
    """Library -> soname, for one CUDA release."""
    major = numbers(cuda)[0]
    older = dict.fromkeys(("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse"), short(cuda))
    suffixes = SONAMES.get(short(cuda)) or SONAMES.get(str(major), older)
    suffixes = {**suffixes, "nvrtc": short(cuda) if major < 11 else "11.2" if major == 11 else major}
    if major >= 12:
        suffixes["nvJitLink"] = major
    return {name: f"lib{name}.so.{suffix}" for name, suffix in suffixes.items()}


def cuda_library(build, path, name, cuda):
    """One library of the toolkit. cuSPARSE needs the newest symbols of its own release's nvJitLink."""
    (major, minor), names = numbers(cuda)[:2], sonames(cuda)
    symbols = [f"__nvJitLinkComplete_{major}_{each}" for each in range(minor + 1)]
    options = {}
    if name == "nvJitLink":
        options = {"exports": symbols}
    elif name == "cusparse" and major >= 12:
        options = {"needed": [names["nvJitLink"]], "imports": symbols[-1:]}
    build.library(path, names[name], runpath="$ORIGIN" + ":$ORIGIN/../../nvjitlink/lib" * bool(options), **options)


def cudnn_files(build, folder, version, *, full_names):
    """The dispatcher and its sub-libraries. Debian packages name each file for its release; wheels do not."""
    major = numbers(version)[0]
    suffix = ".".join(version.split(".")[:3]) if full_names else major
    for name in ("libcudnn", *(f"libcudnn_{part}" for part in CUDNN_PARTS.get(major, ()))):
        build.library(f"{folder}/{name}.so.{suffix}", f"{name}.so.{major}", runpath="$ORIGIN")


def compat_files(build, folder, cuda):
    release = RELEASES[cuda]
    note = {"cuda": short(cuda), "branches": release.note} if release.note else None
    build.library(f"{folder}/libcuda.so.{release.compat}", "libcuda.so.1", make=driver, compat=note)
    build.link(f"{folder}/libcuda.so", "libcuda.so.1")
    build.library(f"{folder}/libnvidia-ptxjitcompiler.so.{release.compat}", "libnvidia-ptxjitcompiler.so.1")


def toolkit_files(build, cuda, flavour):
    """/usr/local/cuda-X.Y: `base` has only cudart, `runtime` all libraries, and `devel` the compiler and stubs too."""
    home, dashed = f"/usr/local/cuda-{short(cuda)}", short(cuda).replace(".", "-")
    libraries = f"targets/{'sbsa' if build.machine == 'aarch64' else 'x86_64'}-linux/lib"
    build.link("/etc/alternatives/cuda", home)
    build.link("/usr/local/cuda", "/etc/alternatives/cuda")
    build.link(f"{home}/lib64", libraries)
    build.put("/etc/ld.so.conf.d/000_cuda.conf", f"/usr/local/cuda/{libraries}\n")
    cudart = RELEASES[cuda].cudart
    build.package(f"cuda-cudart-{dashed}", f"{cudart}-1")
    for name, soname in sonames(cuda).items():
        if name == "cudart" or flavour != "base":
            own = cudart if name in ("cudart", "nvrtc", "nvJitLink") or numbers(cuda) < (10, 1) else None
            file = f"lib{name}.so.{own}" if own else f"{soname}.{cudart.partition('.')[2]}"
            cuda_library(build, f"{home}/lib64/{file}", name, cuda)
    if numbers(cuda) < (11, 1):
        build.put(f"{home}/version.txt", f"CUDA Version {cuda}\n")
    elif flavour == "devel":
        build.put(f"{home}/version.json", json.dumps({"cuda": {"name": "CUDA SDK", "version": cuda}}, indent=2))
    if flavour == "devel":
        build.program(f"{home}/bin/nvcc")
        build.library(f"{home}/nvvm/lib64/libnvvm.so.4.0.0", "libnvvm.so.4")
        build.link(f"{home}/nvvm/lib64/libnvvm.so", "libnvvm.so.4")
        build.package(f"cuda-nvcc-{dashed}", f"{cudart}-1")
        for name in ("libcuda", "libnvidia-ml"):
            build.library(f"{home}/lib64/stubs/{name}.so", f"{name}.so.1", make=stub, link=False)


def cuda_image(build, version, flavour="runtime", os="22.04", architecture="amd64"):
    """nvidia/cuda:<version>-<flavour>-ubuntu<os>"""
    release, home = RELEASES[version], f"/usr/local/cuda-{short(version)}"
    ubuntu(build, os, architecture)
    older = [
        f"brand={brand},driver>={branch},driver<{branch + 1}"
        for branch in (release.admits if architecture == "amd64" else ())
        for brand in release.brands.split()
    ]
    build.env(NVIDIA_REQUIRE_CUDA=" ".join([f"cuda>={short(version)}", *older]))
    build.env(CUDA_VERSION=version)
    # From 12.8.1 to 12.9.1 these images left the driver's mount point off both paths.
    knows_mount = not (12, 8, 1) <= numbers(version) < (13,)
    with build.run(f"apt-get install -y cuda-cudart-{short(version).replace('.', '-')} ..."):
        toolkit_files(build, version, flavour)
        if release.compat and architecture == "amd64":
            compat_files(build, f"{home}/compat", version)
            build.package(f"cuda-compat-{short(version).replace('.', '-')}", f"{release.compat}-1")
        listed = MOUNTED_DRIVER if numbers(version) < (12, 8, 1) else "/usr/local/cuda/lib64"
        build.put("/etc/ld.so.conf.d/nvidia.conf", listed.replace(":", "\n") + "\n")
        build.ldconfig()
    build.env(PATH="/usr/local/nvidia/bin:" * knows_mount + "/usr/local/cuda/bin:$PATH")
    build.env(LD_LIBRARY_PATH=f"{MOUNTED_DRIVER}:{listed}" if numbers(version) >= (13,) else listed)
    build.env(NVIDIA_VISIBLE_DEVICES="all")
    build.env(NVIDIA_DRIVER_CAPABILITIES="compute,utility")
    if flavour == "devel":
        build.env(LIBRARY_PATH="/usr/local/cuda/lib64/stubs")
    if flavour != "base" and numbers(version) >= (11,):
        banner_entrypoint(build)


def banner_entrypoint(build):
    with build.layer("COPY nvidia_entrypoint.sh entrypoint.d /opt/nvidia/ # buildkit"):
        build.put("/opt/nvidia/nvidia_entrypoint.sh", ENTRYPOINT)
        build.put("/opt/nvidia/entrypoint.d/10-banner.sh", 'echo "CUDA Version ${CUDA_VERSION}"\n')
        build.put("/opt/nvidia/entrypoint.d/30-license.txt", "A licence governs this image.\n")
    build.entrypoint(["/opt/nvidia/nvidia_entrypoint.sh"])


def system_cudnn(build, version, cuda):
    """cuDNN from NVIDIA's Debian packages, built for the CUDA release `cuda`."""
    major = numbers(version)[0]
    name = f"libcudnn{major}" + (f"-cuda-{numbers(cuda)[0]}" if major >= 9 else "")
    with build.run(f"apt-get install -y {name}"):
        cudnn_files(build, build.libdir, version, full_names=True)
        build.package(name, f"{version}-1" + (f"+cuda{cuda}" if major < 9 else ""))
        build.ldconfig()


def installed_driver(build, version, folder=None):
    """The driver's libraries: from a package, or copied into `folder`."""
    package = f"libnvidia-compute-{numbers(version)[0]}"
    with build.layer(f"COPY driver/ {folder}/ # buildkit") if folder else build.run(f"apt-get install -y {package}"):
        for name in ("libcuda", "libnvidia-ml"):
            build.library(f"{folder or build.libdir}/{name}.so.{version}", f"{name}.so.1", make=driver)
        build.link(f"{folder or build.libdir}/libcuda.so", "libcuda.so.1")
        if not folder:
            build.package(package, f"{version}-0ubuntu1")
            build.ldconfig()


def mount_leftovers(build, version):
    """What `docker commit` keeps of a container that had the driver mounted: empty files, and links to them."""
    with build.layer("/bin/bash"):
        for name in ("libcuda", "libnvidia-ml"):
            build.put(f"{build.libdir}/{name}.so.{version}", b"")
            build.link(f"{build.libdir}/{name}.so.1", f"{name}.so.{version}")
        build.put("/usr/bin/nvidia-smi", b"")


def solver(build, cuda, code=("sm_75", "sm_80", "sm_86", "sm_90"), links=("cudart",), **options):
    """A program built by nvcc, which the image starts. Unless `links` names cudart, that is linked statically."""
    needed = [sonames(cuda).get(name, name) for name in links]
    with build.layer("COPY --from=build /src/solver /app/solver # buildkit"):
        build.program("/app/solver", needed=needed, code=code, strings=["libcuda.so.1"], **options)
    build.cmd(["/app/solver"])
