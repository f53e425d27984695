"""Colour for terminals. It is a few escape codes, so that a lint need not wait for a library to load."""

_CODES = {
    "bold": "1",
    "dim": "2",
    "frame": "1;34",
    "error": "1;31",
    "warning": "1;33",
    "note": "1;36",
    "fails": "1;31",
    "at-risk": "1;33",
    "works": "1;32",
    "unknown": "1;35",
    "no-cuda": "2",
}


def paint(text: str, style: str, colour: bool) -> str:
    """`style` is a severity, a verdict, "bold", "dim" or "frame"."""
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if colour and text else text


def columns(rows: list[list[str]], indent: str = "") -> list[str]:
    """Rows of plain cells, lined up."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        (indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)).rstrip()
        for row in rows
    ]
