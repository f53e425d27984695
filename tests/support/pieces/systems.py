"""Root file systems, cut down to the loader's files, the shells and a few programs."""

from tests.support.elf import INTERPRETERS, elf
from tests.support.images import Folder

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
GLIBC_LIBRARIES = ("libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libstdc++.so.6", "libgcc_s.so.1")
PROGRAMS = ("awk", "cat", "cut", "env", "grep", "head", "ln", "readlink", "rm", "sed", "sleep", "sort", "touch")


def ubuntu(build, version="22.04", architecture="amd64"):
    build.image.architecture = architecture
    triplet = f"{build.machine}-linux-gnu"
    build.library_folders = (f"/usr/lib/{triplet}", "/usr/lib")
    with build.layer("/bin/sh -c #(nop) ADD file:ubuntu in / "):
        _glibc_system(build, f'NAME="Ubuntu"\nID=ubuntu\nID_LIKE=debian\nVERSION_ID="{version}"\n', "dash")
        build.put("/etc/debian_version", "bookworm/sid\n")
        build.put("/etc/bash.bashrc", '[ -z "$PS1" ] && return\nshopt -s checkwinsize\n')
        build.put("/etc/ld.so.conf.d/libc.conf", "/usr/local/lib\n")
        build.put(
            f"/etc/ld.so.conf.d/{triplet}.conf", f"/usr/local/lib/{triplet}\n/lib/{triplet}\n/usr/lib/{triplet}\n"
        )
        build.package("libc6", "2.35-0ubuntu3")
        build.ldconfig()
    build.image.env = {"PATH": PATH}
    build.cmd(["/bin/bash"])


def ubi(build, version="9"):
    build.library_folders = ("/usr/lib64",)
    with build.layer("/bin/sh -c #(nop) ADD file:ubi in / "):
        _glibc_system(build, f'NAME="Red Hat Enterprise Linux"\nID="rhel"\nVERSION_ID="{version}"\n', "bash")
        build.put("/etc/redhat-release", f"Red Hat Enterprise Linux release {version}\n")
        build.ldconfig()
    build.image.env = {"PATH": PATH}
    build.cmd(["/bin/bash"])


def alpine(build, version="3.20.3"):
    build.library_folders = ("/lib", "/usr/local/lib", "/usr/lib")
    build.libc, build.interpreter = "libc.musl-x86_64.so.1", "/lib/ld-musl-x86_64.so.1"
    with build.layer("/bin/sh -c #(nop) ADD file:alpine in / "):
        build.put("/etc/alpine-release", f"{version}\n")
        build.put("/etc/os-release", f'NAME="Alpine Linux"\nID=alpine\nVERSION_ID={version}\n')
        build.put(build.interpreter, elf(soname=build.libc))
        build.link(f"/lib/{build.libc}", "ld-musl-x86_64.so.1")
        build.program("/bin/busybox")
        build.link("/bin/sh", "/bin/busybox")
    build.image.env = {"PATH": PATH}
    build.cmd(["/bin/sh"])


def python(build, version="3.10", prefix="/usr"):
    """An interpreter. Wheels that follow go into its site-packages."""
    library = "/usr/local/lib/python{}/dist-packages" if prefix == "/usr" else prefix + "/lib/python{}/site-packages"
    build.site_packages = library.format(version)
    with build.run(f"install python{version} into {prefix}"):
        build.program(f"{prefix}/bin/python{version}")
        build.link(f"{prefix}/bin/python3", f"python{version}")
        build.link(f"{prefix}/bin/python", "python3")
        build.put(f"{prefix}/lib/python{version}/os.py", "import abc\n")
        build.put(build.site_packages, Folder())


def _glibc_system(build, os_release, sh):
    for name in ("bin", "sbin", "lib", "lib64"):
        build.put(f"/usr/{name}", Folder())
        build.link(f"/{name}", f"usr/{name}")
    build.put("/usr/local/lib", Folder())
    build.put("/tmp", Folder(0o1777))
    build.put("/etc/os-release", os_release)
    build.put("/etc/passwd", "root:x:0:0:root:/root:/bin/bash\n")
    build.put("/etc/ld.so.conf", "include /etc/ld.so.conf.d/*.conf\n")
    build.put("/etc/ld.so.conf.d", Folder())
    loader = INTERPRETERS[build.machine]
    build.put(loader, elf(soname=loader.rpartition("/")[2], machine=build.machine))
    for name in ("libc.so.6", *GLIBC_LIBRARIES):
        build.library(f"{build.libdir}/{name}")
    for name in ("bash", sh, *PROGRAMS):
        build.program(f"/usr/bin/{name}")
    build.program("/usr/sbin/ldconfig")
    build.link("/usr/bin/sh", sh)
