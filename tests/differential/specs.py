"""Draws valid specs, from the outputs down. Inputs are declared as the body comes to need them."""

import re
from dataclasses import dataclass, replace

from opgen.core.dtypes import Kind

from .choices import Chooser

BOOL, INT, REAL, COMPLEX = Kind
BATCH = "..."

DTYPES = {
    BOOL: ("bool",),
    INT: ("i64", "i32", "I", "u8", "i8", "i16"),
    REAL: ("f32", "f32", "f32", "T", "f64", "f16", "bf16"),
    COMPLEX: ("c64", "c128"),
}
SOME_KINDS = {REAL: "R", COMPLEX: "A"}
"""Variables that can also be of a narrower kind, so no output may have them."""
VARIABLES = {"I": "int", "T": "float", "R": "int | float", "A": "any"}

CONSTANTS = {
    BOOL: ("true", "false", "flag"),
    INT: ("1", "0", "2", "3", "(-1)", "shift", "N"),
    REAL: ("0", "1.0", "0.0", "(-2.0)", "0.5"),
    COMPLEX: ("1j", "(2 - 1j)"),
}
ATTRIBUTES = {"shift": "int", "scale": "float", "flag": "bool"}

# In a template, `b`, `i`, `r` and `c` are operands of each kind.
EXACT = {
    BOOL: (
        *("r < r", "i <= i", "r == r", "i != i", "r >= i", "c == c"),
        *("b and b", "b or b", "b ^ b", "not b", "isnan(r)"),
    ),
    INT: (
        *("i + i", "i - i", "i * i", "i // i", "i % i", "i // 2", "i % 3", "-i", "abs(i)"),
        *("i & i", "i | i", "i ^ i", "~i", "i >> 1", "i << b", "i ** 2", "sign(i)", "i + b"),
        *("minimum(i, i)", "maximum(i, i)", "add(i, i)"),
        *("((i << 50) + i) // i", "((i << 51) - i) % i", "(i << 53) // ((i << 31) + 1)"),
    ),
    REAL: (
        *("r + r", "r - r", "r * r", "r * r + r", "r - r * r", "r * i", "r + i", "r * b", "-r"),
        *("abs(r)", "floor(r / 2)", "r ** 2", "r % 3", "r // 2", "sign(r)"),
        *("minimum(r, r)", "maximum(r, r)", "real(c)", "imag(c)", "r * detach(r)"),
    ),
    COMPLEX: ("c + c", "c - r", "c * c", "c * r", "conj(c)", "complex(r, r)", "-c"),
}
ROUNDED = {
    REAL: ("tanh(r)", "exp(-abs(r))", "sqrt(abs(r))", "cos(r)", "r / r", "r * scale", "i / 3"),
    COMPLEX: ("c / 3", "c * abs(c)"),
}
OPERANDS = {"b": BOOL, "i": INT, "r": REAL, "c": COMPLEX}

WINDOWS = (
    ("maximum(N - K + 1, 0)", "index(P) + index(K)"),
    ("maximum((N - K) // 2 + 1, 0)", "2 * index(P) + index(K)"),
    ("(N + 1) // 2", "2 * index(P)"),
    ("2 * N", "index(P) // 2"),
)
"""Sizes for `P`, each with a position that is always inside `N`."""

MOST_DIMS, MOST_INPUTS = 5, 5


@dataclass(frozen=True)
class Value:
    text: str
    kind: Kind
    """It may be narrower."""
    dims: frozenset
    exact: bool = True
    """Whether small whole inputs leave it unrounded."""


@dataclass(frozen=True)
class Want:
    """A value of at most this kind, these dimensions and this depth."""

    kind: Kind
    dims: frozenset
    depth: int
    exact: bool = False
    """Rounding must not decide a condition or a position, and with them an IndexError."""

    def operand(self, kind=None, dims=None, exact=False):
        kind, dims = self.kind if kind is None else kind, self.dims if dims is None else dims
        return Want(kind, frozenset(dims), self.depth - 1, self.exact or exact or kind <= INT)


class Writer(Chooser):
    def __init__(self, draw, theme):
        super().__init__(draw)
        self.contracts, self.tangled = theme == "contractions", theme == "tangles"
        self.gathers = theme == "positions"
        self.kinds = [REAL] * 7 + [COMPLEX] + [INT, INT, INT, INT, BOOL] * (theme != "gradients")
        self.axis = None if self.contracts else self.pick([None] * 6 + ["axis", "axes"])
        spaces = [("N", "M"), ("N", "M", "K"), ("N", "M", "K"), ("N", BATCH), ("N", "M", BATCH)]
        spaces += [("N", "K", "P"), ("N", "M", "K", "P"), ("N",), ("N", "M", "K", BATCH)]
        spaces += [("N", "M"), ("N", BATCH)] * 4 * self.tangled
        spaces += [("N", "M", "K", "C"), ("N", "M", "K", "C", "P")] * (1 + self.contracts)
        spaces = [each for each in spaces if len(each) > 2 or not self.contracts]
        self.space = frozenset(("N", BATCH) if self.axis else self.pick(spaces))
        self.window = self.pick(WINDOWS) if "P" in self.space else None
        self.fixed = {dim: self.pick("32314") for dim in sorted(self.space & {"K", "C"})}
        self.fixed = self.fixed if self.one_in(3) else {}
        self.inputs, self.named, self.statements = [], [], []
        self.required, self.optional, self.sized, self.variables = [], [], set(), set()

    def spec(self):
        outputs = []
        count = self.pick([1, 2, 3, 3] if self.tangled else [1, 1, 1, 2, 2, 3])
        for name in ("y", "z", "w")[:count]:
            dims = frozenset(dim for dim in sorted(self.space) if not self.one_in(4))
            if self.contracts:
                dims = self.space - ({"K", "C"} if "C" in self.space else {self.pick(self.space)})
            kind = self.pick(self.kinds)
            depth = self.pick([3, 4, 5] if self.tangled else [2, 3, 1, 2, 3, 4][: 7 - count])
            value = self.compound(Want(kind, dims, depth))
            self.statements.append(f"{name} = {value.text}")
            outputs.append(f"{name}: {self.dtype(kind)}[{', '.join(self.shape(dims))}]")
            self.named.append(Value(name, kind, value.dims, value.exact))
        return self.assembled(outputs)

    def assembled(self, outputs):
        body = list(dict.fromkeys(self.statements))

        def mentions(word):
            text = " ".join([*body, *outputs, *self.required, *self.optional])
            return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text)

        if mentions("P"):
            body.insert(0, f"dim P = {self.window[0]}")
        body[:0] = [f"dim {dim} = {size}" for dim, size in self.fixed.items() if mentions(dim)]
        parameters = [*self.required]
        parameters += [f"{name}: {type_}" for name, type_ in ATTRIBUTES.items() if mentions(name)]
        for dim in sorted(filter(mentions, self.space - self.sized - {"P", *self.fixed})):
            parameters.append("shape: shape" if dim == BATCH else f"size_{dim}: int")
            body[:0] = [] if dim == BATCH else [f"dim {dim} = size_{dim}"]
        parameters += self.optional
        if self.axis and any(each.endswith("[..., N]") for each in self.required):
            parameters.append(f"axis: {self.axis} = -1")
        variables = ", ".join(f"{name}: {VARIABLES[name]}" for name in sorted(self.variables))
        head = f"op drawn{f'<{variables}>' if variables else ''}({', '.join(parameters)})"
        return "\n    ".join([f"{head} -> ({', '.join(outputs)}) {{", *body]) + "\n}\n"

    def shape(self, dims):
        usual = [dim for dim in (BATCH, "M", "C", "P", "K", "N") if dim in dims]
        return self.shuffled(dims) if not self.axis and self.one_in(3) else usual

    def dtype(self, kind):
        return self.pick(d for d in DTYPES[kind] if d not in VARIABLES or d in self.variables)

    def value(self, want):
        fitting = [each for each in self.named if _fits(each, want)]
        if fitting and self.one_in(2 if self.tangled else 4):
            return self.pick(fitting[::-1])
        if want.depth <= 0 or self.one_in(5):
            return self.leaf(want)
        value = self.compound(want)
        name = f"v{len(self.named)}"
        self.statements.append(f"let {name} = {value.text}")
        self.named.append(Value(name, value.kind, value.dims, value.exact))
        return self.named[-1]

    def leaf(self, want):
        if self.one_in(8):
            return self.constant(want)
        if want.kind is INT and want.dims and self.one_in(4):
            return self.index(self.pick(want.dims))
        return self.tensor(want)

    def constant(self, want):
        return Value(self.pick(CONSTANTS[want.kind]), want.kind, frozenset())

    def index(self, dim):
        return Value(f"index({dim})", INT, frozenset({dim}))

    def tensor(self, want):
        dims = frozenset(dim for dim in sorted(want.dims) if not self.one_in(6))
        fitting = [each for each in self.inputs if _fits(each, want)]
        if len(self.inputs) < MOST_INPUTS:
            fitting = [each for each in fitting if each.dims >= dims and not self.one_in(3)]
        if fitting:
            return self.pick(fitting)
        name, shape = f"x{len(self.inputs)}", self.shape(dims)
        if self.required and self.one_in(12):
            default = "true" if want.kind is BOOL else self.pick("102")
            self.optional.append(f"{name}: {DTYPES[want.kind][0]}[{', '.join(shape)}] = {default}")
        else:
            dtype = self.pick([*DTYPES[want.kind], *SOME_KINDS.get(want.kind, ())])
            self.variables |= {dtype} & VARIABLES.keys()
            known = self.sized - {BATCH}
            shape = [f"{dim}?" if dim in known and self.one_in(8) else dim for dim in shape]
            self.required.append(f"{name}: {dtype}[{', '.join(shape)}]")
            self.sized |= dims
        self.inputs.append(Value(name, want.kind, dims))
        return self.inputs[-1]

    def compound(self, want):
        forms = [self.pointwise] * 4 + [self.select, self.cast] + [self.read] * 4
        forms += [self.read] * 12 * self.gathers
        forms += [self.reduction] * 4 + [self.pointwise, self.reduction] * 4 * self.tangled
        if len(want.dims) > 1:
            forms += [self.contraction] * (24 if self.contracts and want.dims < self.space else 2)
        if want.dims - {BATCH}:
            forms += [self.scan, self.scan, self.scatter, self.scatter]
        return self.pick(forms)(want)

    def pointwise(self, want):
        rounded = want.kind >= REAL and not want.exact and self.one_in(3)
        template = self.pick((ROUNDED if rounded else EXACT)[want.kind])
        operands = []

        def operand(match):
            operands.append(self.value(want.operand(OPERANDS[match[0]], exact=want.kind <= INT)))
            return operands[-1].text

        text = re.sub(r"\b[birc]\b", operand, template)
        return _of(f"({text})", want, *operands, exact=not rounded)

    def select(self, want):
        condition = self.value(want.operand(BOOL))
        a, b = self.value(want.operand()), self.value(want.operand())
        return _of(f"where({condition.text}, {a.text}, {b.text})", want, condition, a, b)

    def cast(self, want):
        value = self.value(
            want.operand(self.pick([REAL, INT, BOOL, REAL, COMPLEX]), exact=want.kind <= INT)
        )
        generic = SOME_KINDS.get(want.kind)
        dtype = generic if generic in self.variables and value.exact else self.dtype(want.kind)
        return _of(f"cast({value.text}, {dtype})", want, value)

    def inner(self, want, batch=True):
        """Dimensions to fold or to read along, and all those that the operand may then have."""
        options = self.space if batch else self.space - {BATCH}
        fresh = options - want.dims
        over = [self.pick(fresh if fresh and not self.one_in(4) else options)]
        if len(options) > 1 and self.one_in(4):
            over.append(self.pick(options - set(over)))
        kept = self.shuffled(want.dims - set(over))[: MOST_DIMS - len(over)]
        return over, frozenset([*over, *kept])

    def reduction(self, want):
        folds = {
            BOOL: ("any", "all", "max"),
            INT: ("sum", "max", "min", "prod", "argmax", "argmin", "argmax", "sum"),
            REAL: ("sum", "sum", "sum", "max", "min", "prod") + ("mean",) * (not want.exact),
            COMPLEX: ("sum", "sum", "prod"),
        }
        fold = self.pick(folds[want.kind])
        finds = fold.startswith("arg")
        over, dims = self.inner(want, batch=not finds)
        if finds:
            over, dims = over[:1], dims - (set(over[1:]) - want.dims)
        kind = self.pick([REAL, INT, BOOL]) if finds else want.kind
        value = self.value(want.operand(kind, dims, exact=finds))
        text = self.tamed(value) if fold == "prod" else value.text
        return _of(f"{fold}({text}, {', '.join(over)})", want, value, without=over)

    def tamed(self, value):
        """A factor whose long products stay in range."""
        if value.kind is INT:
            return f"({value.text} | 1)"
        return f"where(real({value.text}) < 0, -1, 1.0)" if value.exact else value.text

    def contraction(self, want):
        """Each operand lacks a dimension of the result, which is what the blocked form needs."""
        over, dims = self.inner(want)
        if len(fresh := self.space - want.dims) == 2 and self.one_in(2):
            over, dims = sorted(fresh), self.space
        lacked = [*self.shuffled(dims - set(over)), None, None]
        shallow = Want(want.kind, dims, min(want.depth, 2), want.exact)
        first, second = (shallow.operand(dims=dims - {each}) for each in lacked[:2])
        a = self.read(replace(first, depth=1)) if self.one_in(3) else self.value(first)
        b = self.value(second)
        forms = ["sum({} * {}, {})"] * 3 + ["sum(({} - {}) ** 2, {})"]
        forms += ["max({} + {}, {})"] * (want.kind < COMPLEX)
        forms += ["argmin({} - {}, {})"] * (want.kind is INT and over in (["K"], ["N"], ["M"]))
        form = "any({} & {}, {})" if want.kind is BOOL else self.pick(forms)
        return _of(form.format(a.text, b.text, ", ".join(over)), want, a, b, without=over)

    def scan(self, want):
        along = self.index(self.pick(want.dims - {BATCH}))
        (dim,) = along.dims
        if want.kind is REAL and not want.exact and self.one_in(6):
            value = self.value(want.operand())
            text = f"softmax({value.text} + index({dim}) % 2, N = {dim})"
            return _of(text, want, value, along, exact=False)
        sums, extremes = ("cumsum", "decay", "cumsum", "cumprod"), ("cummax", "cummin")
        fold = self.pick(sums * (want.kind > BOOL) + extremes * (want.kind < COMPLEX))
        value = self.value(want.operand())
        if fold == "decay":
            decay = self.value(want.operand(min(want.kind, REAL), exact=True))
            factor = decay.text if want.kind is INT else f"sign({decay.text})"
            return _of(f"cumsum({value.text}, {dim}, decay = {factor})", want, value, decay, along)
        text = self.tamed(value) if fold == "cumprod" else value.text
        return _of(f"{fold}({text}, {dim})", want, value, along)

    def scatter(self, want):
        into = self.pick(want.dims - {BATCH})
        over, dims = self.inner(want)
        dims -= {into} - set(over)
        sums, extremes = ("add", "add"), ("max", "min")
        fold = self.pick(sums * (want.kind > BOOL) + extremes * (want.kind < COMPLEX))
        value = self.value(want.operand(dims=dims))
        position, safe = self.position(want.operand(INT, dims), into)
        skip = ", else skip" * (not safe or self.one_in(4))
        text = f"scatter_{fold}({value.text}, {', '.join(over)}, {into} = {position.text}{skip})"
        folded = _of(text, want, value, position, without=over)
        return _of(text, want, folded, self.index(into))

    def read(self, want):
        along, dims = self.inner(want, batch=False)
        if want.dims - {BATCH} and self.one_in(3):  # As in a stencil or a convolution.
            along, dims = [self.pick(want.dims - {BATCH})], want.dims
        value = self.value(want.operand(dims=dims))
        positions, safes = zip(*(self.position(want.operand(INT), d) for d in along), strict=True)
        pairs = [(dim, each.text) for dim, each in zip(along, positions, strict=True)]
        at = ", ".join(f"{dim} = {text}" for dim, text in pairs)
        parts = [_of("", want, value, without=along), *positions]
        if all(safes) and not self.one_in(5):
            return _of(f"{value.text}[{at}]", want, *parts)
        other = self.value(want.operand()) if self.one_in(3) else self.constant(want)
        if self.one_in(4):
            guard = " and ".join(f"0 <= {text} < {dim}" for dim, text in pairs)
            return _of(f"where({guard}, {value.text}[{at}], {other.text})", want, *parts, other)
        return _of(f"{value.text}[{at}, else {other.text}]", want, *parts, other)

    def position(self, want, dim):
        """A position in `dim`, and whether the build accepts it with no guard."""
        forms = ["affine", "affine", "affine", "data", "data", "computed", "scaled", "divided"]
        forms += ["data"] * 12 * self.gathers
        forms += ["reversed"] * (dim in want.dims)
        window = self.window and dim == "N" and frozenset(re.findall("[PK]", self.window[1]))
        forms += ["window"] * 6 * bool(window and window <= want.dims)
        match self.pick(forms):
            case "window":
                return Value(f"({self.window[1]})", INT, window), True
            case "reversed":
                return Value(f"({dim} - 1 - index({dim}))", INT, frozenset({dim})), True
            case "data":
                value = self.tensor(want)
                if not self.one_in(3):
                    return value, True
            case "computed":
                value = self.value(want)
            case "affine":
                value = self.affine(want, dim)
            case "divided":
                value, by = self.affine(want, dim), self.pick(["1", "2", "3", "4"])
                value = _of(
                    f"where({value.text} % {by} == 0, {value.text} // {by}, -1)", want, value
                )
            case "scaled":
                value = self.affine(want, dim)
                scale = self.pick(["// 2", "* 3 // 2", "// 3", "* 7 // 4", "^ 1", "% 5"])
                value = _of(f"({value.text} {scale})", want, value)
        if self.one_in(2):
            return value, False
        self.statements.append(f"require {dim} > 0")
        inside = self.pick(["({} % {})", "minimum(maximum({}, 0), {} - 1)"])
        return _of(inside.format(value.text, dim), want, value), True

    def affine(self, want, dim):
        dims = {dim} & want.dims if not self.one_in(4) else set()
        while want.dims - dims and self.one_in(3 if dims else 1):
            dims.add(self.pick(want.dims - dims))
        factors = ("", "", "", "2 * ", "-", "shift * ")
        terms = [f"{self.pick(factors)}index({each})" for each in sorted(dims)]
        terms.append(self.pick(["1", "-1", "0", "shift", "-3", "17", f"{dim} - 2"]))
        return Value(f"({' + '.join(terms)})", INT, frozenset(dims))


def _fits(value, want):
    alike = value.kind is want.kind and value.dims <= want.dims
    return alike and (value.exact or not want.exact)


def _of(text, want, *operands, without=(), exact=True):
    dims = frozenset().union(*(each.dims for each in operands)) - set(without)
    return Value(text, want.kind, dims, exact and all(each.exact for each in operands))
