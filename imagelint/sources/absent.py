"""The error that lets the next source be tried."""

from imagelint.errors import InputError


class Absent(InputError):
    """A source cannot be reached, or does not hold the image."""

    def __init__(self, what_happened: str, advice: str = "") -> None:
        super().__init__(f"{what_happened}; {advice}" if advice else what_happened)
        self.what_happened = what_happened
        self.advice = advice
