import gzip
import os
from pathlib import Path

import pytest

from imagelint import sources
from tests.support.cli import results, rules, run, write
from tests.support.samples import BASE, HEALTHY, PLAIN, REPEATED, REPEATS, pod, stale_driver_image

INSTALLS = HEALTHY + "COPY requirements.txt .\nRUN pip install -r requirements.txt\n"
HELM = "apiVersion: v1\nkind: Pod\nspec:\n  {{- with .gpu }}\n  containers:\n  - image: {{ .image }}\n  {{- end }}\n"


def linted(*arguments):
    return [Path(each["input"]).as_posix() for each in results(*arguments, "--driver", "550")]


def test_a_search_finds_every_usual_name_and_nothing_else():
    wanted = ["Containerfile", "Dockerfile", "Dockerfile-gpu", "Dockerfile.gpu", "dockerfile_cu12", "gpu.dockerfile"]
    wanted += [".devcontainer/Dockerfile", "dockerfiles/gpu", "odd/recipe"]
    write(dict.fromkeys(wanted, HEALTHY))
    write(dict.fromkeys(["Dockerfile.j2", "Dockerfile.md", "Dockerfile.bak", "notes.txt"], HEALTHY))
    write(
        dict.fromkeys(["node_modules/x/Dockerfile", "env/Dockerfile", "env/pyvenv.cfg", "vendor/Dockerfile"], HEALTHY)
    )
    write(
        {
            "imagelint.toml": "exclude = ['vendor']\n[[images]]\ndockerfile = 'odd/recipe'",
            "dockerfile.py": "from os import path\n",
            "Dockerfile.dockerignore": "*\n",
            "cookie/Dockerfile": "FROM python:{{ cookiecutter.python }}\n",
            "z/pod.yaml": pod(),
            "z/web.yaml": "apiVersion: v1\nkind: Pod\nspec: {containers: [{name: a, image: nginx}]}",
            "z/chart.yaml": HELM,
            "z/broken.yml": "a: [",
            "z/package.json": "{}",
        }
    )
    os.symlink(".", "loop")
    assert linted(".") == [*wanted, "z/pod.yaml"]
    assert run(".", "--driver", "550").err == ""


def test_a_search_respects_gitignore():
    names = ["build/Dockerfile", "a/old.Dockerfile", "a/keep.Dockerfile", "a/b/Dockerfile", "a/mine/Dockerfile"]
    write(dict.fromkeys(names, PLAIN))
    write({".gitignore": "build/\n*.Dockerfile\n\\\n", "a/.gitignore": "!keep.*\n/b\n", ".git/info/exclude": "mine\n"})
    assert linted(".") == linted("a") == ["a/keep.Dockerfile"]
    assert linted("build", "a/old.Dockerfile") == names[:2]


def test_an_empty_search_says_so():
    assert run(".") == (0, "", "imagelint: found no Dockerfile and no launch spec in .\n")


def test_a_changed_list_of_packages_lints_the_dockerfiles_that_may_copy_it():
    write({"a/Dockerfile": INSTALLS, "b/Dockerfile": INSTALLS, "c/Dockerfile": HEALTHY})
    write({"a/requirements.txt": "torch\n", "uv.lock": "", "b/imagelint.toml": "", "imagelint.toml": ""})
    assert linted("a/requirements.txt") == linted("a/requirements.txt", "./a/Dockerfile") == ["a/Dockerfile"]
    assert linted("uv.lock") == ["a/Dockerfile", "b/Dockerfile"]
    assert linted("imagelint.toml") == ["a/Dockerfile", "c/Dockerfile"]


def test_what_a_hook_hands_over_by_mistake_is_passed_over(monkeypatch):
    write(
        {"Dockerfile.j2": "FROM {{ base }}\n", "Dockerfile.dockerignore": "*", "ci.yml": "on: push", "chart.yaml": HELM}
    )
    assert run("Dockerfile.j2")[:2] == run("Dockerfile.dockerignore")[:2] == run("ci.yml", "chart.yaml")[:2] == (0, "")
    assert run("ci.yml").status == 2
    monkeypatch.setenv("PRE_COMMIT", "1")
    assert run("ci.yml")[:2] == (0, "")


@pytest.mark.parametrize(
    "name", ["Dockerfile", "gpu.dockerfile", "./app", "app.tar", "job.yaml", "docker/train", "uv.lock", "/no/where", ""]
)
def test_what_looks_like_a_path_is_never_taken_for_a_reference(name, monkeypatch):
    asked = []
    monkeypatch.setattr(sources, "read_image", lambda *given: asked.append(given))
    os.mkdir("docker")
    assert (run(name).status, asked) == (2, [])


def test_standard_input_is_told_by_its_content():
    archive = stale_driver_image().write_docker_archive("app.tar").read_bytes()
    flags = ["-", "--driver", "550", "--runs-on", "gke"]
    assert rules(results(*flags, stdin=REPEATS.encode("utf-16"))[0]) == [REPEATED]
    assert results(*flags, stdin=pod())[0]["container"] == "Pod/train: main"
    assert "baked-driver" in rules(results(*flags, stdin=gzip.compress(archive))[0])
    assert run("-") == (2, "", "error: cannot read standard input: it is empty\n")
    assert "not a Dockerfile, a launch spec or an image archive" in run("-", stdin="hello").err


def test_a_dockerfile_from_a_shells_process_substitution_has_the_working_folder_as_its_context():
    write({"requirements.txt": "torch==2.5.1\n"})
    reader, writer = os.pipe()
    os.write(writer, f"{PLAIN}COPY . .\nRUN pip install -r requirements.txt\n".encode())
    os.close(writer)
    (result,) = results(f"/dev/fd/{reader}", "--driver", "550")
    os.close(reader)
    assert "torch" in [each["name"] for each in result["stack"]]


def test_each_configuration_of_a_monorepo_governs_its_own_inputs():
    write({"a/Dockerfile": REPEATS, "a/imagelint.toml": "fail-on = 'error'\n[targets.new]\ndriver = 580"})
    write({"b/Dockerfile": REPEATS, "pyproject.toml": "[tool.imagelint.targets.old]\ndriver = 550"})
    assert [each["target"]["name"] for each in results(".")] == ["new", "old"]
    assert (run("a").status, run("b").status, run(".").status) == (0, 1, 1)


def test_a_dockerfile_is_judged_once_for_each_of_its_entries():
    entries = "[[images]]\ndockerfile = 'Dockerfile'\nstage = '{}'\ntargets = ['{}']\n"
    config = (
        "[targets.a]\ndriver = 550\n[targets.b]\ndriver = 450\n"
        + entries.format("gpu", "a")
        + entries.format("cpu", "b")
    )
    write({"Dockerfile": f"FROM {BASE} AS gpu\nFROM python:3.12 AS cpu\n", "imagelint.toml": config})
    found = [(each["container"], each["target"]["name"], each["verdict"]) for each in results("Dockerfile")]
    assert found == [("stage gpu", "a", "works"), ("stage cpu", "b", "no-cuda")]
    assert [each["container"] for each in results(".", "--target", "b")] == ["stage cpu"]


@pytest.mark.parametrize("description", [BASE, "base/Dockerfile", "base/saved.json", "corp.example/other"])
def test_a_private_base_can_be_described(description):
    write({"Dockerfile": "FROM corp.example/cuda:7\n", "base/Dockerfile": HEALTHY})
    write({"base/saved.json": run("inspect", "base/Dockerfile", "--format", "json").out.encode("utf-16")})
    flags = ["Dockerfile", "--driver", "450,550"]
    assert [each["verdict"] for each in results(*flags)] == ["unknown", "unknown"]
    write({"imagelint.toml": f"[bases]\n'corp.example/cuda:*' = '{description}'\n'corp.example/other' = '{BASE}'"})
    assert [each["verdict"] for each in results(*flags)] == ["fails", "works"]


@pytest.mark.parametrize(
    ("bases", "message"),
    [
        ("'x/a' = 'b.Dockerfile'\n'x/b' = 'Dockerfile'", "circle: x/a (b.Dockerfile) -> x/b (Dockerfile) -> x/a"),
        ("'x/*' = 'x/c'", "circle"),
        ("'x/a' = 'gone.Dockerfile'", "gone.Dockerfile is neither a file nor an image in the catalogue"),
        ("'x/a' = 'other.json'", "not the output of `imagelint inspect --format json`"),
    ],
)
def test_a_wrong_base_is_refused(bases, message):
    write(
        {
            "Dockerfile": "FROM x/a",
            "b.Dockerfile": "FROM x/b",
            "other.json": "{}",
            "imagelint.toml": f"[bases]\n{bases}",
        }
    )
    done = run("Dockerfile")
    assert done.status == 2
    assert message in done.err


def test_a_real_base_is_read_only_when_asked_and_only_once(monkeypatch):
    image = sources.read_image(str(stale_driver_image().write_docker_archive("app.tar")), sources.ReadOptions())
    asked = []
    monkeypatch.setattr(sources, "read_image", lambda name, options: asked.append(name) or image)
    write(
        {
            "Dockerfile": "FROM corp.example/app:1",
            "b.Dockerfile": "FROM corp.example/app:1",
            "pod.yaml": pod("corp.example/app:1"),
        }
    )
    flags = [".", "--driver", "550", "--runs-on", "gke"]
    assert ([each["verdict"] for each in results(*flags)], asked) == (["unknown"] * 3, [])
    assert all("baked-driver" in rules(each) for each in results(*flags, "--resolve-base"))
    assert asked == ["corp.example/app:1"]
