"""Chooses the chunks of each axis of a call: kept, lined up, joined or split."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import isnan, prod

import dask
from dask.utils import format_bytes, parse_bytes

from opgen.core.errors import ShapeError
from opgen.core.signature import BATCH

LIMIT_SETTING = "opgen.join-limit"
DEFAULT_LIMIT = "1 GiB"

Label = tuple[str, int]
"""An axis of the call: a dimension, and which of its axes, counted from the last."""

Chunks = tuple[float, ...]
"""The sizes of the pieces of one axis: integers, or NaN where Dask does not know them."""


@dataclass(frozen=True)
class Chunked:
    """A tensor of the call. Unless it is a Dask array, each axis is one chunk."""

    name: str
    labels: tuple[Label, ...]
    chunks: tuple[Chunks, ...]
    itemsize: int
    resident: bool = False
    """Whether it is in memory already, and so is known to fit."""

    def under(self, cuts: Mapping[Label, Chunks]) -> tuple[Chunks, ...]:
        """Its chunks once the call is cut. An axis of size 1 is repeated, not cut."""
        return tuple(
            cuts[label] if label in cuts and sum(own) != 1 else (sum(own),)
            for label, own in zip(self.labels, self.chunks, strict=True)
        )

    def block_bytes(self, cuts: Mapping[Label, Chunks]) -> int:
        return self.itemsize * prod(map(_widest, self.under(cuts)))


def choose_cuts(
    inputs: Sequence[Chunked], outputs: Sequence[Chunked], ties: Mapping[str, str], batched: bool
) -> dict[Label, Chunks]:
    """The axes that have several chunks.

    `ties` says why a dimension must be whole, and `batched` whether the op has a `...`.
    """
    found: dict[Label, dict[str, Chunks]] = {}
    for tensor in inputs:
        for label, chunks in zip(tensor.labels, tensor.chunks, strict=True):
            if sum(chunks) != 1:
                found.setdefault(label, {})[tensor.name] = chunks
    split = [label for label, each in found.items() if any(len(c) > 1 for c in each.values())]
    free = [label for label in found if label[0] not in ties]
    tensors = [each for each in (*inputs, *outputs) if not each.resident]
    own = (each.itemsize * prod(map(_widest, each.chunks)) for each in inputs if not each.resident)
    target = max([parse_bytes(dask.config.get("array.chunk-size")), *own])
    limit = parse_bytes(dask.config.get(LIMIT_SETTING, DEFAULT_LIMIT))
    target = min(target, limit)

    def grown(cut: Iterable[Label]) -> list[Chunked]:
        joined = set(split).difference(cut)
        return [each for each in tensors if joined.intersection(each.labels)]

    # Named dimensions are joined, unless the op has nothing else to be cut along, or they are big.
    if batched and BATCH not in ties:
        batch = {label: _common(found[label]) for label in split if label[0] == BATCH}
        known = all(_is_known(c) for k in split if k not in batch for c in found[k].values())
        if known and all(each.block_bytes(batch) <= target for each in grown(batch)):
            return batch

    cuts = {label: _common(found[label]) for label in free}
    for label in (each for each in split if each not in cuts):
        for name, chunks in found[label].items():
            if len(chunks) > 1 and not _is_known(chunks):
                raise ShapeError(
                    f"`{label[0]}` must be in one chunk, because {ties[label[0]]}, but how large "
                    f"that would make `{name}` is unknown: call compute_chunk_sizes() on it first"
                )
    for tensor in grown(cuts):
        _shrink(tensor, cuts, target)
    for tensor in grown(cuts):
        if (size := tensor.block_bytes(cuts)) > limit:
            dim = next(k[0] for k in tensor.labels if k in split and k not in cuts)
            raise ShapeError(
                f"`{dim}` must be in one chunk, because {ties[dim]}, and that needs "
                f"{format_bytes(size)} of `{tensor.name}` in memory at once: work along fewer axes "
                f"at a time or, if the workers have room, raise Dask's setting `{LIMIT_SETTING}`, "
                f"which is {format_bytes(limit)}"
            )
    return {label: chunks for label, chunks in cuts.items() if len(chunks) > 1}


def _common(chunks: Mapping[str, Chunks]) -> Chunks:
    """The coarsest chunks that have each tensor's boundaries."""
    first, *others = each = list(chunks.values())
    if all(map(_is_known, each)):
        if all(other == first for other in others):
            return first
        edges = sorted({0, *(edge for sizes in each for edge in accumulate(sizes))})
        return tuple(b - a for a, b in pairwise(edges)) or (0,)
    if any(len(other) != len(first) for other in others):
        unknown = next(name for name, sizes in chunks.items() if not _is_known(sizes))
        other = next(name for name, sizes in chunks.items() if len(sizes) != len(chunks[unknown]))
        raise ShapeError(
            f"the chunks of `{unknown}` have unknown sizes, so they cannot be lined up with those "
            f"of `{other}`: call compute_chunk_sizes() on it first"
        )
    return next(sizes for sizes in each if not _is_known(sizes))


def _shrink(tensor: Chunked, cuts: dict[Label, Chunks], target: int) -> None:
    """Makes up for a joined axis with smaller chunks of the others, as far as they go."""
    pairs = zip(tensor.labels, tensor.chunks, strict=True)
    labels = [k for k, own in pairs if k in cuts and sum(own) != 1 and _is_known(cuts[k])]
    while labels and tensor.block_bytes(cuts) > target:
        label = max(labels, key=lambda each: max(cuts[each]))
        if (widest := max(cuts[label])) <= 1:
            return
        halves = ((n - n // 2, n // 2) if 2 * n > widest + 1 else (n,) for n in cuts[label])
        cuts[label] = tuple(n for each in halves for n in each)


def _is_known(chunks: Chunks) -> bool:
    return not isnan(sum(chunks))


def _widest(chunks: Chunks) -> int:
    return int(max(chunks)) if _is_known(chunks) else 1
