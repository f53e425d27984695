"""Reads the scenarios in fixtures/ and builds their images. fixtures/README.md describes the format.

python -m tests.support.scenarios SCENARIO FOLDER    writes a scenario's files and image archives into FOLDER
"""

import shutil
import sys
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.builder import Builder
from tests.support.elf import driver, stub
from tests.support.images import Folder
from tests.support.pieces import PIECES

FIXTURES = Path(__file__).parents[2] / "fixtures"


def names():
    return sorted(each.parent.name for each in FIXTURES.glob("*/scenario.yaml"))


@cache
def load(name):
    # The base loader leaves every scalar a string, so that 12.10 stays 12.10.
    return YAML(typ="base", pure=True).load((FIXTURES / name / "scenario.yaml").read_text(encoding="utf-8"))


def build_image(scenario, name):
    build = Builder()
    _take_steps(build, scenario, name)
    build.image.tag = f"{name}:latest"
    return build.image


def write(scenario, folder):
    """Copy the scenario's files into `folder`, and save each of its images there as NAME.tar."""
    shutil.copytree(FIXTURES / scenario, folder, dirs_exist_ok=True)
    for name in load(scenario).get("images", ()):
        build_image(scenario, name).write_docker_archive(Path(folder, f"{name}.tar"))
    return Path(folder)


def _take_steps(build, scenario, name):
    for step in load(scenario)["images"][name]:
        (kind, value), *_ = step.items()
        match kind:
            case "FROM":
                other, _, image = value.rpartition("/")
                _take_steps(build, other or scenario, image)
            case "ENV":
                build.env(**value)
            case "ENTRYPOINT" | "CMD" | "USER" | "WORKDIR":
                getattr(build, kind.lower())(value)
            case "RUN" | "COPY":
                with build.run(value) if kind == "RUN" else build.layer(f"COPY {value} # buildkit"):
                    for path, content in step.get("files", {}).items():
                        _add_file(build, path, content)
                    if kind == "RUN" and "ldconfig" in value.split():
                        build.ldconfig()
            case _ if isinstance(value, dict):
                PIECES[kind](build, **value)
            case _:
                PIECES[kind](build, value)


def _add_file(build, path, content):
    match content:
        case str():
            build.put(path, content)
        case {"link": target}:
            build.link(path, target)
        case {"driver": soname}:
            build.library(path, soname, make=driver, link=False)
        case {"stub": soname}:
            build.library(path, soname, make=stub, link=False)
        case {"library": options}:
            build.library(path, **options)
        case {"program": options}:
            build.program(path, **options)
        case {"is": "folder"}:
            build.put(path, Folder())
        case {"is": "deleted"}:
            build.remove(path)
        case _:
            raise ValueError(f"{path}: unknown kind of file {content}")


if __name__ == "__main__":
    write(*sys.argv[1:])
