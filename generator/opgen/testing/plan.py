"""Chooses an op's test calls by looking at their tilings.

A tiling is cheap, but each new key in one costs a compilation. So a few keys are picked that
between them show every trait, and then many shapes are found for each.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from opgen.core.signature import Switch, is_required
from opgen.ir.op import Op
from opgen.runtime.tiling.key import Access, Walk
from opgen.runtime.tiling.record import Launch, Tiling
from opgen.testing.budget import USUAL, Budget
from opgen.testing.cases import Call
from opgen.testing.memory import Layout
from opgen.testing.sampling import Sampler, setting, turned

_PRIMES = (2, 3, 5, 7, 13, 31, 61, 127, 257, 1021)
_LONG = 256
"""Longer than any CPU vector, and than the rows that one warp takes."""
_MOST_ELEMENTS = 600_000
_OVERHEAD = 5_000
"""What a call costs at the least, in elements."""


@dataclass(frozen=True)
class Probe:
    call: Call
    tiling: Tiling

    @cached_property
    def keys(self) -> frozenset[Hashable]:
        wide = self.call.case.wide_indices
        return frozenset((each.kernel, each.key, wide) for each in self.tiling.launches)

    @property
    def cost(self) -> int:
        threads = sum(launch.blocks * launch.threads for launch in self.tiling.launches)
        return self.call.elements + threads + _OVERHEAD


class Planner:
    def __init__(self, op: Op, tile: Callable[[Call], Tiling], budget: Budget) -> None:
        self._op, self._tile, self._budget = op, tile, budget
        self._sampler = Sampler(op)

    def plan(self, *, wide_indices: bool) -> list[Probe]:
        plain = self._probes(self._sampler.plain() for _ in range(self._budget.plain))
        unusual = self._probes(self._sampler.unusual() for _ in range(self._budget.unusual))
        # A few draws may all be too large or refused, as most are for an op with many sizes.
        for _ in range(USUAL.unusual - self._budget.unusual):
            if sum(bool(_launches(probe)) for probe in unusual) >= self._budget.unusual * 3 // 4:
                break
            if (call := self._sampler.unusual()) and call.elements <= _MOST_ELEMENTS:
                unusual += self._probes([call])
        if not plain + unusual:
            raise AssertionError(
                f"no sizes and attributes were found that {self._op.signature.name} accepts; "
                "state an exact size with `dim`, which is solved, and not with `require`"
            )
        small = sorted(plain or unusual, key=lambda probe: probe.cost)[: self._budget.plain // 7]
        edges = self._probes(call for probe in small for call in self._degenerate(probe.call))
        forced = (
            replace(p.call, case=replace(p.call.case, wide_indices=True)) for p in unusual[::5]
        )
        pool = [*plain, *unusual, *edges, *(self._probes(forced) if wide_indices else ())]
        chosen = (self._all_traits if self._budget.alone else self._some_traits)(plain, pool)
        keys = _keys(chosen)
        nearby = [each for probe in chosen for each in self._nearby(probe, keys)]
        free = self._affordable((probe for probe in pool if probe.keys <= keys), 2)
        return list({str(probe.call): probe for probe in (*chosen, *nearby, *free)}.values())

    def _all_traits(self, plain: list[Probe], pool: list[Probe]) -> list[Probe]:
        needs = {id(probe): set(self._needed(probe)) for probe in pool}
        for probe in plain:
            needs[id(probe)] |= set(_main_paths(probe))
        chosen: list[Probe] = []
        _cover(chosen, pool, lambda probe: needs[id(probe)], None)
        _cover(chosen, [probe for probe in pool if probe.call.dense], _details, self._budget.keys)
        _cover(chosen, pool, _details, self._budget.keys)
        _cover(chosen, pool, lambda probe: set(probe.keys), self._budget.keys)
        return chosen

    def _some_traits(self, plain: list[Probe], pool: list[Probe]) -> list[Probe]:
        """The main paths and the switches, and by chance one more dense call and one on views."""
        chosen: list[Probe] = []
        _cover(chosen, plain, lambda probe: set(_main_paths(probe)), None)
        _cover(chosen, plain, lambda probe: {each.parts > 1 for each in _launches(probe)}, None)
        others = [probe for probe in pool[len(plain) :] if _launches(probe)]
        self._sampler.random.shuffle(others)
        most = self._budget.elements
        others.sort(
            key=lambda probe: (not any(map(_ends_in_tail, _launches(probe))), probe.cost > most)
        )
        for dense in (True, False):
            chosen += [probe for probe in others if probe.call.dense is dense][:1]
        arrays = [probe for probe in others if probe.call.dense and not probe.call.case.numbers]
        _cover(chosen, arrays, _accesses, None)
        _cover(chosen, others, lambda probe: set(self._switches(probe.call)), None)
        return chosen

    def _probes(self, calls: Iterable[Call | None]) -> list[Probe]:
        """Large calls are dropped, unless the op has no others."""
        found = list({str(call): call for call in calls if call}.values())
        most = max(_MOST_ELEMENTS, min((call.elements for call in found), default=0))
        return [Probe(call, self._tile(call)) for call in found if call.elements <= most]

    def _degenerate(self, call: Call) -> Iterator[Call | None]:
        ones = call.case
        for knob in self._sampler.knobs(call.case):
            ones = turned(ones, knob, 1)
            yield self._sampler.settle(turned(call.case, knob, 0), repairs=0)
        yield self._sampler.settle(ones, repairs=0)

    def _needed(self, probe: Probe) -> Iterator[Hashable]:
        """The traits that some call must show, if any can, however many keys that takes."""
        call, case = probe.call, probe.call.case
        if call.empty:
            yield from (("empty", dim) for dim, size in call.sizes.items() if size == 0)
            return
        if call.elements == 1:
            yield "one element"
            return
        for launch in probe.tiling.launches:
            form = launch.kernel, launch.key.form
            yield form
            yield (*form, "tail") if _ends_in_tail(launch) else form
            yield "uneven blocks" if launch.blocks > 1 and launch.extra else form
            yield "parts" if launch.parts > 1 else form
        yield from case.dtypes.items()
        yield "wide indices", case.wide_indices
        yield from self._switches(call)
        for each in self._op.signature.inputs:
            if not is_required(each):
                yield "omitted", each.name, each.name in case.omitted
        for name, slot in (*call.inputs.items(), *call.outputs.items()):
            if sum(size > 1 for size in slot.shape) > (slot.layout in _NEED_TWO_AXES):
                yield slot.layout
                yield "strided output", name in call.outputs and slot.layout is Layout.SLICED
        yield "repeated", bool(case.repeated.keys() - case.omitted)

    def _switches(self, call: Call) -> Iterator[Hashable]:
        for each in (each for each in self._op.signature.attributes if isinstance(each, Switch)):
            if (choice := call.case.attributes.get(each.name, each.default)) is not None:
                yield "switch", each.name, choice

    def _nearby(self, probe: Probe, keys: frozenset[Hashable]) -> list[Probe]:
        """Calls that differ in one size, taken from the tiling, and that need no new kernel."""
        marks, knobs = _marks(probe.tiling), self._sampler.knobs(probe.call.case)
        case = shrunk = probe.call.case
        for knob in knobs:
            shrunk = turned(shrunk, knob, min(setting(case, knob), 5))
        tries = [
            turned(base, knob, size)
            for base in (case, shrunk)
            for knob in knobs
            for size in sorted({0, 1, *_PRIMES, *_around(marks, setting(case, knob))})
        ]
        self._sampler.random.shuffle(tries)
        # Dense calls are the usual ones, so they get the most shapes.
        share = 0.25 if probe.call.empty else 2 if probe.call.dense else 1
        kept = tries[: int(6 * share * self._budget.shapes)]
        calls = (self._sampler.settle(each, repairs=3) for each in kept)
        probes = (Probe(c, self._tile(c)) for c in calls if c and c.elements <= _MOST_ELEMENTS)
        return self._affordable((each for each in probes if each.keys <= keys), share)

    def _affordable(self, probes: Iterable[Probe], share: float) -> list[Probe]:
        taken: list[Probe] = []
        left = share * self._budget.elements
        for probe in probes:
            if probe.cost <= left:
                taken.append(probe)
                left -= probe.cost
            if len(taken) >= share * self._budget.shapes:
                break
        return taken


_NEED_TWO_AXES = (Layout.TRANSPOSED, Layout.CROPPED, Layout.BROADCAST)


def _launches(probe: Probe) -> Sequence[Launch]:
    """Those of a call that is large enough to show anything."""
    return probe.tiling.launches if probe.call.elements > 1 and not probe.call.empty else ()


def _ends_in_tail(launch: Launch) -> bool:
    return any(cut.tail for cut in (launch.outer, *launch.inner))


def _main_paths(probe: Probe) -> Iterator[Hashable]:
    """Each loop form that a plain call runs whole, and each of its loops, long and ragged."""
    for launch in (each for each in _launches(probe) if each.key.phase is None):
        form = "plain", launch.kernel, launch.key.form
        cuts = (launch.outer, *launch.inner)
        yield form
        # Where several runs are left after merging, the kernel is not the one that most calls get.
        for cut in cuts if all(len(cut.shape) == 1 < cut.shape[0] for cut in cuts) else ():
            if cut.shape[0] > _LONG and cut.shape[0] % cut.vector:
                yield *form, cut.dims, "tail"


def _accesses(probe: Probe) -> set[Hashable]:
    entries = (entry for launch in _launches(probe) for _, entry in launch.key.entries)
    return {entry.layout for entry in entries if isinstance(entry, Access)}


def _details(probe: Probe) -> set[Hashable]:
    """The ways in which kernels of one form differ, which what is left of the budget goes to."""
    case = probe.call.case
    found: set[Hashable] = {("number", bool(case.numbers))}
    for launch in _launches(probe):
        form = launch.kernel, launch.key.form
        found.add((*form, "parts", launch.parts > 1))
        found.add((*form, "uneven blocks", launch.extra > 0))
        for name, entry in launch.key.entries:
            if isinstance(entry, Walk):
                found |= {(*form, name, part, min(v, 2)) for part, v in vars(entry).items()}
            elif isinstance(entry, Access):
                found |= {(*form, entry.layout), (entry.dtype, entry.layout)}
    return found


def _keys(probes: Iterable[Probe]) -> frozenset[Hashable]:
    return frozenset(key for probe in probes for key in probe.keys)


def _cover(
    chosen: list[Probe],
    pool: Sequence[Probe],
    traits_of: Callable[[Probe], set[Hashable]],
    most_keys: int | None,
) -> None:
    """Adds the probe that shows the most new traits for each new key, until there is none."""
    shown = {trait for probe in chosen for trait in traits_of(probe)}
    left = [(probe, traits_of(probe)) for probe in pool]
    keys = _keys(chosen)

    def merit(option: tuple[Probe, set[Hashable]]) -> tuple[float, int]:
        probe, traits = option
        # Of equals, a call of middling size says the most for its cost.
        return len(traits - shown) / (len(probe.keys - keys) + 0.5), -abs(
            probe.cost - 3 * _OVERHEAD
        )

    def useful(probe: Probe, traits: set[Hashable]) -> bool:
        fits = most_keys is None or probe.keys <= keys or len(keys | probe.keys) <= most_keys
        return fits and not traits <= shown

    while left := [option for option in left if useful(*option)]:
        probe, traits = max(left, key=merit)
        chosen.append(probe)
        shown |= traits
        keys |= probe.keys


def _marks(tiling: Tiling) -> set[int]:
    """The sizes of vectors, tiles and blocks."""
    marks = set()
    for launch in tiling.launches:
        marks |= {launch.per_block, launch.per_block * launch.tile, launch.blocks * launch.tile}
        marks |= {size for cut in (launch.outer, *launch.inner) for size in (cut.vector, cut.tile)}
    return marks - {0, 1}


def _around(marks: set[int], own: int) -> Iterator[int]:
    """Each mark, its double and its multiple nearest to `own`, all with their neighbours.

    A kernel that needs whole groups of elements has its neighbours a group away.
    """
    for mark in marks:
        for centre in (mark, 2 * mark, round(own / mark) * mark):
            yield from (centre + step for step in (-8, -1, 0, 1, 8) if centre + step > 0)
    yield from (own + step for step in (-8, -4, -2, -1, 1, 2, 4, 8) if own + step > 0)
