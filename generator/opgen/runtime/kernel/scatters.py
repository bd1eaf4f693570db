"""One step of a scatter: by the row's owner, in order, or on CUDA by any thread, atomically."""

from llvmlite import ir

from opgen.core.dtypes import Kind
from opgen.runtime.cuda.memory import REGISTERS
from opgen.runtime.kernel import folds
from opgen.runtime.kernel.reductions import Running
from opgen.runtime.kernel.views import Subscript, View
from opgen.runtime.lanes.context import builder
from opgen.runtime.lanes.value import Lanes, broadcast, from_vectors, widen
from opgen.runtime.lanes.vector import I64, Vector, select


def scatter(running: Running, target: View, errors: View, value: Lanes, *at: Subscript) -> None:
    """A real sum that goes in order carries what rounding leaves out in `errors`."""
    fold, value = running.fold, widen(value, target.access.dtype)
    if running.slot.key.phase is not None:
        _atomically(fold, target, value, at)
    elif fold.drifts(value.dtype):
        # A total of 0 is exact, so `errors` needs no clearing.
        before = target.load(*at)
        pairs = zip(before.vectors, errors.load(*at).vectors, strict=True)
        left = from_vectors(before.dtype, [select(a.equals(0), 0, error) for a, error in pairs])
        total, error = folds.two_sum(before, left + value)
        errors.store(error, *at)
        target.store(total, *at)
    else:
        target.store(fold.combine((target.load(*at),), (value,))[0], *at)


def _atomically(fold: folds.Fold, target: View, value: Lanes, at: tuple[Subscript, ...]) -> None:
    place = target.place(at, storing=True)
    live = place.live()
    for lane in range(live.count):
        with builder().if_then(live.pick([lane]).value):
            for part, numbers in enumerate(broadcast(value, live.count).vectors):
                pointer, number = (
                    builder().gep(place.pointer(lane), [I64(part)]),
                    numbers.pick([lane]),
                )
                if fold is folds.SUM:
                    _reduce("add", "f" if number.is_real else "u", pointer, number)
                elif value.dtype.kind is Kind.INT:
                    _reduce("max" if fold is folds.MAX else "min", "s", pointer, number)
                else:
                    _real_extreme(fold is folds.MAX, pointer, number)


def _real_extreme(greatest: bool, pointer: ir.Value, number: Vector) -> None:
    """Positive reals order as signed integers do, and negative ones as unsigned ones, reversed.

    NaN becomes the pattern that beats all others in that order, so that it stays.
    """
    winning_nan = (1 << (number.width - 1)) - 1 if greatest else -1
    bits = select(number.is_nan(), winning_nan, number.bits())
    with builder().if_else((bits >= 0).value) as (positive, negative):
        with positive:
            _reduce("max" if greatest else "min", "s", pointer, bits)
        with negative:
            _reduce("min" if greatest else "max", "u", pointer, bits)


def _reduce(operation: str, kind: str, pointer: ir.Value, number: Vector) -> None:
    register = REGISTERS[number.element.intrinsic_name]
    signature = ir.FunctionType(ir.VoidType(), [I64, number.element])
    text = f"red.global.{operation}.{kind}{number.width} [$0], $1;"
    arguments = [builder().ptrtoint(pointer, I64), number.value]
    builder().asm(signature, text, f"l,{register}", arguments, side_effect=True)
