"""What a NumPy, torch or einsum user writes gets one message, whose fix says what was meant."""

import pytest

from opgen.check import check_text
from opgen.syntax import SpecError
from opgen.syntax.diagnostics import mended

OP = """op f<T: float>(x: T[M, N], w: T[N], ids: i64[M], k: float = 1) -> (y: T[M, N]) {{
    {}
}}"""
BATCHED = "op f<T: float>(x: T[..., N], axis: axis = -1) -> (y: T[..., N]) {{ {} }}"

STATEMENTS = [
    ("y = x if x > 0 else 0", "y = where(x > 0, x, 0)"),
    ("y = exp(x if x > 0 else -x) + 1", "y = exp(where(x > 0, x, -x)) + 1"),
    ("y = x > 0 ? x : 0", "y = where(x > 0, x, 0)"),
    ("y = where(True, x, 0)", "y = where(true, x, 0)"),
    ("y = where(x > 0 && x < 1, x, 0)", "y = where(x > 0 and x < 1, x, 0)"),
    ("y = where(x>0||w>0, x, 0)", "y = where(x>0 or w>0, x, 0)"),
    ("y = where(!isnan(x), x, 0)", "y = where(not isnan(x), x, 0)"),
    ("y = where(x > 0 & x < 1, x, 0)", "y = where(x > 0 and x < 1, x, 0)"),
    ("y = where(x => 0, x, 0)", "y = where(x >= 0, x, 0)"),
    ("y = 2 * x ^ 2", "y = 2 * x ** 2"),
    ("y = +x", "y = x"),
    ("y = np.exp(x)", "y = exp(x)"),
    ("y = np.arctan2(x, w)", "y = atan2(x, w)"),
    ("y = torch.nn.functional.silu(x)", "y = silu(x)"),
    ("y = x * math.pi", "y = x * pi"),
    ("y = x * np.e", "y = x * exp(1)"),
    ("y = arcsin(x)", "y = asin(x)"),
    ("y = x.exp()", "y = exp(x)"),
    ("y = 2 * (x + 1).sqrt()", "y = 2 * sqrt((x + 1))"),
    ("y = abs(x).sum(N)", "y = sum(abs(x), N)"),
    ("y = x.real", "y = real(x)"),
    ("y = x.float()", "y = cast(x, f32)"),
    ("y = ids.astype(T)", "y = cast(ids, T)"),
    ("y = cast(ids, x.dtype)", "y = cast(ids, T)"),
    ("y = float(ids)", "y = cast(ids, f32)"),
    ("y = T(ids)", "y = cast(ids, T)"),
    ('y = maximum(x, float("-inf"))', "y = maximum(x, -inf)"),
    ("y = w[N = index(N) / 2]", "y = w[N = index(N) // 2]"),
    ("let d = x,\n    y = d", "let d = x y = d"),
    ("y = cast(x, float32)", "y = cast(x, f32)"),
    ("y = cast(x, np.float64)", "y = cast(x, f64)"),
    ("y = x / x.shape[-1]", "y = x / N"),
    ("y = x / x.size(0)", "y = x / M"),
    ("y = x @ w", "y = sum(x * w, N)"),
    ("y = max(x, 0)", "y = maximum(x, 0)"),
    ("y = min(x, w)", "y = minimum(x, w)"),
    ("y = sum(x, axis=-1)", "y = sum(x, N)"),
    ("y = x - max(x, -1)", "y = x - max(x, N)"),
    ("y = x - mean(x * w, dim=0, keepdim=True)", "y = x - mean(x * w, M)"),
    ("y = sum(x, axis=(0, 1))", "y = sum(x, M, N)"),
    ("y = sum(x, axis=N)", "y = sum(x, N)"),
    ("y = sum(x)", "y = sum(x, M, N)"),
    ("y = cumsum(x, 1, decay = k)", "y = cumsum(x, N, decay = k)"),
    ("y = argmax(x, dim=-2)", "y = argmax(x, M)"),
    ("y = softmax(x)", "y = softmax(x, N = N)"),
    ("y = softmax(x, dim=0)", "y = softmax(x, N = M)"),
    ("y = softmax(x, axis=-1)", "y = softmax(x, N = N)"),
    ("y = softmax(x, M)", "y = softmax(x, N = M)"),
    ("y = layer_norm(x, w, eps = k)", "y = layer_norm(x, w, eps = k, N = N)"),
    ("y = w[i]", "y = w"),
    ("y = x[M, N]", "y = x"),
    ("y[i, j] = x", "y = x"),
    ("y[:] = x", "y = x"),
    ("y = w[ids]", "y = w[N = ids]"),
    ("y = x[i, ids]", "y = x[N = ids]"),
    ("y = w[j - 1, else 0]", "y = w[N = index(N) - 1, else 0]"),
    ("y = x[..., -1]", "y = x[N = N - 1]"),
    ("y = w[N = -1]", "y = w[N = N - 1]"),
    ("y = w[N = index(N) + 1]", "y = w[N = index(N) + 1, else 0]"),
    ("y = x * w[None, :]", "y = x * w"),
    ("y = x * ids[..., None]", "y = x * ids"),
    ("return x * 2", "y = x * 2"),
    ("y = x  return y", "y = x"),
    ("d = x * 2  y = d", "let d = x * 2  y = d"),
    ("out = x * 2", "y = x * 2"),
    ("let y = x", "y = x"),
    ("y == x", "y = x"),
    ("y := x", "y = x"),
    ("var d = x  y = d", "let d = x  y = d"),
    ("float y = x", "y = x"),
    ("let mut d = x  y = d", "let d = x  y = d"),
    ("let d: T = x  y = d", "let d = x  y = d"),
    ("a, b = (x, w)  y = a * b", "let a, b = (x, w)  y = a * b"),
    ("let (a, b) = (x, w)  y = a * b", "let a, b = (x, w)  y = a * b"),
    ("let a, b = x, w  y = a * b", "let a, b = (x, w)  y = a * b"),
    ("let d = x; y = d;", "let d = x y = d"),
    ("y = x + \\\n 1", "y = x + 1"),
    ("y = x  // it's the same\n", "y = x  # it's the same"),
    ("// the same\n    y = x", "# the same y = x"),
    ("/* the same */ y = x", "# the same y = x"),
    ('assert N > 0, "empty"  y = x', 'require N > 0, "empty"  y = x'),
    ('require(N > 0, "empty")  y = x', 'require N > 0, "empty"  y = x'),
    ("requre N > 0\n    y = x", "require N > 0 y = x"),
    ("y = x\n    reference np.copy(x)", 'y = x reference "np.copy(x)"'),
    ('y = x  reference = "x"', 'y = x  reference "x"'),
    ('y = x  reference("x")', 'y = x  reference "x"'),
    ("y = x  reference \u201cx\u201d", 'y = x  reference "x"'),
    ('y = x  reference "x\u201d', 'y = x  reference "x"'),
    ("\u201c\u201c\u201cIt\u2019s x.\u201d\u201d\u201d y = x", '"""It\u2019s x.""" y = x'),
    ("y =\u00a0x\u00a0+ 1", "y = x + 1"),
    ("y = x\u200b", "y = x"),
    ("y = \u2212x", "y = -x"),
    ("y = 2\u00d7x", "y = 2*x"),
    ("y = x\u00b2", "y = x ** 2"),
    ("y = where(x \u2264 0, x, 0)", "y = where(x <= 0, x, 0)"),
    ("y = maximum(x\uff0c 0)", "y = maximum(x, 0)"),
]
PLACED = [
    ("y = sum(x, axis=axis)", "y = sum(x, N)"),
    ("y = max(x, axis)", "y = max(x, N)"),
    ("y = sum(x)", "y = sum(x, ..., N)"),
    ("y = softmax(x, axis)", "y = softmax(x, N = N)"),
    ("y = x[..., i]", "y = x"),
]
GOOD = "op f<T: float>(x: T[N]) -> (y: T[N]) { y = x }"
DEFINITIONS = [
    *(
        (GOOD.replace(right, wrong, 1), GOOD)
        for right, wrong in [
            ("op", "def"),
            ("op", "Op"),
            ("op ", ""),
            ("<T: float>", "[T: float]"),
            ("<T: float>", "<T>"),
            ("<T: float>", ""),
            ("(y: T[N])", "T[N]"),
            ("(y: T[N])", "y: T[N]"),
            ("(y: T[N])", "(T[N])"),
            ("->", "=>"),
            ("->", "\u2192"),
            ("(x", "(*, x"),
            (" { y = x }", ":\n    y = x"),
            (" { y = x }", "\n    y = x }"),
            (" }", ""),
        ]
    ),
    *(
        tuple(f"op f(x: {each}) -> (y: f32[]) {{ y = 1 }}" for each in pair)
        for pair in [
            ("f32[N, N]", "f32[N, N2 = N]"),
            ("f32[N, 3]", "f32[N, C = 3]"),
            ("f32[N, N + 1]", "f32[N, P = N + 1]"),
            ("f32[M][N]", "f32[M, N]"),
            ("f32[*B, N]", "f32[..., N]"),
            ("f32[\u2026, N]", "f32[..., N]"),
            ("float32[N]", "f32[N]"),
            ("torch.bfloat16[N]", "bf16[N]"),
            ("double[N]", "f64[N]"),
            ("float[N]", "f32[N]"),
            ("bool = False", "bool = false"),
            ('"a" | "b" = a', '"a" | "b" = "a"'),
            ("int[2] = [1, 2]", "int[2] = (1, 2)"),
        ]
    ),
    (
        "op f(x: f32[N]) -> (a: f32[N], b: f32[N]) { return x, -x }",
        "op f(x: f32[N]) -> (a: f32[N], b: f32[N]) { a = x  b = -x }",
    ),
    (
        "op f(x: f32[N]) -> (a: f32[N], b: f32[N]) { a, b = x, -x }",
        "op f(x: f32[N]) -> (a: f32[N], b: f32[N]) { a = x  b = -x }",
    ),
    (
        "op f(a: f32[I, K], b: f32[K, J]) -> (c: f32[I, J]) { c = matmul(a, b) }",
        "op f(a: f32[I, K], b: f32[K, J]) -> (c: f32[I, J])"
        " { c = matmul(a, b, M = I, K = K, N = J) }",
    ),
    *(
        tuple(f'op f(x: f32[N], m: "a" | "b") -> (y: f32[P]) {{ {each} }}' for each in pair)
        for pair in [
            ("let P = N + 1  y = 1", "dim P = N + 1  y = 1"),
            ("dim P = N / 2  y = 1", "dim P = N // 2  y = 1"),
            ("dim P = 1  y = m == a", 'dim P = 1  y = m == "a"'),
        ]
    ),
    (GOOD.replace("y: T[N]", "y: T[n]").replace("= x", "= 1"), GOOD.replace("= x", "= 1")),
    ("fn g(v: float) = v", "fn g(v) = v"),
    ("fn g(v) { return v }", "fn g(v) = v"),
    ("def g(v) = v", "fn g(v) = v"),
    ("fn g(v) = np.exp(v)", "fn g(v) = exp(v)"),
]
MENDED = [
    *(tuple(map(OP.format, pair)) for pair in STATEMENTS),
    *(tuple(map(BATCHED.format, pair)) for pair in PLACED),
    *DEFINITIONS,
]


def faults(text):
    try:
        check_text(text)
    except SpecError as error:
        return error.diagnostics
    return ()


@pytest.mark.parametrize(
    ("wrong", "right"), MENDED, ids=[ascii(wrong) for wrong, _ in STATEMENTS + PLACED + DEFINITIONS]
)
def test_the_fix_is_what_was_meant(wrong, right):
    (only,) = faults(wrong)
    assert mended(only.fix).split() == right.split()
    assert not faults(mended(only.fix))


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("return np.exp(x) if True else 0;", "y = where(true, exp(x), 0)"),
        ("y = x.sum(dim=-1, keepdim=True).sqrt()", "y = sqrt(sum(x, N))"),
        ("y = 1 if x > 0 else -1 if x < 0 else 0", "y = where(x > 0, 1, where(x < 0, -1, 0))"),
        ("y[i, j] = x[i, j - 1] * w[j]", "y = x[N = index(N) - 1, else 0] * w"),
        (
            "e = np.exp(x - np.max(x, axis=1))\n    return e / e.sum(1)",
            "let e = exp(x - max(x, N)) y = e / sum(e, N)",
        ),
    ],
)
def test_slips_within_slips_are_mended_one_by_one(wrong, right):
    text = OP.format(wrong)
    for _ in range(10):
        if found := faults(text):
            text = mended(found[0].fix)
    assert text.split() == OP.format(right).split()


@pytest.mark.parametrize(
    ("wrong", "message", "hint"),
    [
        *(
            (OP.format(body), message, hint)
            for body, message, hint in [
                ("", "the output `y` is never given a value", "add `y = ...`"),
                ("y = x.T", "there is no `.T`", "line up by the names"),
                ("y = x.reshape(M, -1)", "there is no `.reshape`", "index(A) * B"),
                ("y = np.einsum('ij,j->i', x, w)", "there is no `np.einsum`", "sum(a * b, K)"),
                ("y = dot(x, w)", "no function or op called `dot`", "sum(a * b, K)"),
                ("y = (x + 1) @ w", "there is no `@`", "sum(a * b, K)"),
                ("y = zeros_like(x)", "no function or op called", "the number alone"),
                ("y = x / len(w)", "no function or op called `len`", "is its size"),
                ("y = w[1:]", "there are no slices", "index(P) + 1"),
                ("y = x  y += w", "there is no `+=`", "a name has one value"),
                ("y = x  y[0] = 1", "all at once", "where(index(N) == 0"),
                ("x = x - 1  y = x", "`x` cannot be given another value", "new name"),
                ("y = d  let d = x", "`d` is used before it has a value", "what follows"),
                ("x * 2  y = x", "this is not a statement", "y = ..."),
                ("y = x\n    print(y)", "this is not a statement", "`let`"),
                ("y = x  example (x = 1) -> [1]", "expected `(`", "-> (y = [3.0, 4.0])"),
                ("let g = lambda v: v  y = x", "there is no `lambda`", "fn f(v)"),
                ("y = 2x", "not a valid number", "2 * x"),
                ("y = w[N = i]", "`i` is not defined", "index(N)"),
                ("y = cumsum(x)", "along which dimension", "this value has M, N"),
                ("y = where(x = 0, 1, x)", "cannot follow one with a name", "`==`"),
                ("y = where(w is None, x, w)", "there is no `is`", "a value as its default"),
                ("y = sum(x[i] for i in range(N))", "there are no loops", "sum(e, N)"),
                ("for i in range(N):\n        y[i] = x[i]", "there are no loops", "every element"),
                ("for (i = 0, i < N) { d = x }\n    y = d", "there are no loops", "every element"),
                ("if k > 0:\n        y = x\n    else:\n        y = w", "there is no `if`", "where"),
                ("import numpy as np\n    y = x", "there are no imports", "in scope"),
                ('y = x\n    """Late."""', "a string cannot stand alone", "comes first"),
                ('y = x  reference "numpy.copy(x)"', "uses `numpy`", "`np`"),
            ]
        ),
        ("op f(x) -> (y: f32[]) { y = x }", "`x` needs a type", "x: f32[..., N]"),
        ("op f(x: Tensor) -> (y: f32[]) { y = x }", "no type called `Tensor`", "f32[M, N]"),
        ("op f(m: str) -> (y: f32[]) { y = 1 }", "no type called `str`", '"sum" | "mean"'),
        ("op f(x: u32[N]) -> (y: f32[]) { y = 1 }", "no dtype called `u32`", "u8 i8"),
        ("op f(x: [N]) -> (y: f32[]) { y = 1 }", "needs a dtype", "f32[N]"),
        ("op f(x: f32(N)) -> (y: f32[]) { y = 1 }", "expected a dtype", "f32[N]"),
        ("op f(x: f32[:, :]) -> (y: f32[]) { y = 1 }", "needs a name", "T[M, N]"),
        ("op f(x: f32[] = None) -> (y: f32[]) { y = x }", "there is no `None`", "T[N] = 0"),
        ("op f(x: Optional[f32[N]]) -> (y: f32[]) { y = 1 }", "no `Optional`", "T[N] = 0"),
        ("op f(x: f32[N]) { y = x }", "expected `->`", "-> (y: f32[N])"),
        ("op f(x: f32[N]) -> (y: f32[N]) = x", "expected `{`", "between `{` and `}`"),
        ("op f(x: f32[N]) -> (x: f32[N]) { x = x + 1 }", "already defined", "`out=`"),
        ("op f(x: f32[N], d: int) -> (y: f32[]) { y = sum(x, d) }", "a dimension", "`d: axis`"),
        (f"@jit\n{GOOD}", "there are no decorators", "need none"),
        ("def f(x):\n    return np.exp(x)", "starts with `op` or `fn`", "op f(x: f32[N])"),
        (f"import numpy as np\nimport torch\n{GOOD}", "found `import`", "holds only"),
    ],
    ids=lambda value: ascii(value[-34:]),
)
def test_what_has_no_one_fix_is_explained(wrong, message, hint):
    (only,) = faults(wrong)
    assert message in only.message
    assert hint in only.hint
    assert not only.fix
