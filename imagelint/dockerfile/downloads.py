"""Files that a build fetches or unpacks. Their place can be predicted; their content cannot."""

import posixpath
import re

from imagelint.dockerfile.arguments import operands, option
from imagelint.dockerfile.paths import absolute
from imagelint.dockerfile.stage import Call, Stage
from imagelint.image.nodes import File
from imagelint.image.origin import Origin
from imagelint.unknown import UNKNOWN, is_known

_GIT_CLONE_VALUES = ("-b", "--branch", "--depth", "-o", "--origin", "-c", "--config", "-j", "--jobs", "--filter")


def file_name(url: str) -> str:
    return posixpath.basename(re.split("[?#]", url)[0].rstrip("/"))


def download(stage: Stage, url: str, path: str, origin: Origin) -> None:
    # The address is shown in reports, so it loses its password and its query.
    address = re.sub(r"//[^/]*@", "//", url.partition("?")[0]).replace(UNKNOWN, "*")
    if is_known(path):
        stage.tree.put(path, File(origin, unknown=f"downloaded from {address}"))
    else:
        stage.cannot_see(path, f"a file is downloaded from {address}", origin)


def fetch(stage: Stage, call: Call) -> str | None:
    """curl and wget. Returns the address if the file goes to standard output."""
    urls = [word for word in call.argv[1:] if re.match(r"\w+://", word)]
    urls = urls or [word for word in call.argv[1:] if not is_known(word) or re.match(r"[\w-]+(\.[\w-]+)+/", word)][:1]
    if posixpath.basename(call.argv[0]) == "curl":
        output = option(call.argv, "-o", "--output", grouped="fsSLkv#O")
        keeps_name = any(re.fullmatch(r"-[a-zA-Z#]*O[a-zA-Z#]*|--remote-name(-all)?", word) for word in call.argv)
        output = output or ("" if keeps_name else "-")
        folder = option(call.argv, "--output-dir")
    else:
        output = option(call.argv, "-O", "--output-document", grouped="qcnvNS") or ""
        folder = None if output else option(call.argv, "-P", "--directory-prefix", grouped="qcnvNS")
    if output == "-":
        return urls[0] if urls else None
    for url in urls:
        path = absolute(output or file_name(url), absolute(folder or "", call.cwd))
        if not path.startswith("/dev/") and not stage.tree.directory(path):
            download(stage, url, path, call.origin)
    return None


def clone(stage: Stage, call: Call) -> None:
    """git. Only `git clone` brings anything that matters."""
    if "clone" not in call.argv:
        return
    url, *rest = operands(call.argv[call.argv.index("clone") :], _GIT_CLONE_VALUES) or [UNKNOWN]
    name = file_name(url).removesuffix(".git")
    folder = absolute(rest[0] if rest else name, call.cwd)
    if is_known(folder):
        stage.tree.open_directory(folder, call.origin)
    stage.cannot_see(folder, f"the repository {name.replace(UNKNOWN, '*')} was not fetched", call.origin)


def unpack(stage: Stage, call: Call) -> None:
    """tar and unzip."""
    if posixpath.basename(call.argv[0]) == "unzip":
        folder = option(call.argv, "-d", grouped="qojn")
    elif any(re.fullmatch(r"-[a-zA-Z]*x[a-zA-Z]*|--extract", word) for word in call.argv) or (
        call.argv[1:] and re.fullmatch(r"[a-zA-Z]*x[a-zA-Z]*", call.argv[1])
    ):
        folder = option(call.argv, "-C", "--directory", grouped="xzjJv")
    else:
        return
    place = absolute(folder or "", call.cwd)
    archive = next((word for word in call.argv[1:] if re.search(r"\.(zip|t[gbx]z2?|tar(\.\w+)?)$", word)), "")
    name = posixpath.basename(archive).replace(UNKNOWN, "*")
    stage.cannot_see(place, f"the archive {name} was not opened" if name else "an archive was not opened", call.origin)
