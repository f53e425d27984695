import pytest

from imagelint.dockerfile.ignores import Ignore, read_ignores
from imagelint.errors import InputError

TEXT = """\
# imagelint: ignore-file[unpinned-cuda]
FROM a
# imagelint: ignore[baked-driver, stub-loaded] - needed by the profiler
# another comment

RUN one \\
    #imagelint:ignore[gpu-at-build-time]
    two
RUN three # imagelint: ignore[trailing]
# imagelint: ignore[late]
"""


def test_each_comment_gets_its_instruction():
    assert read_ignores(TEXT) == (
        Ignore(("unpinned-cuda",), "", 1, None, None),
        Ignore(("baked-driver", "stub-loaded"), "needed by the profiler", 3, 6, 8),
        Ignore(("gpu-at-build-time",), "", 7, 6, 8),
        Ignore(("trailing",), "", 9, 9, 9),
        Ignore(("late",), "", 10, 10, 10),
    )


def test_what_an_ignore_covers():
    whole_file, step, *_ = read_ignores(TEXT)
    assert whole_file.covers("unpinned-cuda", None)
    assert [step.covers("stub-loaded", line) for line in (None, 2, 6, 8, 9)] == [False, False, True, True, False]
    assert not step.covers("unpinned-cuda", 6)


@pytest.mark.parametrize(
    "comment", ["imagelint: ignore", "imagelint: ignore[]", "imagelint ignore=a", "imagelint: off"]
)
def test_a_malformed_comment_names_its_line(comment):
    with pytest.raises(InputError, match=r"^D:2: .*ignore\[rule"):
        read_ignores(f"FROM a\n# {comment}\nRUN b", "D")


def test_prose_is_no_ignore():
    assert read_ignores("# imagelint checks this file\nFROM a\nRUN echo 'a # imagelint: ignore[b]'") == ()


def test_a_comment_that_heads_the_file_is_for_all_of_it():
    header, own = read_ignores("# imagelint: ignore[a]\n\n# imagelint: ignore[b]\nFROM x\nRUN y")
    assert header.covers("a", 5)
    assert own.covers("b", 4) and not own.covers("b", 5)
