"""The bounds on following a script. Past one of them, the rest counts as not seen."""

# Statements followed, over a script and all that it calls.
MAX_STEPS = 20_000
# Turns of one loop.
MAX_TURNS = 1_000
# Nesting of statements, functions, sourced files and shells.
MAX_DEPTH = 80
# Words that one word expands to.
MAX_WORDS = 10_000
# Characters in one value, in one command's output, or in a file that a script writes.
MAX_TEXT = 1_000_000
# Characters that one script may expand, read and write in all.
MAX_WORK = 20_000_000


class LimitError(Exception):
    """Its text is a clause that says which bound was passed."""


class Unmodelled(Exception):
    """A command was called in a way that its model does not cover."""


def bounded(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise LimitError(f"it makes a text of over {MAX_TEXT:,} characters")
    return text
