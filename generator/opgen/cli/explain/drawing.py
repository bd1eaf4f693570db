"""Draws how work is dealt to blocks, and how a run is cut into pieces and a tail."""

from math import ceil

_CELL = 8
_MOST_CELLS = 6


def blocks(count: int, each: int, extra: int) -> str:
    """`| 9 | 9 | 8 |`: the first `extra` blocks have one more than `each`."""
    cells = _cells(count, {extra - 1, extra} if 0 < extra < count else set())
    return _row([None if at is None else f"{each + (at < extra):,}".center(_CELL) for at in cells])


def pieces(size: int, piece: int) -> str:
    """`|########|###.....|`: the dots are the part of the last piece that is masked or skipped."""
    full, tail = divmod(size, piece)
    used = min(ceil(_CELL * tail / piece), _CELL - 1)
    texts = {full: ("#" * used).ljust(_CELL, ".")}
    cells = _cells(full + bool(tail), set())
    return _row([None if at is None else texts.get(at, "#" * _CELL) for at in cells])


def _cells(count: int, notable: set[int]) -> list[int | None]:
    """The numbers of the cells to draw, with None for each stretch that is left out."""
    if count <= _MOST_CELLS:
        return list(range(count))
    shown = sorted({0, *(notable or {1, 2, count - 2}), count - 1})
    return [each for at in shown for each in [*[None] * (at > 0 and at - 1 not in shown), at]]


def _row(cells: list[str | None]) -> str:
    return "|" + "".join(f"{' ~ ' if cell is None else cell}|" for cell in cells)
