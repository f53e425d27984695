"""Predicts an image from a few Dockerfile lines, and reads what was installed."""

import tempfile
from pathlib import Path

from imagelint.dockerfile import predict
from imagelint.dockerfile.options import BuildOptions


def built(base, *steps, files=None, platform="linux/amd64"):
    """Each step is a RUN command, or an instruction if it starts in capitals. `files` are copied to /app."""
    lines = [f"FROM {base}", *(["WORKDIR /app", "COPY . ."] if files else [])]
    lines += [step if step.split()[0] in ("ENV", "USER", "COPY", "FROM", "SHELL") else f"RUN {step}" for step in steps]
    with tempfile.TemporaryDirectory() as context:
        for name, text in (files or {}).items():
            Path(context, name).write_text(text, encoding="utf-8")
        return predict(f"{context}/Dockerfile", BuildOptions(context, platform=platform), "\n".join(lines))


def versions(image):
    """Name -> version, with a trailing ~ where it floats."""
    return {each.record.name: each.record.version + "~" * each.record.floating for each in image.packages}


def package(image, name):
    (found,) = [each for each in image.packages if each.record.name == name]
    return found


def gap_kinds(image):
    return {gap.kind for gap in image.gaps} - {"path"}


def cached(image, soname):
    """The real path that ld.so.cache gives for a soname."""
    entries = image.tree.file("/etc/ld.so.cache").cache
    return next((image.tree.real_path(each.path) for each in entries if each.soname == soname), None)
