import codecs
import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imagelint.dockerfile import BuildOptions, predict
from imagelint.dockerfile.syntax import MAX_DOCKERFILE_SIZE, MAX_INSTRUCTION_LINES, parse
from imagelint.errors import InputError

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=200)
CLEAN = """\
ARG TAG=12
FROM scratch AS base
ARG TAG
ENV A=1 \\
    B="two ${TAG}"
COPY <<EOF /note
kept
EOF
ENTRYPOINT ["/run", "x"]
CMD serve --fast
"""


def read(text):
    return [(each.keyword, each.text, each.origin.line, each.origin.last_line) for each in parse(text, "D")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RUN a \\\n\n  # why\n  b\nCMD c", [("RUN", "a   b", 1, 4), ("CMD", "c", 5, 5)]),
        ("RUN a \\  \t\n b", [("RUN", "a  b", 1, 2)]),
        ("RUN a \\", [("RUN", "a", 1, 1)]),
        ("RUN\\\n a", [("RUN", "a", 1, 2)]),
        ("\\\nRUN a", [("RUN", "a", 1, 2)]),
        ("RUN a\\\\\nCMD b", [("RUN", "a\\\\", 1, 1), ("CMD", "b", 2, 2)]),
        ("RUN a # b", [("RUN", "a # b", 1, 1)]),
        ("# check=skip=all\n# escape=`\nRUN a `\n b\\\nCMD c", [("RUN", "a  b\\", 3, 4), ("CMD", "c", 5, 5)]),
        ("# a comment\n# escape=`\nRUN a \\\n b", [("RUN", "a  b", 3, 4)]),
        ('RUN echo "<<EOF"\nCMD b', [("RUN", 'echo "<<EOF"', 1, 1), ("CMD", "b", 2, 2)]),
        ("RUN cat <<<x\nCMD b", [("RUN", "cat <<<x", 1, 1), ("CMD", "b", 2, 2)]),
        ("RUN echo $((1 << 4))", [("RUN", "echo $((1 << 4))", 1, 1)]),
        ("RUN python <<EOF\nfrom a import b\nEOF\nCMD c", [("RUN", "python <<EOF", 1, 3), ("CMD", "c", 4, 4)]),
    ],
)
def test_lines_are_joined_as_buildkit_joins_them(text, expected):
    assert read(text) == expected


def test_several_heredocs_on_one_line():
    (step,) = parse("RUN <<-A cat >a && \\\n cat << 'B' >b\n\tone\n\tA\n# two \\\n\nB\n", "D")
    assert [(each.name, each.body, each.expands) for each in step.heredocs] == [
        ("A", "one\n", True),
        ("B", "# two \\\n\n", False),
    ]


def test_flags_are_split_from_the_arguments():
    (step,) = parse('RUN --mount=type=cache,target="/a b" --network=none ls --all', "D")
    assert step.flags == (("mount", "type=cache,target=/a b"), ("network", "none"))
    assert step.text == "ls --all"


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("FROM scratch\nRUN a\n  && b", 3, "end that line with a backslash"),
        ("FROM scratch\nENTRYPONT a", 2, "did you mean ENTRYPOINT"),
        ("ENV A=1\nFROM scratch", 1, "before the first FROM"),
        ("FROM a b", 1, "write FROM image"),
        ("FROM scratch\nENV A", 2, "needs a value"),
        ("FROM scratch\nENV A=1 b", 2, "name=value"),
        ('FROM scratch\n\nENV A="open', 3, 'closing " is missing'),
        ("FROM scratch\nENV A=${B", 2, "closing } is missing"),
        ("FROM scratch\nENV A=${B:0:2}", 2, "no such form"),
        ("FROM scratch\nCOPY a", 2, "a source and a destination"),
        ("FROM scratch\nRUN <<EOF\nls", 2, "never closed"),
        ("FROM scratch\nSHELL bash -c", 2, "JSON list"),
        ("FROM scratch\nCMD [1]", 2, "only strings"),
        ("FROM scratch\nONBUILD FROM a", 2, "cannot follow ONBUILD"),
        ("# escape=x\nFROM scratch", 1, "escape directive"),
        ("FROM scratch AS a\nCOPY --from=a x y", 1, "depends on itself"),
        ("FROM scratch\nCOPY --from=3 x y", 2, "no stage 3"),
        ("FROM scratch\n\0", 2, "not a text file"),
        pytest.param("FROM scratch\nRUN " + "a\\\n" * (MAX_INSTRUCTION_LINES + 1), 2, "more than", id="long"),
        pytest.param("FROM scratch\nENV A=aa\n" + "ENV A=$A$A\n" * 40, 19, "expands to more", id="doubling"),
        pytest.param("FROM scratch\nENV A=" + "${B:-" * 500 + "}" * 500, 2, "nested more", id="nested"),
    ],
)
def test_a_broken_file_names_its_line(text, line, message):
    with pytest.raises(InputError, match=f"^D:{line}: .*{message}"):
        predict("D", text=text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "no FROM line"),
        pytest.param("#" * (MAX_DOCKERFILE_SIZE + 1), "larger than", id="large"),
        pytest.param(
            "FROM scratch AS s0\n" + "".join(f"FROM s{n} AS s{n + 1}\n" for n in range(900)), "deep", id="deep"
        ),
    ],
)
def test_a_file_that_cannot_be_built_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        predict("D", text=text)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.rstrip().encode(),
        CLEAN.replace("FROM", "from").replace("AS", "as").replace("ENV ", "\tenv\t").replace("CMD ", "cmd\t").encode(),
        CLEAN.replace("\\\n", "\\ \n  # a comment\n\n").encode(),
        b"# caf\xe9\n" + CLEAN.encode(),
    ],
    ids=["clean", "bom", "crlf", "utf-16", "no-newline", "lower-case-and-tabs", "comments", "latin-1"],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, data):
    (tmp_path / "Dockerfile").write_bytes(data)
    image = predict(str(tmp_path / "Dockerfile"))
    assert (image.config.env["A"], image.config.env["B"]) == ("1", "two 12")
    assert (image.config.entrypoint, image.config.cmd) == (("/run", "x"), ("/bin/sh", "-c", "serve --fast"))
    assert image.tree.text("/note") == "kept\n"


BREAKS = st.sampled_from([" ", "\t", " \\\n", " \\ \r\n ", " \\\n# note\n", " \\\n\n\t"])


@SEEDED
@given(st.lists(st.lists(st.tuples(BREAKS, st.text("ab#$'=[", min_size=1).map("x{}".format)), min_size=1), max_size=5))
def test_line_breaks_never_change_the_words(steps):
    text = "\n".join("RUN" + "".join(gap + word for gap, word in step) for step in steps)
    assert [each.text.split() for each in parse(text, "D")] == [[word for _, word in step] for step in steps]


PIECES = [
    *("\nFROM ", "\nRUN ", "\nENV ", "\nARG ", "\nCOPY ", "\nADD ", "\nCMD ", "\nONBUILD ", "\nWORKDIR ", "\nSHELL "),
    *("a", "A=", " ", "/", "..", "*", "[", "]", '"', "'", "\\", "\\\n", "$", "${a", ":-", "#", "%", "//", "}", "\n"),
    *("<<E", "\nE\n", "--from=0 ", "--mount=target=/a ", "--chmod=", "--parents ", " AS a", "scratch", "é", "\x0c"),
    *("curl ", "git clone ", "tar x", "make ", "nvcc ", "cmake ", "python ", "-o ", "-c ", "https://", "cp ", " | sh"),
]


@SEEDED
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=14))
def test_any_text_is_predicted_or_refused(tmp_path_factory, pieces):
    options = BuildOptions(context=str(tmp_path_factory.mktemp("empty")))
    with contextlib.suppress(InputError):
        assert "PATH" in predict("D", options, "FROM scratch\nRUN " + "".join(pieces)).config.env
