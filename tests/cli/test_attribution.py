import re
import shutil
import subprocess
from pathlib import Path

import pytest

from imagelint.project.attribution import attribute
from imagelint.sources import ReadOptions, read_image
from tests.support.cli import write
from tests.support.rigs import program

BASE = """\
FROM scratch
COPY root /
ENV LD_LIBRARY_PATH=/base
RUN echo > /of-base
CMD ["base"]
"""
DOCKERFILE = """\
ARG BASE=localhost/attribution-base
FROM $BASE AS unused
RUN echo > /unused
FROM $BASE AS first
ARG DIR=/opt
RUN echo > /one && \\
    echo "$DIR" > /two
ENV LD_LIBRARY_PATH=$DIR/lib:$LD_LIBRARY_PATH \\
    OTHER="a b"
FROM first
WORKDIR /app
RUN true
COPY Dockerfile ./
ENV LD_LIBRARY_PATH /last:${LD_LIBRARY_PATH}
ENTRYPOINT ["/bin/sh", "-c", "true"]
"""


@pytest.mark.real
def test_what_a_real_build_left_is_put_down_to_its_lines(buildah):
    write({"base/Dockerfile": BASE, "app/Dockerfile": DOCKERFILE})
    busybox = program("busybox")
    # A static busybox makes ldd fail, and needs no library.
    libraries = re.findall(r"/\S+", subprocess.run(["ldd", busybox], capture_output=True, text=True).stdout)
    for inside, outside in {"/bin/sh": busybox, **{each: each for each in libraries}}.items():
        Path(f"base/root{inside}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(outside, f"base/root{inside}")
    buildah.build("base", "localhost/attribution-base", "--layers")
    buildah.build("app", "localhost/attribution", "--layers")
    built = read_image(str(buildah.save("localhost/attribution", Path("app.tar").absolute())), ReadOptions())
    image = attribute(built, "Dockerfile", DOCKERFILE, None)
    files = {path: image.tree.file(path).origin for path in ("/of-base", "/two", "/app/Dockerfile")}
    assert [(each.line, each.inherited) for each in files.values()] == [(4, True), (6, False), (13, False)]
    assert [each.origin.line for each in image.config.assignments if each.name == "LD_LIBRARY_PATH"] == [4, 8, 14]
    assert image.config.entrypoint_origin.line == 15
