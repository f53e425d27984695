"""What a snapshot leaves out because it could be a secret. Saved snapshots get committed and shared."""

import re
from collections.abc import Mapping

from imagelint.image.origin import Origin
from imagelint.regex import regex
from imagelint.secrets import HIDDEN, secret_values, without_credentials
from imagelint.unknown import UNKNOWN

_GPU_VARIABLE = regex(r"_?(LD|NV|NVIDIA|CUDA|CUDNN|NCCL|TORCH_CUDA|CMAKE_CUDA|CONDA_OVERRIDE)_\w+|CUDAARCHS|PATH")
# Switches, versions, lists of paths, and PyTorch's public indexes.
_HARMLESS_VALUE = regex(
    r"(?i:true|false|yes|no|on|off|auto|all|none|void)?|[0-9]{1,3}|[0-9]{1,4}(\.[0-9]{1,6}){1,4}"
    r"|(\.?/[\w./-]*)?(:(\.?/[\w./-]*)?)*|https://download\.pytorch\.org/[\w./-]*"
)
_CHOICE_VARIABLE = regex(r"CONDA_DEFAULT_ENV|ENV_NAME|JAX_PLATFORMS|JAX_PLATFORM_NAME|UV_TORCH_BACKEND")
_ASSIGNMENT = regex(r"""\b(\w{1,100})=(?:"([^"$`]*)"|'([^']*)'|([^\s"'$`;&|]+))""")


class Privacy:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._secrets = secret_values(env.items())

    def value(self, name: str, value: str) -> str:
        """An ENV value stays only if it is known to be harmless; any other is unknown, though still set."""
        # The stand-in is long enough for the name alone to decide.
        is_secret = secret_values([(name, value if value.startswith("/") else value + "0" * 8)]) and len(value) > 1
        is_wanted = _GPU_VARIABLE.fullmatch(name) or _CHOICE_VARIABLE.fullmatch(name)
        is_kept = not is_secret and (is_wanted or _HARMLESS_VALUE.fullmatch(value)) and self.text(value) == value
        return value if is_kept else UNKNOWN

    def text(self, text: str) -> str:
        """A script or a command, without credentials and without what it assigns to variables named as secrets."""
        assigned = secret_values((match[1], match[match.lastindex or 0]) for match in _ASSIGNMENT.finditer(text))
        return without_credentials(text, self._secrets | assigned)

    def words(self, words: tuple[str, ...]) -> list[str]:
        """The words of a command, where a secret may also follow its flag."""
        return [
            HIDDEN
            if flag.startswith("-") and self.text(f"{flag} {word}") != f"{flag} {self.text(word)}"
            else self.text(word)
            for flag, word in zip(("", *words), words, strict=False)
        ]


def bare_origin(origin: Origin) -> Origin:
    """Its layer or line, and only the keyword of its instruction."""
    keyword = re.match(r"[A-Z]{3,11}\b", origin.instruction)
    return origin._replace(instruction=keyword[0] if keyword else "")
