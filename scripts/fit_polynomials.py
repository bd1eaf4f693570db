"""Fits the polynomials of the CPU's vector math, and writes them into `runtime/lanes`."""

import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import mpmath as mp
import numpy as np

TARGET = Path(__file__).parents[1] / "generator/opgen/runtime/lanes"
PRECISION = {32: 24, 64: 53}
SHORT = {32: 11, 64: 32}
"""The bits in a number whose product with any exponent is exact."""
NODES = 120
PIECES = 32
ENTRIES = {32: 32, 64: 16}
"""In a table: what two AVX-512 registers hold."""

Function = Callable[[mp.mpf], mp.mpf]


def rounded(x: mp.mpf, bits: int, mode: str = "n") -> float:
    return float(mp.fadd(x, 0, prec=bits, rounding=mode))


def fit(
    function: Function, weight: Function, low: float, high: float, terms: int, width: int
) -> list[float]:
    """The coefficients, from the constant up, with the least greatest weighted error.

    Each is rounded in turn, and the later ones make up for what that loses.
    """
    middle, radius = (mp.mpf(low) + high) / 2, (mp.mpf(high) - low) / 2
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)) for i in range(NODES)]
    weights = [weight(x) for x in nodes]
    rows = zip(nodes, weights, strict=True)
    basis = mp.matrix([[w * x**power for power in reversed(range(terms))] for x, w in rows])
    wanted = mp.matrix([w * function(x) for x, w in zip(nodes, weights, strict=True)])
    q, r = mp.qr(basis, mode="skinny")
    solution = q.T * wanted
    solution += mp.matrix(level(q, wanted - q * solution))
    found = [0.0] * terms
    for row in reversed(range(terms)):
        rest = solution[row] - mp.fsum(r[row, k] * found[k] for k in range(row + 1, terms))
        found[row] = rounded(rest / r[row, row], PRECISION[width])
    return found[::-1]


def level(q: mp.matrix, residual: mp.matrix) -> list[float]:
    """Lawson's iteration: the step from the least-squares solution to the minimax one."""
    basis, error = np.array(q.tolist(), float), np.array(residual.tolist(), float).ravel()
    emphasis = np.ones(NODES)
    for _ in range(200):
        root = np.sqrt(emphasis / emphasis.max())
        step = np.linalg.lstsq(basis * root[:, None], error * root)[0]
        emphasis = root**2 * np.abs(error - basis @ step)
    return step.tolist()


def remainder_of(function: Function, leading: Function, factor: Function) -> tuple[Function, ...]:
    """What `P` and its weight are, for `function = leading + factor * P` in relative error."""
    return lambda x: (function(x) - leading(x)) / factor(x), lambda x: abs(factor(x) / function(x))


def odd(function: Function, slope: float = 1) -> tuple[Function, ...]:
    """The same for `function(x) = slope * x + x * z * P(z)`, where `z = x * x`."""
    return remainder_of(lambda z: function(mp.sqrt(z)) / mp.sqrt(z), lambda z: slope, lambda z: z)


def erfcx(x: mp.mpf) -> mp.mpf:
    return mp.erfc(x) * mp.exp(mp.mpf(x) ** 2)


def erfc_tail() -> tuple[Function, ...]:
    def ratio(u: mp.mpf) -> mp.mpf:
        a = 3 * (0.5 + u) / (0.5 - u)
        return erfcx(a) * (1 + 2 * a)

    return remainder_of(ratio, lambda u: 1, lambda u: u + 0.5)


def polynomials() -> Iterator[tuple[str, str, dict[int, list[float]]]]:
    def both(
        pair: tuple[Function, ...], low: float, high: float | tuple[float, float], *terms: int
    ) -> dict[int, list[float]]:
        highs = high if isinstance(high, tuple) else (high, high)
        cases = zip(PRECISION, highs, terms, strict=True)
        return {width: fit(*pair, low, end, count, width) for width, end, count in cases}

    expm1 = remainder_of(mp.expm1, lambda r: r, lambda r: r * r)
    cos = remainder_of(lambda z: mp.cos(mp.sqrt(z)), lambda z: 1, lambda z: z)
    erf = remainder_of(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z), lambda z: 1, lambda z: 1)
    erf_tail = (lambda d: mp.log(mp.erfc(d + 1)), lambda d: mp.erfc(d + 1))
    log = odd(lambda s: 2 * mp.atanh(s), 2)
    fine_log = remainder_of(
        lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z), lambda z: 2 + 2 * z / 3, lambda z: z * z
    )
    step, halves = remainder_of(mp.exp, lambda r: 1, lambda r: r), {32: 0.01084, 64: 0.02167}
    log_step = remainder_of(mp.log1p, lambda r: r - r * r / 2, lambda r: r**3)
    # A large argument's quadrant comes from a rounded product, so its rest can pass pi / 4.
    quadrant = (0.795**2, 0.7855**2)
    yield "EXPM1", "e^r = 1 + r + r^2 P(r)", both(expm1, -0.3467, 0.3467, 5, 10)
    for name, terms in (("EXP_STEP", (2, 6)), ("FINE_EXP_STEP", (3, 7))):
        fits = {
            w: fit(*step, -halves[w], halves[w], n, w) for w, n in zip(halves, terms, strict=True)
        }
        yield name, "e^r = 1 + r P(r), within half a step of EXP_STEPS", fits
    fits = {32: fit(*log_step, -0.0236, 0.0236, 4, 32), 64: fit(*log_step, -0.047, 0.047, 10, 64)}
    yield "LOG_STEP", "log(1 + r) = r - r^2 / 2 + r^3 P(r), within half a step of LOG_STEPS", fits
    yield "SINH", "sinh x = x + x^3 P(x^2)", both(odd(mp.sinh), 0, 1, 3, 7)
    yield "LOG", "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2)", both(log, 0, 0.0295, 3, 7)
    yield "FINE_LOG", "The same = 2 s + 2/3 s^3 + s^5 P(s^2)", both(fine_log, 0, 0.0295, 4, 8)
    yield "SIN", "sin r = r + r^3 P(r^2)", both(odd(mp.sin), 0, quadrant, 3, 6)
    yield "COS", "cos r = 1 + r^2 P(r^2)", both(cos, 0, quadrant, 4, 7)
    yield "ASIN", "asin x = x + x^3 P(x^2)", both(odd(mp.asin), 0, 0.25, 5, 12)
    yield "ATAN", "atan x = x + x^3 P(x^2)", both(odd(mp.atan), 0, 1, 8, 20)
    yield "ERF", "erf x = x + x P(x^2)", both(erf, 0, 1, 7, 12)
    yield "ERF_TAIL", "erfc x = e^P(x - 1)", both(erf_tail, 0, (3, 5), 7, 18)
    yield (
        "ERFC",
        "(1 + 2 x) e^(x^2) erfc x = 1 + t P(t - 1/2), where t = x / (x + 3)",
        both(erfc_tail(), -0.5, (0.275, 0.402), 9, 22),
    )


def intervals(offset: float, bits: int) -> Iterator[tuple[int, float, float]]:
    """The slot and the ends of each run of x in which `x + offset` has the same leading bits."""
    first = int(np.float32(offset).view(np.int32)) >> 23 - bits
    for key in range(first, first + PIECES):
        ends = np.array([key, key + 1], np.int32) << 23 - bits
        yield key % PIECES, *(ends.view(np.float32) - offset).tolist()


def table(
    function: Function, offset: float, bits: int, terms: int = 5
) -> tuple[float, int, list[object]]:
    slots = {slot: piece(function, *ends, terms) for slot, *ends in intervals(offset, bits)}
    return offset, bits, list(zip(*(slots[slot] for slot in range(PIECES)), strict=True))


def piece(function: Function, low: float, high: float, terms: int) -> list[float]:
    """A centre, and then a polynomial in the distance from it."""
    if low == 0:
        value, slope = function(0), rounded(mp.diff(function, 0), 24)
        rest = remainder_of(function, lambda x: value + slope * x, lambda x: x * x)
        return [0, float(value), slope, *fit(*rest, low, high, terms - 2, 32)]
    if 1 - function(low) < 2**-24:
        return [low, 1, *[0] * (terms - 1)]
    # Near the middle, some point's value is very nearly an f32, which saves a rounding error.
    centres = [(low + high) / 2 + (high - low) * k / 2048 for k in range(-32, 33)]
    centre = min(centres, key=lambda x: abs(rounded(function(x), 24) - function(x)))
    shifted = (lambda d: function(centre + d), lambda d: 1 / function(centre + d))
    return [centre, *fit(*shifted, low - centre, high - centre, terms, 32)]


def parts(x: mp.mpf, *bits: int) -> list[float]:
    """Positive numbers with so many bits each, whose sum is nearly `x`."""
    found: list[float] = []
    for count in bits:
        found.append(rounded(x - mp.fsum(found), count, "d"))
    return found


def in_two(values: list[mp.mpf], width: int, lead: Callable[[mp.mpf], float]) -> list[list[float]]:
    return [[lead(x) for x in values], [rounded(x - lead(x), PRECISION[width]) for x in values]]


def truncated(width: int, x: mp.mpf) -> float:
    return float(mp.nint(x * 2 ** SHORT[width]) / 2 ** SHORT[width])


def logs_of_steps(count: int) -> list[mp.mpf]:
    """For the steps from a half to below one and a half."""
    return [mp.log(mp.mpf(count) / (k + count * (2 * k < count))) for k in range(count)]


def definitions() -> Iterator[tuple[str, str, object]]:
    yield from polynomials()
    short = "in two parts, of which the first times an exponent is exact"
    for name, x in (("LN2", mp.log(2)), ("LOG10_2", mp.log10(2))):
        yield name, f"{mp.nstr(x, 5)} {short}", {w: parts(x, SHORT[w], PRECISION[w]) for w in SHORT}
    quarter, two_thirds = mp.pi / 2, mp.mpf(2) / 3
    for name, x, count in (("TWO_THIRDS", two_thirds, 2), ("HALF_PI", quarter, 3)):
        split = {width: parts(x, *[bits] * count) for width, bits in PRECISION.items()}
        yield name, f"{mp.nstr(x, 5)} in parts", split
    narrow = {32: parts(quarter, 11, 11, 11, 11, 24), 64: parts(quarter, 33, 33, 33, 53)}
    yield "HALF_PI_SHORT", "pi / 2 in parts whose products with a small integer are exact", narrow


def tables() -> Iterator[tuple[str, str, object]]:
    steps = {w: [2 ** (mp.mpf(k) / n) for k in range(n)] for w, n in ENTRIES.items()}
    powers = {w: in_two(each, w, partial(rounded, bits=PRECISION[w])) for w, each in steps.items()}
    yield "EXP_STEPS", "2^(k / n) for each of n steps, in two parts", powers
    logs = {w: in_two(logs_of_steps(n), w, partial(truncated, w)) for w, n in ENTRIES.items()}
    yield "LOG_STEPS", "log(n / k) at k mod n, in two parts that end where those of LN2 do", logs
    yield "TANH_PIECES", "tanh x, in f32", table(mp.tanh, 0.625, 3)
    yield "ERF_PIECES", "erf x, in f32", table(mp.erf, 1.5, 4)
    yield "ERFC_PIECES", "erfc x below 4, in f32", table(mp.erfc, 4.0, 5, terms=7)
    yield "ERFCX_PIECES", "e^(x^2) erfc x, in f32", table(erfcx, 0.75, 3)


def spell(value: object, width: int = 32, indent: str = "") -> str:
    inner = indent + "    "
    if isinstance(value, dict):
        lines = [f"{inner}{key}: {spell(item, key, inner)}," for key, item in value.items()]
        return "\n".join(["{", *lines, indent + "}"])
    if not isinstance(value, list | tuple):
        return str(value)
    if isinstance(value[-1], list | tuple):
        body = "\n".join(f"{inner}{spell(item, width, inner)}," for item in value)
    else:
        numbers = " ".join(f"{np.dtype(f'float{width}').type(item)!s}," for item in value)
        body = textwrap.fill(numbers, 100, initial_indent=inner, subsequent_indent=inner)
    return f"(\n{body}\n{indent})"


def write(module: str, subject: str, found: Iterator[tuple[str, str, object]]) -> None:
    header = (
        f'"""{subject}. Written by scripts/fit_polynomials.py: do not edit.\n\n'
        "A dict is keyed by the bits in a real. Coefficients run from the constant term up.\n"
        '"""\n\n# fmt: off\n'
    )
    entries = [f"\n# {text}\n{name} = {spell(value)}\n" for name, text, value in found]
    (TARGET / f"{module}.py").write_text(header + "".join(entries))


if __name__ == "__main__":
    mp.mp.prec = 256
    write("coefficients", "The numbers in the vector math", definitions())
    write("tables", "The tables of AVX-512's math", tables())
