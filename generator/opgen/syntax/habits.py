"""The names that NumPy, torch and Python have, and what a spec has for each."""

from collections.abc import Sequence

from opgen.core.dtypes import DType
from opgen.core.signature import BATCH

MODULES = (
    "np",
    "numpy",
    "torch",
    "F",
    "nn",
    "math",
    "scipy",
    "jax",
    "jnp",
    "tf",
    "tl",
    "cp",
    "ops",
)

DTYPES = {
    **{dtype.value: dtype.name for dtype in DType if dtype is not DType.bool},
    "half": "f16",
    "single": "f32",
    "double": "f64",
    "short": "i16",
    "long": "i64",
    "fp16": "f16",
    "fp32": "f32",
    "fp64": "f64",
    "cfloat": "c64",
    "cdouble": "c128",
    "bool_": "bool",
    "boolean": "bool",
    "byte": "u8",
}

CONVERSIONS = {**DTYPES, "float": "f32", "int": "i64", **{each.name: each.name for each in DType}}
"""The functions and methods that are casts."""

RENAMED = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "absolute": "abs",
    "fabs": "abs",
    "ln": "log",
    "rint": "round",
    "fix": "trunc",
    "amax": "max",
    "amin": "min",
    "conjugate": "conj",
    "sgn": "sign",
    "select": "where",
    "arange": "index",
    "range": "index",
    "stop_gradient": "detach",
    "astype": "cast",
    "to": "cast",
    "clamp": "clip",
    "expit": "sigmoid",
    "swish": "silu",
    "power": "pow",
}
"""Functions that differ only in name."""

CONSTANTS = {"True": "true", "False": "false", "Inf": "inf", "infinity": "inf"}

NO_LOOPS = (
    "a statement applies to every element; to combine elements, write sum(e, N) or cumsum(e, N)"
)
NO_SEPARATOR = "statements need nothing between them"
BY_NAME = "operands line up by the names of their dimensions, in any order, and repeat as needed"
PRODUCT = "multiply, and sum over the shared dimensions: sum(a * b, K)"
SIZES = "the name of a dimension is its size: N"
NO_NONE = "an optional parameter has a value as its default, as in `bias: T[N] = 0`"

TYPES = {
    **dict.fromkeys(
        ("Tensor", "tensor", "ndarray", "NDArray", "Array", "array"),
        "a tensor has a dtype and named dimensions: f32[M, N], or T[...] with <T: float>",
    ),
    **dict.fromkeys(("str", "string"), 'list the choices: mode: "sum" | "mean"'),
    **dict.fromkeys(("tuple", "Tuple", "list", "List"), "a tuple has a fixed length: int[2]"),
}

_ADVICE = {
    f"{BY_NAME}, so leave it out": "T mT t transpose permute swapaxes moveaxis unsqueeze squeeze"
    " expand expand_as expand_dims broadcast_to contiguous newaxis copy clone",
    "to split or join dimensions, read at a computed position: x[N = index(A) * B + index(B)]": (
        "reshape view flatten ravel unflatten"
    ),
    PRODUCT: "dot vdot inner mm bmm mv einsum tensordot",
    "values with different dimensions multiply to their outer product: a * b": "outer",
    SIZES: "shape size len numel ndim",
    "a number is repeated along any dimension, so write the number alone": (
        "zeros ones zeros_like ones_like full_like"
    ),
    "choose with where(condition, a, b)": "masked_fill",
    "read at the positions, naming their dimension: x[N = ids]": "gather take index_select",
    "choose by position: where(index(P) < A, a[A = index(P)], b[B = index(P) - A])": (
        "cat concatenate stack"
    ),
    "a value is a tensor already, on the device of the call, so leave it out": (
        "array asarray tensor as_tensor item numpy cpu cuda"
    ),
    "a reduction gives one value: max(x, N) the extreme, and argmax(x, N) its place": (
        "values indices"
    ),
    "compare positions: index(M) == index(N)": "eye",
    "there is no sorting; max, min, argmax and argmin find extremes": "sort argsort topk median",
    "no size can depend on the data; keep the shape, and choose with `where`": "nonzero unique",
}
ADVICE = {name: hint for hint, names in _ADVICE.items() for name in names.split()}
"""For the functions and attributes that have no counterpart."""


def dimension_at(axis: int, dims: Sequence[str]) -> str | None:
    """The dimension of a shape that an axis's number means in every call."""
    passed = dims[: axis + 1] if axis >= 0 else dims[axis:]
    return dims[axis] if -len(dims) <= axis < len(dims) and BATCH not in passed else None
