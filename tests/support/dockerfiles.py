"""Predicts the image of a Dockerfile that a test writes."""

from pathlib import Path
from textwrap import dedent

from imagelint.dockerfile import BuildOptions, predict


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        if path.read_bytes().startswith(b"#!"):
            path.chmod(0o755)


def predicted(folder, text, files=None, **options):
    write_files(folder, {"Dockerfile": dedent(text).lstrip("\n"), **(files or {})})
    return predict(str(Path(folder, "Dockerfile")), BuildOptions(**options))


def gaps(image, kind):
    return [gap.path if kind == "path" else gap.reason for gap in image.gaps if gap.kind == kind]


def remarks(image, kind):
    return [(remark.subject, remark.origin.line) for remark in image.remarks if remark.kind == kind]
