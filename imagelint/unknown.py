"""Unknown is a value: a mark that stands, inside a string, for text that could not be seen.

`/opt/lib:$LD_LIBRARY_PATH` on an unseen base is "/opt/lib:" + UNKNOWN, so its known part still counts.
"""

# No path, argument or environment value can hold a NUL.
UNKNOWN = "\0"


def is_known(text: str) -> bool:
    return UNKNOWN not in text


def shown(text: str) -> str:
    return text.replace(UNKNOWN, "<unknown>")
