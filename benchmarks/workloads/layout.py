"""Creation, layout and indexing. A peer that would give a view is made to copy, as opgen does."""

from typing import Any

from benchmarks.data import Data
from benchmarks.workload import NUMBERS, WIDE_FLOATS, Kind, Span
from benchmarks.workloads.common import along, block, blocks, elements, family, rows, shape

_layout = family("layout", Kind.SINGLE, along(5, 5), dtypes=NUMBERS)
_indexing = family("indexing", Kind.SINGLE, along(), copy_limit=None)
_MATRICES = {"B": Span(1, 16), "R": Span(8, 1 << 14), "C": Span(8, 1 << 14)}
_CREATED = {"backward": False, "result": elements}


def _positions(s: Any) -> Data:
    return Data(shape(s), 0, shape(s)[s.axis], "i64")


def _along(**attributes: Any) -> Any:
    return lambda s: {"x": block(s), **attributes, "axis": s.axis}


WORKLOADS = [
    _layout(
        "full",
        lambda s: {"shape": shape(s), "value": 3, "dtype": s.dtype},
        "full(shape, value, dtype=dtype)",
        onnx="Expand(value, shape)",
        settings=rows,
        **_CREATED,
    ),
    _layout(
        "arange",
        lambda s: {"start": 0, "stop": s.N, "dtype": s.dtype},
        "arange(start, stop, dtype=dtype)",
        onnx="Range(start, stop, 1)",
        settings={"N": Span(16, 1 << 26)},
        dtypes=(*WIDE_FLOATS, "i32", "i64"),
        **_CREATED | {"result": lambda s: s.N},
    ),
    _layout(
        "one_hot",
        lambda s: {"ids": Data((s.R,), 0, s.C, "i64"), "num_classes": s.C},
        "one_hot(ids, C)",
        numpy="y = zeros((R, C), T); y[arange(R), ids] = 1; y",
        jax="one_hot(ids, C, dtype=T)",
        onnx="OneHot(ids, C, [0, 1])",
        settings={"R": Span(4, 1 << 20), "C": Span(10, 1 << 12)},
        dtypes=("i64",),
        **_CREATED,
    ),
    _layout(
        "matrix_transpose",
        blocks("x"),
        "x.mT.copy()",
        torch="x.mT.clone(memory_format=contiguous_format)",
        onnx="Transpose(x, perm=[0, 2, 1])",
        settings=_MATRICES,
        common=True,
    ),
    _layout(
        "flip",
        _along(),
        "flip(x, axis).copy()",
        torch="x.flip(axis)",
        onnx="Slice(x, [-1], [-(2**62)], [axis], [-1])",
    ),
    _layout(
        "roll",
        _along(shift=1),
        "roll(x, shift, axis)",
        onnx="Concat(Slice(x, [-1], [2**62], [axis]), Slice(x, [0], [-1], [axis]), axis=axis)",
    ),
    _layout(
        "pad",
        _along(before=2, after=1),
        "pad(x, [(2, 1) if at == axis % x.ndim else (0, 0) for at in range(x.ndim)])",
        torch="F.pad(x, (0, 0) * (x.ndim - 1 - axis % x.ndim) + (2, 1))",
        onnx="Pad(x, [2, 1], 0, [axis])",
    ),
    _layout(
        "concat",
        lambda s: {"a": block(s), "b": block(s), "axis": s.axis},
        "concat([a, b], axis=axis)",
        torch="cat([a, b], axis)",
        onnx="Concat(a, b, axis=axis)",
        result=lambda s: 2 * elements(s),
    ),
    _layout("tril", blocks("x"), "tril(x)", onnx="Trilu(x, upper=0)", settings=_MATRICES),
    _layout("triu", blocks("x"), "triu(x)", onnx="Trilu(x)", settings=_MATRICES),
    _indexing(
        "take_along_axis",
        lambda s: {"x": block(s), "indices": _positions(s), "axis": s.axis},
        "take_along_axis(x, indices, axis)",
        torch="x.gather(axis, indices)",
        onnx="GatherElements(x, indices, axis=axis)",
        dtypes=NUMBERS,
    ),
    _indexing(
        "scatter_add",
        lambda s: {"x": block(s), "axis": s.axis, "index": _positions(s), "src": block(s)},
        None,
        numpy="y = x.copy(); where = list(indices(x.shape, sparse=True)); where[axis] = index; "
        "add.at(y.reshape(-1), ravel_multi_index(where, x.shape).ravel(), src.ravel()); y",
        torch="x.scatter_add(axis, index, src)",
        jax="where = list(indices(x.shape, sparse=True)); where[axis] = index; "
        "x.at[tuple(where)].add(src)",
        onnx="ScatterElements(x, index, src, axis=axis, reduction='add')",
        dtypes=(*WIDE_FLOATS, "i64"),
    ),
    _indexing(
        "bincount",
        lambda s: {"ids": Data((s.N,), 0, s.bins), "length": s.bins},
        "bincount(ids, minlength=bins)",
        jax="bincount(ids, length=bins)",
        settings={"N": Span(64, 1 << 25), "bins": Span(8, 1 << 14)},
        dtypes=("i64", "i32"),
        backward=False,
    ),
    _indexing(
        "embedding",
        lambda s: {"table": Data((s.V, s.C)), "ids": Data((s.R,), 0, s.V, "i64")},
        "table.take(ids, 0)",
        torch="F.embedding(ids, table)",
        onnx="Gather(table, ids)",
        settings={"V": Span(16, 1 << 18), "R": Span(4, 1 << 18), "C": Span(16, 1 << 13)},
        result=lambda s: s.R * s.C,
        common=True,
    ),
]
