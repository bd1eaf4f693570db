"""Checks a call on Dask arrays, and hands it to Dask's `blockwise`."""

from collections.abc import Iterable, Mapping, Sequence
from math import isnan, nan
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np

from opgen.core.errors import DTypeError
from opgen.core.signature import BATCH
from opgen.graph.definitions import definition
from opgen.integrations.dask.chunks import Chunked, Chunks, Label, choose_cuts
from opgen.integrations.dask.task import BlockCall, Portable
from opgen.integrations.dask.ties import ties
from opgen.runtime.arrays.intake import Held, adopt, is_dask_array
from opgen.runtime.arrays.numpy import HOST, NUMPY
from opgen.runtime.binding import Call
from opgen.runtime.layout import Layout
from opgen.runtime.op import Operator
from opgen.runtime.request import plain_attributes, settle_lists
from opgen.runtime.tensor_type import TensorType


def call_lazily(
    operator: Operator, tensors: Sequence[Any], attributes: Sequence[Any], out: Any, keepdims: Any
) -> Any:
    """A Dask array for each output. Nothing is computed."""
    signature = operator.signature
    call = operator.inspect(tensors, attributes, keepdims)
    layouts = call.outputs()
    with operator.refusing():
        if out is not None:
            raise DTypeError("a call on Dask arrays is lazy, so it takes no `out`: use da.store")
        attributes = plain_attributes(signature, attributes)
        arrays, constants = _sorted(operator, tensors, attributes)
        inputs = {at: _input(call, signature.inputs[at].name, x) for at, x in arrays.items()}
        outputs = {
            at: _output(call, y.name, layouts[at])
            for at, y in enumerate(signature.outputs)
            if y.like is None or layouts[at].shape != (0,)  # not a gradient that is left out
        }
        tied = _tied_by_shapes(call, outputs.values()) | ties(definition(operator))
        batched = any(BATCH in y.dims for y in signature.outputs)
        cuts = choose_cuts(list(inputs.values()), list(outputs.values()), tied, batched)

    unknown = tuple(_places(label, inputs) for label, sizes in cuts.items() if isnan(sum(sizes)))
    function = BlockCall(Portable(operator), constants, attributes, bool(keepdims), unknown)
    operands = [(_rechunked(arrays[at], x.under(cuts)), x.labels) for at, x in inputs.items()]
    name, dtypes = signature.name, [layout.dtype.numpy for layout in layouts]
    if len(outputs) == len(layouts) == 1:
        return _blockwise(function, name, operands, outputs[0], cuts, dtypes[0])
    # Each task gives a tuple, from which each output takes its own.
    whole = Chunked(name, tuple(cuts), tuple(cuts.values()), 0)
    tuples = _blockwise(function, name, operands, whole, cuts, np.dtype(object)), whole.labels
    results = [da.empty(0, dtype=dtype) for dtype in dtypes]
    for at, y in outputs.items():
        pair = [tuples, (at, None)]
        results[at] = _blockwise(getitem, f"{name}-{y.name}", pair, y, cuts, dtypes[at])
    return tuple(results) if len(results) > 1 else results[0]


def _sorted(
    operator: Operator, tensors: Sequence[Any], attributes: Sequence[object]
) -> tuple[dict[int, Any], dict[int, Any]]:
    """By position: the arrays of Dask and NumPy, and the numbers and Nones."""
    names = [tensor.name for tensor in operator.signature.inputs]
    taken = settle_lists(operator.signature, list(map(adopt, tensors, names)), attributes, HOST)
    arrays, constants = {}, {}
    for at, (name, given, value) in enumerate(zip(names, tensors, taken, strict=True)):
        if is_dask_array(given):
            if type(given._meta) is not np.ndarray:
                kind = type(given._meta).__name__
                raise DTypeError(f"`{name}` must have plain NumPy chunks, but each is a {kind}")
            arrays[at] = given
        elif isinstance(value, Held) and value.library is NUMPY:
            arrays[at] = value.array
        elif isinstance(value, Held | TensorType):
            raise DTypeError(
                f"`{name}` is a {type(given).__name__}, but only NumPy arrays, lists and numbers "
                "mix with Dask arrays"
            )
        else:
            constants[at] = value
    return arrays, constants


def _labels(call: Call, name: str, rank: int) -> tuple[Label, ...]:
    """An axis that `keepdims` leaves belongs to no dimension."""
    labels = {axis: ("", axis) for axis in range(rank)}
    for dim, axes in call.places(name).items():
        labels |= {axis: (dim, back) for back, axis in enumerate(reversed(axes)) if axis >= 0}
    return tuple(labels.values())


def _input(call: Call, name: str, array: Any) -> Chunked:
    resident = isinstance(array, np.ndarray)
    chunks = tuple((size,) for size in array.shape) if resident else array.chunks
    return Chunked(name, _labels(call, name, array.ndim), chunks, array.itemsize, resident)


def _output(call: Call, name: str, layout: Layout) -> Chunked:
    chunks = tuple((size if isinstance(size, int) else nan,) for size in layout.shape)
    return Chunked(name, _labels(call, name, len(chunks)), chunks, layout.dtype.itemsize)


def _tied_by_shapes(call: Call, outputs: Iterable[Chunked]) -> dict[str, str]:
    """The ties that only the call shows."""
    # A named dimension of several axes may be one axis in another tensor.
    several = (dim for dim, sizes in call.sizes.items() if dim != BATCH and len(sizes) > 1)
    tied = dict.fromkeys(several, "it stands for several axes")
    # A gradient has its input's own shape, which may be one that is repeated.
    for y in outputs:
        full = {label for label, own in zip(y.labels, y.chunks, strict=True) if own != (1,)}
        for dim, sizes in call.sizes.items():
            if any(n != 1 and (dim, back) not in full for back, n in enumerate(reversed(sizes))):
                tied.setdefault(dim, f"`{y.name}` is a sum over it")
    return tied


def _places(label: Label, inputs: Mapping[int, Chunked]) -> tuple[tuple[int, int], ...]:
    axes = ((at, x.labels.index(label)) for at, x in inputs.items() if label in x.labels)
    return tuple((at, axis) for at, axis in axes if len(inputs[at].chunks[axis]) > 1)


def _rechunked(array: Any, chunks: tuple[Chunks, ...]) -> Any:
    if array.size == 0:  # Dask leaves some empty arrays in the chunks that they have.
        array = np.empty(array.shape, array.dtype)
    if isinstance(array, np.ndarray):
        return da.from_array(array, chunks)
    # Unknown sizes are never changed, and so are never compared.
    changed = {at: new for at, new in enumerate(chunks) if not isnan(sum(new))}
    return array.rechunk(changed) if any(array.chunks[k] != changed[k] for k in changed) else array


def _blockwise(
    function: Any,
    name: str,
    operands: Sequence[tuple[Any, tuple[Label, ...] | None]],
    result: Chunked,
    cuts: Mapping[Label, Chunks],
    dtype: np.dtype[Any],
) -> Any:
    chunks = dict(zip(result.labels, result.under(cuts), strict=True))
    given = {label for _, labels in operands for label in labels or ()}
    return da.blockwise(
        function,
        result.labels,
        *(part for operand in operands for part in operand),
        token=name,
        align_arrays=False,
        adjust_chunks=chunks,
        new_axes={label: sizes for label, sizes in chunks.items() if label not in given},
        meta=np.empty((0,) * len(chunks), dtype),
    )
