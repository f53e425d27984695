"""Runs every scenario in fixtures/ through the command line."""

import json
import shlex

import pytest

from tests.support import scenarios
from tests.support.cli import run

RUNS = [
    pytest.param(name, expected, id=f"{name}: {expected['lint']}")
    for name in scenarios.names()
    for expected in scenarios.load(name)["runs"]
]
KEYS = {
    "verdict",
    "errors",
    "warnings",
    "notes",
    "finds",
    "silent",
    "tolerates",
    "libcuda",
    "at",
    "says",
    "never-offers",
}


@pytest.fixture(scope="session")
def folder_of(tmp_path_factory):
    written = {}

    def folder(name):
        if name not in written:
            written[name] = scenarios.write(name, tmp_path_factory.mktemp(name))
        return written[name]

    return folder


@pytest.mark.parametrize(("name", "expected"), RUNS)
def test_scenario(name, expected, folder_of, monkeypatch, tmp_path):
    monkeypatch.chdir(folder_of(name))
    done = run(*shlex.split(expected["lint"]), "--offline", "--output", f"json={tmp_path}/report.json")
    print(done.out, done.err)
    assert done.status in (0, 1)
    results = json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))["results"]
    wanted = results_expected(expected)
    assert len(results) == len(wanted)
    for result, each in zip(results, wanted, strict=True):
        check_result(result, each)
    assert done.status == any(each["severity"] != "note" for result in results for each in result["findings"])


def test_every_rule_fires_in_one_run_and_is_silent_in_its_twin():
    from imagelint.checks import RULES

    paired = set()
    for name in scenarios.names():
        results = [result for each in scenarios.load(name)["runs"] for result in results_expected(each)]
        fired = {
            rule for each in results for key in ("errors", "warnings", "notes", "finds") for rule in each.get(key, ())
        }
        paired |= fired & {rule for each in results for rule in each.get("silent", ())}
    assert paired == set(RULES)


def results_expected(expected):
    return expected.get("results") or [{key: value for key, value in expected.items() if key != "lint"}]


def check_result(result, expected):
    assert set(expected) <= KEYS
    findings = result["findings"]
    fired = {each["rule"] for each in findings}
    free = {*expected.get("finds", ()), *expected.get("tolerates", ())}
    errors, warnings, notes = (
        sorted(each["rule"] for each in findings if each["severity"] == severity)
        for severity in ("error", "warning", "note")
    )
    assert errors == sorted(expected.get("errors", ()))
    assert set(warnings) - free == set(expected.get("warnings", ()))
    assert set(notes) >= set(expected.get("notes", ()))
    assert fired >= set(expected.get("finds", ()))
    assert not fired & set(expected.get("silent", ()))
    if "verdict" in expected:
        assert result["verdict"] == expected["verdict"]
    if "libcuda" in expected:
        assert {each["origin"] for each in result["libcuda"]} == set(expected["libcuda"].split())
    for rule, place in expected.get("at", {}).items():
        places = ["{file}:{line}".format(**each["location"]) for each in findings if each["rule"] == rule]
        assert place in places
    words = "\n".join(strings_in(findings))
    assert [each for each in expected.get("says", ()) if each not in words] == []
    fixes = "\n".join(each["fix"] or "" for each in findings)
    assert [each for each in expected.get("never-offers", ()) if each in fixes] == []


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)
