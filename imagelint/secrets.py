"""Takes secrets out of instructions and messages: ENV, history and launch specs often hold some."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from imagelint.tables import is_rulebook_word

HIDDEN = "***"
# A shorter value, such as USE_AUTH=true, is no secret, and hiding it everywhere would garble a report.
MIN_SECRET_LENGTH = 6

# The patterns are left as strings, so that a run compiles only those that it needs.
_SECRET_NAME = r"(?i)secret|token(?!iz)|passw|passphrase|credential|(?:^|[_-])(?:(?:api)?key|pass|pat|auth)(?:$|[_-])"
_NAME = r"[A-Za-z_][\w.-]*"
_QUOTED = r""""(?:[^"\\]|\\.)*"?|'[^']*'?"""
_WORD = rf"""(?:{_QUOTED}|\$\([^()]*\)|\$\{{[^{{}}]*\}}|\\[^\n]|[^\s"'\\])+"""
_ARGUMENT = rf"(?:{_QUOTED}|[^\s\],]+)"
_VERSION_PART = r"v?[0-9]{1,4}(?:(?:a|b|rc)[0-9]{0,2})?"
_TOKEN_PREFIXES = ("hf_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "nvapi-", "sk-", "pypi-", "AKIA")
_SHELL = r"\s(?:/\S*/)?(?:sh|bash|ash|dash|zsh|conda|micromamba|powershell|cmd)\s"
# Forms that give a secret away whatever holds them, each after the marks that make it worth looking for.
# The first group is kept.
_CREDENTIALS = (
    (("://",), r"(://)[^/\s\"']+(?=@(?!sha\d+:))"),
    (("://",), r"(://[^\s?\"']{1,2000}\?)[^\s\"']+"),
    (("@",), r"((?<![^\s'\"])[\w.-]{1,100}:)[^\s/@]{1,200}(?=@[\w.-]{1,200}(?::\d+)?/)"),
    (("/t/",), r"(://[^/\s]{1,300}/t/)[^/\s]+"),
    (
        ("authorization:", "token:", "api-key:"),
        r"(?i)((?:authorization|-token|api-key): *(?:(?:bearer|basic|token) +)?+)[^\s\"']{6,}",
    ),
    (
        ("token", "passw", "secret", "key"),
        rf"""(--[\w-]{{0,30}}(?:token|password|passwd|secret|key)(?:=|"?,? +))(?!-){_ARGUMENT}""",
    ),
    (("-u ", "--user "), r"((?<!\S)(?:-u|--user) +[\"']?[A-Za-z][^\s:]{0,100}:)[^\s\"']+"),
    ((" -p ",), r"(\blogin\b[^\n&;|]{0,200} -p +)\S+"),
    (tuple(map(str.lower, _TOKEN_PREFIXES)), rf"\b({'|'.join(_TOKEN_PREFIXES)})(?=[\w-]{{0,200}}[A-Z])[\w-]{{16,}}"),
)


class Secret(NamedTuple):
    value: str
    shown_as: str = HIDDEN


Secrets = frozenset[Secret]


def secret_values(variables: Iterable[tuple[str, str]]) -> Secrets:
    """The values of the variables whose names say that they are secret. A path only says where a secret lies."""
    return frozenset(
        Secret(value)
        for name, value in variables
        if len(value) >= MIN_SECRET_LENGTH and not value.startswith("/") and re.search(_SECRET_NAME, name)
    )


def token_like(values: Iterable[str]) -> Secrets:
    """Long runs of letters and digits. Versions, names and paths, which a report has to show, are not."""
    return frozenset(
        Secret(each)
        for each in values
        if re.search(r"(?i)(?<![a-z\d])(?=[a-z]*\d)[a-z\d]{16}", each) and "@sha256:" not in each
    )


def given_arguments(arguments: Mapping[str, str]) -> Secrets:
    """The values given to a build, to be shown by name. Those such as 12.4.1-runtime are what a report is about."""
    return frozenset(Secret(value, f"${{{name}}}") for name, value in arguments.items() if not _is_common(value))


def _is_common(value: str) -> bool:
    """Whether it is made of small numbers and the rule book's own words: to hide those would garble a report."""
    words = (word for word in re.findall(r"[^\W_]+", value.lower()) if not re.fullmatch(_VERSION_PART, word))
    return all(map(is_rulebook_word, words))


def without_credentials(text: str, secrets: Collection[Secret] = ()) -> str:
    """`text` without `secrets`, and without what is evidently a password or a token, as in a URL."""
    # Sorted, so that a value with two names always gets the same one.
    if masks := dict(sorted(each for each in secrets if each.value in text)):
        text = re.sub("|".join(map(_pattern_of, sorted(masks, key=len, reverse=True))), lambda at: masks[at[0]], text)
    lowered = text.lower()
    for marks, pattern in _CREDENTIALS:
        if any(mark in lowered for mark in marks):
            text = re.sub(pattern, rf"\g<1>{HIDDEN}", text)
    return text


def holds_secret(line: str) -> bool:
    """Whether a line of a Dockerfile evidently does."""
    settings = re.findall(rf"({_NAME})=(?!\$)({_WORD})", line) + re.findall(rf"(?i)\bENV\s+({_NAME})\s+(\S+)", line)
    return without_credentials(line, secret_values(settings)) != line


def _pattern_of(value: str) -> str:
    """A short value is looked for only as a word of its own."""
    return re.escape(value) if len(value) >= MIN_SECRET_LENGTH else rf"(?<![^\W_]){re.escape(value)}(?![^\W_])"


def without_values(instruction: str, shown: Collection[str] = ()) -> str:
    """A Dockerfile instruction, a history entry or a spec's line, with the values of only the variables `shown`."""
    instruction = _without_build_arguments(instruction)
    setting = re.match(r"(?i)\s*(?:/bin/sh -c #\(nop\)\s+)?(?:ONBUILD\s+)?(ENV|ARG)\s+", instruction)
    if not setting:
        instruction = _in_commands(instruction, shown) if "=" in instruction else instruction
        has_mapping = any(mark in instruction for mark in (": ", '":', "':", "value"))
        return _in_mappings(instruction, shown) if has_mapping else instruction
    kept = shown if setting[1].upper() == "ENV" else ()
    return setting[0] + _in_settings(instruction[setting.end() :], kept)


def _without_build_arguments(instruction: str) -> str:
    """History has `RUN |2 A=1 B=x y /bin/sh -c cmd`. The values are not quoted, so they run up to the shell."""
    count = re.match(r"(RUN )?\|(\d{1,4}) ", instruction)
    if not count:
        return instruction
    rest = instruction[count.end() - 1 :]
    names = list(re.finditer(rf"\s{_NAME}=", rest))[: int(count[2])]
    shell = re.compile(_SHELL).search(rest, names[-1].end() if names else 0)
    return "RUN" + (rest[shell.start() :] if shell else f" {HIDDEN}")


def _in_settings(text: str, shown: Collection[str]) -> str:
    """The words of an ENV or ARG. History leaves values unquoted, so a word with no `=` belongs to the one before."""
    legacy = re.match(rf"({_NAME})\s+(?=\S)", text)
    if legacy:
        return text if legacy[1] in shown else f"{legacy[1]} {HIDDEN}" + "\n" * text.count("\n")
    hiding = False

    def replace(match: re.Match[str]) -> str:
        nonlocal hiding
        blanks, word = match.groups()
        name, equals, _ = word.partition("=")
        breaks = "\n" * word.count("\n")
        # NVIDIA_REQUIRE_CUDA's own value is made of such words.
        if equals and re.fullmatch(_NAME, name.strip("\"'")) and name not in ("brand", "driver", "cuda", "arch"):
            hiding = name.strip("\"'") not in shown
            return f"{blanks}{name}={HIDDEN}{breaks}" if hiding else match[0]
        return breaks if hiding else match[0]

    return re.sub(rf"([ \t]*+)({_WORD})", replace, text)


def _in_commands(text: str, shown: Collection[str]) -> str:
    """NAME=value, bare or quoted whole. A lower-case name is mostly a package's (cuda-version=12.4), and stays."""

    def replace(match: re.Match[str]) -> str:
        name = match["name"]
        is_variable = name.isupper() or match["export"] or re.search(_SECRET_NAME, name)
        if name in shown or not is_variable:
            return match[0]
        return f"{match['export'] or ''}{match['quote'] or ''}{name}={HIDDEN}" + "\n" * match[0].count("\n")

    start = r"""(?<![\w.$/-])(?P<export>export +)?(?P<quote>["'])?(?P<name>[A-Za-z_]\w*)=(?!=[0-9$])"""
    bare = rf"""(?:(?<==)(?:{_QUOTED})|\$\([^()]*\)|\\[^\n]|[^\s"'\\;&|])+"""
    return re.sub(rf"{start}(?(quote)(?:(?!(?P=quote))[^\n])+|{bare})", replace, text)


def _in_mappings(text: str, shown: Collection[str]) -> str:
    """`NAME: value` and `name: NAME, value: value`, as YAML, JSON and Python write an environment."""
    value = rf"(?:{_QUOTED}|[^,}}\]\n]+)"
    for pattern in (
        rf"""(\b([A-Z_][A-Z0-9_]+)["']?:(?:(?<=["']:) *| +)){value}""",
        rf"""(\bname["']? *[:=] *["']?({_NAME})["']?[,\s]+["']?value["']? *[:=] *){value}""",
    ):
        text = re.sub(pattern, lambda match: match[0] if match[2] in shown else match[1] + HIDDEN, text)
    return text
