"""Chooses a release of each package, as pip would, among the packages that the tables follow."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from imagelint.dockerfile.installers import wheel_index
from imagelint.dockerfile.installers.offers import Offer, is_open, offers, release_of
from imagelint.dockerfile.installers.order import Order
from imagelint.dockerfile.installers.wants import Want, parse_want
from imagelint.image.nodes import Record
from imagelint.versions import Version

# After this many tries, the requirements are taken to be in conflict and are met one at a time.
MAX_RESOLVER_STEPS = 2000
# A Python that this many releases in a row have left out will get no further one.
SETTLED_AFTER = 4


class Pick(NamedTuple):
    offer: Offer
    floating: bool
    # The names of the picks that it needs.
    requires: tuple[str, ...] = ()


class Site(NamedTuple):
    """What the choice turns on beside the order."""

    installed: Mapping[str, Record]
    glibc: Version
    # Packages may be there that were not seen: any at all, or only such as nobody would then ask for again.
    may_hold_any: bool = False
    may_hold_dependencies: bool = False


class _State(NamedTuple):
    # Name -> each want for it, with the package that has it; "" for the order itself.
    wants: dict[str, tuple[tuple[Want, str], ...]]
    chosen: dict[str, Offer]


def resolve(order: Order, site: Site) -> dict[str, Pick]:
    wants = [want for want in order.wants if not wheel_index.is_plain(want.name)]
    picks = _Resolver(order, site).solve(wants)
    if picks is not None:
        return picks
    alone = [(want, _Resolver(order, site).solve([want]) or {}) for want in wants]
    picks = {name: pick for _, found in alone for name, pick in found.items()}
    picks |= {want.name: found.get(want.name, Pick(Offer(want.name, ""), False)) for want, found in alone}
    # The build would fail, or else the tables lack something: no error may rest on the outcome.
    return {name: pick._replace(floating=True) for name, pick in picks.items()}


class _Resolver:
    def __init__(self, order: Order, site: Site) -> None:
        self.order, self.site = order, site
        self.steps = 0

    def solve(self, wants: list[Want]) -> dict[str, Pick] | None:
        start = _State({}, {})
        self._add(start, wants, "")
        state = self._search(start)
        if state is None:
            return None
        untold = {name for name, offer in state.chosen.items() if not offer.version and wheel_index.releases(name)}
        # No error may rest on a release that could not be told.
        floating = self._floating(state) | {name for name in untold if not state.chosen[name].is_kept}
        return {
            name: Pick(offer, name in floating, self._required(state, offer)) for name, offer in state.chosen.items()
        }

    def _required(self, state: _State, offer: Offer) -> tuple[str, ...]:
        """The picks that this one needs, even where it was not what brought them."""
        names = {want.name for want in offer.requires("", self.order)}
        names.update(name for want, _ in state.wants[offer.name] for name in want.needs)
        names.update(name for name in state.wants if offer.name in self._parents(state, name))
        return tuple(sorted((names & state.chosen.keys()) - {offer.name}))

    def _search(self, state: _State) -> _State | None:
        name = self._next_name(state)
        if name is None:
            return state
        for offer in self._choices(state, name):
            self.steps += 1
            if self.steps > MAX_RESOLVER_STEPS:
                return None
            attempt = _State(dict(state.wants), {**state.chosen, name: offer})
            extras = {"", *(extra for want, _ in state.wants[name] for extra in want.extras)}
            if self._expand(attempt, offer, extras) and (solved := self._search(attempt)):
                return solved
        return None

    def _next_name(self, state: _State) -> str | None:
        """What leaves no choice comes first, and a package before those that it may pin."""
        pending = [name for name in state.wants if name not in state.chosen]
        for name in pending:
            # uv keeps what is asked for and installed, where pip gives it up for the newest of what requires it.
            is_kept = self.order.is_uv and name in self.site.installed and "" in self._parents(state, name)
            if is_kept or any(want.pin for want, _ in state.wants[name]):
                return name
        pinnable = {each for name in pending for each in _required_by_newest(name) if each != name}
        return next((name for name in pending if name not in pinnable), next(iter(pending), None))

    def _choices(self, state: _State, name: str) -> Iterator[Offer]:
        order, wants = self.order, self._wants(state, name)
        is_asked = "" in self._parents(state, name)
        record = self.site.installed.get(name)
        gives_way = order.upgrade_all or name in order.upgrade_names or (order.upgrade_asked and is_asked)
        if record and not gives_way and not any(want.from_source for want in wants):
            # What a vendor or conda built needs none of the wheels that the published release does.
            release = None if record.build or record.manager == "conda" else release_of(name, record.version)
            kept = Offer(name, record.version, release, is_kept=True)
            if all(kept.fits(want) for want in wants):
                yield kept
        may_be_there = self.site.may_hold_any or (self.site.may_hold_dependencies and not is_asked)
        is_loose = all(is_open(want, name) and not want.label for want in wants) and not order.labels()
        if may_be_there and is_loose and not gives_way and not record and wheel_index.releases(name):
            yield Offer(name, "")
        yield from offers(name, wants, order, self.site.glibc)

    def _expand(self, state: _State, offer: Offer, extras: set[str]) -> bool:
        wanted = [want for extra in sorted(extras) for want in offer.requires(extra, self.order)]
        return not self.order.with_dependencies or self._add(state, wanted, offer.name)

    def _add(self, state: _State, wants: list[Want], parent: str) -> bool:
        """False if one of them rules out a release that is already chosen."""
        for want in wants:
            earlier = state.wants.get(want.name, ())
            state.wants[want.name] = (*earlier, (want, parent))
            if offer := state.chosen.get(want.name):
                new_extras = set(want.extras).difference(*(each.extras for each, _ in earlier))
                if not offer.fits(want) or not self._expand(state, offer, new_extras):
                    return False
        return True

    def _wants(self, state: _State, name: str) -> list[Want]:
        return [
            *(want for want, _ in state.wants[name]),
            *(each for each in self.order.constraints if each.name == name),
        ]

    def _parents(self, state: _State, name: str) -> set[str]:
        return {parent for _, parent in state.wants[name]}

    def _floating(self, state: _State) -> set[str]:
        """The picks that a later release could replace. Bounds count only if their package stays as it is."""
        floating = {name for name, offer in state.chosen.items() if self._may_move(offer)}
        while held := {name for name in floating if self._is_held(state, name, floating)}:
            floating -= held
        return floating

    def _may_move(self, offer: Offer) -> bool:
        if offer.is_kept:
            return self.site.installed[offer.name].floating
        latest = wheel_index.releases(offer.name)[:SETTLED_AFTER]
        runs = not latest or any(release.runs_on(self.order.python, self.site.glibc) for release in latest)
        return bool(offer.version) and runs and not offer.is_final

    def _is_held(self, state: _State, name: str, floating: set[str]) -> bool:
        firm = [want for want, parent in state.wants[name] if parent not in floating]
        firm += [each for each in self.order.constraints if each.name == name]
        if not all(is_open(want, name) for want in firm):
            return True
        # torchvision is held back by a pinned torch.
        offer = state.chosen[name]
        pinned = {want.name for want in offer.requires("", self.order) if want.pin}
        firm_pins = any(each in state.chosen and each not in floating for each in pinned)
        best = next(offers(name, self._wants(state, name), self.order, self.site.glibc), offer) if firm_pins else offer
        return not offer.is_kept and best.version != offer.version


def _required_by_newest(name: str) -> list[str]:
    words = [word for release in wheel_index.releases(name)[:1] for word in release.requirements("", "x86_64")]
    words += (wheel_index.any_release(name) or {}).get("requires", "").split()
    return [want.name for word in words if (want := parse_want(word))]
