"""Judges what a call left behind, and says what is wrong with it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from opgen.core.arithmetic import Array
from opgen.runtime.tiling.record import Cut, Tiling
from opgen.testing.memory import POISON, Guarded
from opgen.testing.oracle import Expected

_SHOWN = 5


def wrong_values(name: str, got: Array, sources: Sequence[Expected]) -> Iterator[str]:
    """The interpreter comes first, which tells a wrong kernel from a wrong spec."""
    first = sources[0]
    if got.shape != first.value.shape or got.dtype != first.dtype.numpy:
        yield f"{name} is {got.dtype}{got.shape}, not {first.dtype}{first.value.shape}"
        return
    unwritten = _poisoned(got)
    for expected in sources:
        # Poison shows even where the bound allows any value, unless it is a likely value itself.
        wrong = expected.wrong(got) | (unwritten & np.isinf(expected.bound) & (got.itemsize > 1))
        if wrong.any():
            agrees = "" if expected is first else f"agrees with {first.source} but "
            yield f"{name} {agrees}differs from {expected.source} at {wrong.sum()} of {got.size}:"
            for place in map(tuple, np.argwhere(wrong)[:_SHOWN].tolist()):
                value = "never written" if unwritten[place] else repr(got[place].item())
                yield (
                    f"  {name}{list(place)} is {value}, "
                    f"not {expected.value[place].item()!r} +- {expected.bound[place]:.2g}"
                )
            return


def stray_writes(outputs: Mapping[str, Guarded]) -> Iterator[str]:
    for name, guarded in outputs.items():
        if (offsets := guarded.trespass()).size:
            yield (
                f"{offsets.size} bytes outside {name} were written, "
                f"the first at {offsets[0]:+} bytes from its first element"
            )


def changed_inputs(inputs: Mapping[str, Guarded], before: Mapping[str, Array]) -> Iterator[str]:
    for name, guarded in inputs.items():
        if not np.array_equal(guarded.memory, before[name]):
            yield f"the input {name} was written to"


def describe(tiling: Tiling) -> Iterator[str]:
    for each in tiling.launches:
        yield (
            f"{each.kernel}: {each.key.form}, {each.blocks} blocks of {each.threads} threads, "
            f"{each.total} units ({each.per_block} a block, {each.extra} extra), {each.parts} parts"
        )
        yield from map(_describe_cut, (each.outer, *each.inner))


def _describe_cut(cut: Cut) -> str:
    return (
        f"  over {', '.join(cut.dims) or 'nothing'}: shape {cut.shape}, vector {cut.vector}, "
        f"{cut.tiles} tiles of {cut.tile}, tail {cut.tail}, strides {dict(cut.strides)}"
    )


def _poisoned(array: Array) -> Array:
    raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return np.asarray((raw.reshape(*array.shape, array.itemsize) == POISON).all(-1))
