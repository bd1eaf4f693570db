"""Float arithmetic."""

from collections.abc import Callable
from functools import partial

import numpy as np

from opgen.testing.emulator import rounding
from opgen.testing.emulator.decoder import FLOATS, PAIRS, Decoder, Handler
from opgen.testing.emulator.machine import Step
from opgen.testing.emulator.values import TYPES, Array, bits, pack, unpack


def flush(values: Array) -> Array:
    """Subnormal values become zeros of their sign."""
    is_subnormal = bits(values) & bits(np.array([np.inf], values.dtype)) == 0
    return np.where(is_subnormal, np.copysign(np.zeros(1, values.dtype), values), values)


def saturate(values: Array) -> Array:
    """Clamps to [0, 1]; NaN becomes 0."""
    zero, one = np.array([[0], [1]], values.dtype)
    return np.where(values > zero, np.minimum(values, one), zero)


def canonical(values: Array) -> Array:
    """Below f64 a GPU makes only one NaN, with every bit set but the sign. Bit tricks see it."""
    if values.itemsize == 8:
        return values
    is_nan = np.isnan(values)
    if not np.count_nonzero(is_nan):
        return values
    return np.where(is_nan, 2 ** (8 * values.itemsize - 1) - 1, bits(values)).view(values.dtype)


def _apply(
    decoder: Decoder, function: Callable[..., Array], arity: int, *, keeps_nan: bool = False
) -> Step:
    """Adds what all float instructions share: `.ftz`, `.sat`, the NaN, and packed pairs."""
    type_ = decoder.require((*FLOATS, *PAIRS))
    flushes = decoder.flag("ftz")
    saturates = decoder.opcode in ("add", "sub", "mul", "fma", "mad") and decoder.flag("sat")

    def scalar(*operands: Array) -> Array:
        result = flush(function(*map(flush, operands))) if flushes else function(*operands)
        if saturates:
            return saturate(result)
        return result if keeps_nan else canonical(result)

    def paired(*operands: Array) -> Array:
        dtype = TYPES[type_.removesuffix("x2")]
        halves = zip(*(unpack(operand, 2) for operand in operands), strict=True)
        return pack(*(scalar(*(each.view(dtype) for each in half)) for half in halves))

    return decoder.apply(paired if type_ in PAIRS else scalar, type_, [type_] * arity)


def _rounded(function: Callable[..., Array], arity: int, *, has_default: bool = False) -> Handler:
    def decode(decoder: Decoder) -> Step:
        modes = rounding.MODES
        mode = decoder.take(*modes) or "rn" if has_default else decoder.require(modes)
        return _apply(decoder, partial(function, mode=mode), arity)

    return decode


def _rounded_or_approximate(function: Callable[..., Array]) -> Handler:
    def decode(decoder: Decoder) -> Step:
        mode = "rn" if decoder.flag("approx") else decoder.require(rounding.MODES)
        return _apply(decoder, partial(function, mode=mode), 1)

    return decode


def _approximate(function: Callable[[Array], Array]) -> Handler:
    def decode(decoder: Decoder) -> Step:
        decoder.require(("approx",))
        return _apply(decoder, lambda a: function(a.astype(np.float64)).astype(a.dtype), 1)

    return decode


def _divide(decoder: Decoder) -> Step:
    mode = decoder.require(("approx", "full", *rounding.MODES))
    if mode == "approx":
        # It multiplies by a reciprocal that is flushed to zero.
        return _apply(decoder, lambda a, b: np.where(np.abs(b) > 2.0**126, a * (0 / b), a / b), 2)
    return _apply(decoder, partial(rounding.divide, mode="rn" if mode == "full" else mode), 2)


def _extreme(decoder: Decoder) -> Step:
    is_max = decoder.opcode == "max"
    choices = (np.maximum, np.fmax) if is_max else (np.minimum, np.fmin)
    choose = choices[0] if decoder.flag("NaN") else choices[1]
    # Equal operands differ at most in the sign of a zero, and -0 is the smaller.
    tie = np.bitwise_and if is_max else np.bitwise_or
    return _apply(
        decoder, lambda a, b: np.where(a == b, tie(bits(a), bits(b)).view(a.dtype), choose(a, b)), 2
    )


def _test(decoder: Decoder) -> Step:
    type_ = decoder.require(("f32", "f64"))
    tests: dict[str, Callable[[Array], Array]] = {
        "finite": np.isfinite,
        "infinite": np.isinf,
        "number": lambda a: ~np.isnan(a),
        "notanumber": np.isnan,
        # PTX counts the zeros as normal.
        "normal": lambda a: np.isfinite(a) & (flush(a) == a),
        "subnormal": lambda a: np.isfinite(a) & (flush(a) != a),
    }
    return decoder.apply(tests[decoder.require(tests)], "pred", (type_,))


HANDLERS: dict[str, Handler] = {
    "add": _rounded(rounding.add, 2, has_default=True),
    "sub": _rounded(lambda a, b, mode: rounding.add(a, -b, mode), 2, has_default=True),
    "mul": _rounded(rounding.multiply, 2, has_default=True),
    "fma": _rounded(rounding.fma, 3),
    "mad": _rounded(rounding.fma, 3),
    "div": _divide,
    "rcp": _rounded_or_approximate(lambda a, mode: rounding.divide(np.ones(1, a.dtype), a, mode)),
    "sqrt": _rounded_or_approximate(rounding.sqrt),
    "rsqrt": _approximate(lambda a: 1 / np.sqrt(a)),
    "ex2": _approximate(np.exp2),
    "lg2": _approximate(np.log2),
    "sin": _approximate(np.sin),
    "cos": _approximate(np.cos),
    "tanh": _approximate(np.tanh),
    "min": _extreme,
    "max": _extreme,
    "abs": lambda decoder: _apply(decoder, np.abs, 1, keeps_nan=True),
    "neg": lambda decoder: _apply(decoder, np.negative, 1, keeps_nan=True),
    "copysign": lambda decoder: _apply(decoder, lambda a, b: np.copysign(b, a), 2, keeps_nan=True),
    "testp": _test,
}
