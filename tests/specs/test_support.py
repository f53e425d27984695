"""The sample files that other tests build are held to the real tools."""

import platform
import shutil
import subprocess

import lief
import pytest

from tests.support.elf import driver, elf
from tests.support.images import WHITEOUT, Folder, Hardlink, SampleImage, Symlink


def run(*command, **options):
    if shutil.which(command[0]) is None:
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


def rich_library(path, machine):
    path.write_bytes(
        elf(
            machine=machine,
            soname="liba.so.1",
            needed=["libb.so.2"],
            rpath="$ORIGIN",
            exports=["given"],
            imports=["taken"],
            compat={"cuda": "12.9", "branches": [535]},
            code=["sm_90a", "compute_80@7.7"],
        )
    )
    return path


@pytest.mark.parametrize("machine", ["x86_64", "aarch64", "i386"])
def test_lief_reads_back_what_was_written(tmp_path, machine):
    binary = lief.ELF.parse(str(rich_library(tmp_path / "a.so", machine)))
    assert list(binary.libraries) == ["libb.so.2"]
    assert [each.name for each in binary.exported_symbols] == ["given"]
    assert [each.name for each in binary.imported_symbols] == ["taken"]
    assert b'"driver": [535]' in bytes(binary.notes[0].description)
    assert binary.has_section(".nv_fatbin")


@pytest.mark.real
@pytest.mark.parametrize("machine", ["x86_64", "aarch64", "i386"])
def test_readelf_has_no_complaint(tmp_path, machine):
    listing = run("readelf", "--all", "--wide", rich_library(tmp_path / "a.so", machine))
    assert listing.stderr == ""
    assert "Library soname: [liba.so.1]" in listing.stdout


@pytest.mark.real
@pytest.mark.parametrize("kind", ["executable", "fixed-executable"])
def test_ldconfig_links_a_library_and_the_loader_runs_a_program_with_it(tmp_path, kind):
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("needs the x86_64 Linux loader")
    (tmp_path / "libsample.so.1.2").write_bytes(driver("libsample.so.1"))
    program = tmp_path / "program"
    program.write_bytes(elf(kind=kind, needed=["libsample.so.1"], runpath="$ORIGIN"))
    program.chmod(0o755)
    assert subprocess.run([program], capture_output=True).returncode == 127
    assert run("/sbin/ldconfig", "-n", tmp_path).stderr == ""
    assert run(program).stderr == ""


def two_layers():
    image = SampleImage(cmd=["a"]).add("ADD root", {"/d/old": "1", "/gone": "2", "/a": "3", "/b": Hardlink("/a")})
    return image.set_env(A="b").add("RUN x", {"/d": Folder(opaque=True), "/d/new": Symlink("../a"), "/gone": WHITEOUT})


@pytest.mark.real
@pytest.mark.parametrize(
    ("transport", "write"),
    [
        ("docker-archive", lambda image, path: image.write_docker_archive(path, "old")),
        ("docker-archive", lambda image, path: image.write_docker_archive(path, "new")),
        ("oci-archive", lambda image, path: image.write_oci_archive(path)),
        ("oci", lambda image, path: image.write_oci_layout(path, "zstd")),
    ],
)
def test_skopeo_and_umoci_unpack_the_tree_that_was_described(tmp_path, transport, write):
    source = f"{transport}:{write(two_layers(), tmp_path / 'image')}"
    recompress = ["--dest-compress", "--dest-compress-format", "gzip"]
    run("skopeo", "--insecure-policy", "copy", *recompress, source, f"oci:{tmp_path}/copy:it")
    run("umoci", "raw", "unpack", "--rootless", "--image", f"{tmp_path}/copy:it", tmp_path / "root")
    root = tmp_path / "root"
    assert sorted(str(each.relative_to(root)) for each in root.rglob("*")) == ["a", "b", "d", "d/new"]
    assert (root / "d/new").samefile(root / "b")
