"""Picks the nests that one call runs, and the views that each of them then uses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from opgen.runtime.geometry import Geometry
from opgen.runtime.tiling.nest import Counts, Nest, Reads, View, Writes


@dataclass(frozen=True)
class Selected:
    nest: Nest
    """With only the views and the temporaries that the call uses."""
    unused: tuple[View, ...]
    declined: tuple[Nest, ...]
    """The optional nests that do not run, whose work this one does itself."""


def select(
    nests: Sequence[Nest], geometry: Geometry, pays: Callable[[Nest], bool]
) -> list[Selected]:
    """An optional nest runs if it `pays`, and any nest only if something needs what it writes."""
    declined: dict[str, tuple[Nest, ...]] = {}
    waiting: list[Nest] = []
    for nest in nests:
        if nest.serves is None:
            declined[nest.kernel], waiting = tuple(waiting), []
        elif not pays(nest):
            waiting.append(nest)
    absent = {t.name for each in declined.values() for nest in each for t in nest.temporaries}

    read: set[str] = set()
    selected = []
    for nest in reversed(nests):
        written = _written(nest, geometry, read)
        results = written | {name for name in nest.reports if geometry.is_present(name)}
        if results:
            views = tuple(view for view in nest.views if _is_used(view, written, results, absent))
            read.update(view.source for view in views if isinstance(view, Reads))
            temporaries = tuple(each for each in nest.temporaries if each.name in written)
            repeats = geometry.repeated_axes(nest.sums) if nest.sums else ()
            trimmed = replace(nest, views=views, temporaries=temporaries, repeats=repeats)
            unused = tuple(view for view in nest.views if view not in views)
            selected.append(Selected(trimmed, unused, declined.get(nest.kernel, ())))
    return selected[::-1]


def _written(nest: Nest, geometry: Geometry, read: set[str]) -> set[str]:
    """The gradient of an input that is repeated comes from the nest that sums it."""

    def is_needed(name: str) -> bool:
        if name not in geometry.operands:
            return name in read
        summed = bool(geometry.repeated_axes(name))
        return geometry.is_present(name) and summed == (nest.sums is not None)

    targets = {view.source for view in nest.views if isinstance(view, Writes)}
    needed = set(filter(is_needed, targets))
    return targets if needed and nest.scatters else needed


def _is_used(view: View, written: set[str], results: set[str], absent: set[str]) -> bool:
    if isinstance(view, Writes):
        return view.source in written
    spared = bool(view.spared_by) and absent.isdisjoint(view.spared_by)
    idle = bool(view.needed_by) and results.isdisjoint(view.needed_by)
    return not (spared or idle) and (isinstance(view, Counts) or view.source not in absent)
