import subprocess
import sys
from pathlib import Path

import pytest

import imagelint
from imagelint import report
from tests.support.cli import run, write
from tests.support.samples import HEALTHY, REPEATS, pod, stale_driver_image


def test_lint_gives_what_the_command_line_gives():
    write({"Dockerfile": REPEATS, "pod.yaml": pod()})
    targets = [imagelint.Target("450"), imagelint.Target("550")]
    linted = imagelint.lint([Path("Dockerfile"), "pod.yaml", "./gone"], targets, imagelint.Launch(args=("train",)))
    flags = ["--driver", "450,550", "--args", "train", "--format", "json"]
    assert report.render("json", linted) == run("Dockerfile", "pod.yaml", "./gone", *flags).out


def test_the_hosts_flags_are_keywords_too():
    write({"Dockerfile": HEALTHY})
    linted = imagelint.lint("Dockerfile", driver="550", gpu=["T4", "Tesla V100"], runs_on="gke")
    assert [each.target for each in linted.results] == [imagelint.Target("550", gpu, "gke") for gpu in ("T4", "V100")]


def test_without_a_target_the_configurations_are_used():
    write({"Dockerfile": HEALTHY, "imagelint.toml": "[targets.a]\ndriver = 550"})
    (result,) = imagelint.lint("Dockerfile").results
    assert (result.target, result.verdict) == (imagelint.Target("550", name="a"), "works")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ignore": ["stub-load"]}, "did you mean stub-loaded"),
        ({"target": imagelint.Target("535"), "gpu": "T4"}, "either a target"),
        ({"launch": {"command": ["x"]}}, "must be a Launch"),
        ({"build_args": {"A": 1}}, "A in build_args must be a string"),
        ({"launch": imagelint.Launch(env={"A": 0})}, "A in env must be a string"),
        ({"target": "535"}, "must be a Target"),
        ({"launch": imagelint.Launch(command="python x.py")}, "sequences of words"),
    ],
)
def test_a_wrong_argument_raises(arguments, message):
    with pytest.raises(imagelint.UsageError, match=message):
        imagelint.lint(".", **arguments)


def test_a_report_holds_no_secret():
    linted = imagelint.lint(
        stale_driver_image().write_docker_archive("app.tar"), imagelint.Target("550", runs_on="gke")
    )
    assert "fetch-driver" in repr(linted)
    assert "hunter2" not in repr(linted)


def test_every_public_name_is_there_and_none_is_loaded_early():
    assert [getattr(imagelint, name).__name__ for name in imagelint.__all__] == imagelint.__all__
    script = "import sys, imagelint; print([name for name in sys.modules if name.startswith('imagelint.')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
