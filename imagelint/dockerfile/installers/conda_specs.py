"""conda's match specs, such as `conda-forge::pytorch=2.1=*cuda*`."""

import re
from typing import NamedTuple

from imagelint.dockerfile.installers.wants import parse_want, specifier
from imagelint.unknown import is_known
from imagelint.versions import Version, parse_version


class Spec(NamedTuple):
    name: str
    # In pip's form; empty for any release.
    bounds: str = ""
    build: str = ""
    channel: str = ""

    @property
    def release(self) -> Version:
        """The numbers that it fixes, as (12, 1) for "=12.1"."""
        return parse_version(self.bounds[2:]) if self.bounds.startswith("==") else ()

    def admits(self, version: str) -> bool:
        return specifier(self.bounds).contains(version)


def parse_spec(text: str) -> Spec | None:
    match = re.fullmatch(r"(?:(\S+)::)?([A-Za-z0-9_][\w.-]*)([^\[]*)(?:\[(.*)\])?", text.strip())
    if not match:
        return None
    version, build = [*re.split(r"(?<=[\w*])(?:=|\s+)(?=[\w*])", match[3].strip(), maxsplit=1), ""][:2]
    bracketed = re.search(r"build=['\"]?([^'\",]+)", match[4] or "")
    exact = re.fullmatch(r"=*\s*(\d+(?:\.\d+)*)\.?\*?", version)
    want = parse_want(f"x=={exact[1]}.*" if exact else f"x{version}")
    bounds = want.bounds if want and is_known(want.bounds) else ""
    return Spec(match[2].lower(), bounds, bracketed[1] if bracketed else build, match[1] or "")
