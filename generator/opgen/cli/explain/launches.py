"""Describes a tiling. Every reason that it gives is read from what the tiler recorded."""

from collections.abc import Iterable, Iterator, Sequence
from math import prod

from opgen.cli.explain import drawing
from opgen.cli.words import count, size_in_bytes
from opgen.runtime.cuda.assembler import Assembly
from opgen.runtime.tiling.device import Cpu, Device
from opgen.runtime.tiling.key import OUTER, PARTS, Access, Buffer, Form, Key, Layout, Panel, Walk
from opgen.runtime.tiling.record import Candidate, Cut, Launch

Row = tuple[str, str]
"""A label, and a line of text."""

_FORMS = {
    Form.POINTWISE: "one loop, with vectors along it",
    Form.ROWS: "vectors lie along the inner loops",
    Form.COLUMNS: "vectors lie along the outer loop, and each lane has its own inner loops",
    Form.BLOCKED: "several rows go at once, and share what they read",
}
_MOST_CANDIDATES = 5


def describe(launch: Launch, device: Device, assembly: Assembly | None) -> Iterator[Row]:
    """A later phase of a kernel has the form and the loops of its first."""
    if launch.key.phase:
        yield from _labelled("blocks", _blocks(launch, device))
    else:
        yield from _first_phase(launch, device)
    if assembly:
        spilled = size_in_bytes(assembly.spill_bytes) if assembly.spill_bytes else "nothing"
        yield "registers", f"{assembly.registers} a thread, {spilled} spilled"


def _first_phase(launch: Launch, device: Device) -> Iterator[Row]:
    key = launch.key
    yield "form", f"{key.form}: {_FORMS[key.form]}" if key.form in _FORMS else key.form
    yield from _labelled("why", _why(launch.weighed))
    yield from _labelled("blocks", _blocks(launch, device))
    yield from _labelled("outer", _loop(launch.outer, key.walk(OUTER), "tile"))
    inner = [n for n, e in key.entries if isinstance(e, Walk) and n not in (OUTER, PARTS)]
    for name, cut in zip(inner, launch.inner, strict=True):
        notes = _notes(key, name)
        yield from _labelled("inner", [*_loop(cut, key.walk(name), "step"), *notes])
    yield from _labelled("memory", _accesses(key))


def _labelled(label: str, lines: Iterable[str]) -> Iterator[Row]:
    return ((label * (at == 0), line) for at, line in enumerate(lines))


def _why(weighed: Sequence[Candidate]) -> Iterator[str]:
    if len(weighed) == 1:
        yield "no other form can run these loops"
        return
    ranked = sorted(weighed, key=lambda each: (not each.chosen, each.cost))
    yield "estimated vector instructions for each element of the outer loop:"
    for each in ranked[:_MOST_CANDIDATES]:
        runs = (_run(dims, size) for dims, size in each.along)
        mark = "  <- chosen" * each.chosen
        yield f"{each.cost:12,.2f}  {each.form} along {' and '.join(runs)}{mark}"
    if others := ranked[_MOST_CANDIDATES:]:
        yield f"{others[0].cost:12,.2f}  or more for {count(len(others), 'other')}"


def _run(dims: frozenset[str], size: int) -> str:
    return f"[{', '.join(sorted(dims))}] of {size:,}" if dims else count(size, "element")


def _blocks(launch: Launch, device: Device) -> Iterator[str]:
    work = count(launch.total // launch.parts, "tile")
    if launch.parts > 1:
        work += f", each in {launch.parts:,} parts of the inner loop,"
    blocks = count(launch.blocks, "block")
    if not isinstance(device, Cpu):
        yield f"{work} dealt to {blocks} of {launch.threads} threads"
    elif launch.key.phase and launch.parts == 1:
        yield f"{work} dealt to {blocks}, to combine the parts"
    elif launch.blocks < min(device.cores, launch.total):
        yield f"{work} dealt to {blocks}: too little work to repay more threads"
    else:
        yield f"{work} dealt to {blocks}"
    yield drawing.blocks(launch.blocks, launch.per_block, launch.extra)


def _loop(cut: Cut, walk: Walk, noun: str) -> Iterator[str]:
    *slower, size = cut.shape
    shape = " x ".join(f"{each:,}" for each in cut.shape)
    team = f" by {walk.threads} threads" * (walk.threads > 1)
    pace = f"{cut.vector:,} at a time{team}"
    if walk.copies > 1:
        pace += f", in {walk.copies * walk.stacked} rows at once"
    yield f"[{', '.join(cut.dims)}] as {shape}, {pace}" if cut.dims else "one step"
    if cut.depth > 1:
        yield _pieces(slower[-1], cut.depth, noun, "row")
    if prod(cut.shape) > 1 and size and cut.tile > 1:
        yield _pieces(size, cut.tile, noun, "element")
        if cut.tail and 1 < cut.vector < cut.tile:
            yield _pieces(cut.tail, cut.vector, "vector", "lane")


def _pieces(size: int, piece: int, noun: str, unit: str) -> str:
    full, tail = divmod(size, piece)
    if not full:
        text = f"1 {noun} with {tail:,} of {count(piece, unit)}"
    else:
        rest = f"a tail of {tail:,}" if tail else "no tail"
        text = f"{count(full, noun)} of {count(piece, unit)}, and {rest}"
    return f"{drawing.pieces(size, piece)}  {text}"


def _notes(key: Key, loop: str) -> Iterator[str]:
    walk = key.walk(loop)
    kept = any(isinstance(entry, Buffer) and entry.loop == loop for _, entry in key.entries)
    if kept and walk.room:
        yield "has room to keep values from one sweep for the next"
    elif kept:
        yield "keeps nothing between sweeps: each loads and computes what it needs"
    if walk.long:
        yield "long, so its sums are compensated"
    if walk.shifted:
        yield "each run starts early, at an aligned address, which moves its tail"
    if walk.overlaps:
        yield "its later sweeps ask for the next row's memory"
    if walk.ahead:
        yield f"asks for memory {count(walk.ahead, 'step')} ahead"


def _accesses(key: Key) -> Iterator[str]:
    """How the lanes of a vector find each view's elements."""
    views: dict[str, list[str]] = {}
    for name, entry in key.entries:
        if not isinstance(entry, Access) or entry.cell is None or entry.loop == PARTS:
            continue
        if entry.layout not in (Layout.ABSENT, Layout.NUMBER):
            views.setdefault(_manner(entry), []).append(name)
    yield from (f"{', '.join(names)}: {how}" for how, names in views.items())


def _manner(access: Access) -> str:
    if access.panel:
        turned = access.panel in (Panel.TURNED, Panel.TURNED_LANES)
        return f"{'transposed' if turned else 'packed'} into a panel for each tile"
    how = "gathered" if access.gathered else str(access.layout)
    how += f", picked from whole registers at a stride of {access.spacing}" * bool(access.spacing)
    return how + ", and stored past the caches" * bool(access.stream)
