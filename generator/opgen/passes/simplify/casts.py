"""Casts."""

from opgen.core.dtypes import DType, Kind, limits
from opgen.ir.nodes import Cast, Node
from opgen.passes.simplify.dtypes import in_every_call, same_dtype
from opgen.passes.simplify.facts import Facts, narrowest
from opgen.passes.simplify.rules import is_whole, rule


@rule(before="cast(cast(x, f16), f32)", after="cast(x, f16)")
def drop_repeated_cast(node: Node, _: Facts) -> Node | None:
    """What was rounded to one dtype is not changed by rounding to it again, or to a wider one."""
    match node:
        case Cast(value=Cast(rounds=True) as inner) if same_dtype(node.type, inner.type):
            return inner if in_every_call(_holds, node.dtype, inner.dtype) else None
    return None


@rule(before="cast(u, i32) + cast(index(C), u8)", after="u + index(C)")
def drop_cast_that_fits(node: Node, facts: Facts) -> Node | None:
    """An integer that the dtype can hold is not wrapped."""
    if not (isinstance(node, Cast) and is_whole(node) and same_dtype(node.type, node.value.type)):
        return None
    return node.value if facts.range(node.value).within(narrowest(node.dtype)) else None


@rule(before="subtract(cast(x, f64), cast(y, f64))", after="cast(x, f64) - cast(y, f64)")
def drop_idle_widening(node: Node, _: Facts) -> Node | None:
    """An inlined op widens and wraps its result, which often has that dtype already."""
    if not isinstance(node, Cast) or node.rounds or not same_dtype(node.type, node.value.type):
        return None
    return node.value if in_every_call(_never_wraps, node.dtype, node.value.storage) else None


def _holds(outer: DType, inner: DType) -> bool:
    """Whether each value of `inner` is one of `outer`, which is of the same kind."""
    if outer.kind is inner.kind is Kind.INT:
        return limits(outer)[0] <= limits(inner)[0] and limits(inner)[1] <= limits(outer)[1]
    return outer is inner or (outer.kind is inner.kind and outer.itemsize > inner.itemsize)


def _never_wraps(dtype: DType, storage: DType) -> bool:
    return dtype.kind >= Kind.REAL or _holds(dtype, storage)
