"""What a check yields for one host. `judge` merges these over the target's hosts into findings."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from imagelint.container.setup import Setup
from imagelint.image.origin import NOWHERE, Origin
from imagelint.results import Doubt


class Remedy(NamedTuple):
    text: str
    # The same change made in the model, so that it can be tried. None for one that only puts in what is missing.
    setup: Setup | None = None


class Fault(NamedTuple):
    message: str
    subject: str
    # "breaks" on this host; else the severity that it has where the host works all the same.
    effect: Literal["breaks", "warning", "note"]
    origin: Origin = NOWHERE
    path: str | None = None
    evidence: tuple[str, ...] = ()
    symptom: str | None = None
    # The best first. The first that works in the model becomes the fix.
    remedies: tuple[Remedy, ...] = ()
    # Why it may not break after all. Such a fault puts the host at risk, and is never an error.
    unless: str | None = None
    # The faults that its remedy removes are its symptoms, even if it is itself uncertain.
    explains: bool = False
    # Nothing else can be judged on this host.
    ends_search: bool = False

    @property
    def is_certain(self) -> bool:
        return self.effect == "breaks" and self.unless is None


Faults = Iterator[Fault | Doubt]
