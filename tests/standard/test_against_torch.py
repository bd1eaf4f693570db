"""Values and gradients at kinks, extremes and special values, beside torch's in f32 and f64.

An element must be near one of the two: so it is right, or else wrong just as torch's is. Where
torch's own result or gradient is NaN, any gradient will do.
"""

from functools import partial
from itertools import product
from math import inf, nan

import pytest
import torch
from torch.nn import functional

from opgen import ops

pytestmark = pytest.mark.usefixtures("target")


def crossed(*choices):
    """Inputs that between them hold each combination."""
    return list(zip(*product(*choices), strict=True))


SIZES = [0.0, 1e-30, 1e-6, 0.5, 1, 1.5, 2.5, 3, 10, 20, 21, 50, 88, 100, 1e4, 1e20, 3e38, inf]
NUMBERS = [*SIZES, *(-size for size in SIZES), nan]
FEW = [0.0, -0.0, 1e-25, 0.5, 1, -1, 2, -3, 100, -100, 1e25, inf, -inf, nan]
PAIRS = crossed(FEW, FEW)
TRIPLES = crossed(*[[-inf, -1, 0, 1, inf, nan]] * 3)
ROWS = [
    [0, 0, 0],
    [2, 2, 2],
    [0, 2, 3],
    [0, 0, -3],
    [1, 5, 5],
    [-5, 5, 1],
    [1000, 1000, -1000],
    [40000, 40001, 40005],
    [1e-12, 2e-12, -4e-12],
    [1e12, -2e12, 4e12],
    [-inf, 0, 1],
    [-inf, -inf, -inf],
    [inf, 0, 1],
    [inf, -inf, 1],
    [1, nan, 2],
]
PROBABILITIES = [0, 1e-6, 0.25, 1]

CASES = {}


def case(name, peer, *inputs, **keywords):
    title = "-".join([name, *(f"{key}={value}" for key, value in keywords.items())])
    CASES[title] = partial(getattr(ops, name), **keywords), peer, inputs


def alike(module, names, *inputs, **keywords):
    for name in names.split():
        case(name, partial(getattr(module, name), **keywords), *inputs, **keywords)


alike(torch, "negative reciprocal abs square sqrt rsqrt floor ceil round trunc", NUMBERS)
alike(torch, "exp exp2 expm1 log log2 log10 log1p erf erfc", NUMBERS)
alike(torch, "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", NUMBERS)
alike(torch, "isnan isinf isfinite logical_not", NUMBERS)
alike(torch, "sign", NUMBERS[:-1])
alike(functional, "relu leaky_relu elu selu hardsigmoid hardswish", NUMBERS)
alike(functional, "sigmoid logsigmoid softplus gelu silu mish", NUMBERS)
alike(functional, "gelu", NUMBERS, approximate="tanh")
alike(functional, "elu", NUMBERS, alpha=0.5)
alike(functional, "softplus", NUMBERS, beta=-2.0, threshold=5.0)
alike(torch, "multiply divide remainder pow hypot atan2 logaddexp maximum minimum", *PAIRS)
alike(torch, "logical_and logical_or logical_xor", *PAIRS)
alike(torch, "clip", *TRIPLES)

for name, peer in {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
    "min": torch.amin,
    "argmax": torch.argmax,
    "argmin": torch.argmin,
    "any": torch.any,
    "all": torch.all,
    "var": partial(torch.var, correction=0),
    "std": partial(torch.std, correction=0),
    "logsumexp": torch.logsumexp,
    "cumsum": torch.cumsum,
    "cumprod": torch.cumprod,
    "softmax": torch.softmax,
    "log_softmax": torch.log_softmax,
}.items():
    case(name, partial(peer, dim=1), ROWS, axis=1)
# torch picks one formula for the gradients of all rows, by whether any row has a zero.
case("prod", lambda x: torch.stack([row.prod() for row in x]), ROWS, axis=1)
for order in (2, 1, 0, 3, 0.5, -1, inf, -inf):
    norm = partial(torch.linalg.vector_norm, ord=order, dim=1)
    case("vector_norm", norm, ROWS, ord=order, axis=1)
case("layer_norm", lambda x: functional.layer_norm(x, (3,)), ROWS)
case("rms_norm", lambda x: functional.rms_norm(x, (3,), eps=1e-6), ROWS)
alike(functional, "group_norm", ROWS, num_groups=1)

for name, inputs in {
    "mse_loss": PAIRS,
    "huber_loss": PAIRS,
    "kl_div": crossed(NUMBERS, PROBABILITIES),
    # At a logit of -inf, torch gives NaN where the loss is inf.
    "binary_cross_entropy_with_logits": crossed([x for x in NUMBERS if x != -inf], PROBABILITIES),
}.items():
    case(name, partial(getattr(functional, name), reduction="none"), *inputs)


def outcomes(function, inputs, dtype):
    """The result, and then the gradient of each input."""
    tensors = [torch.tensor(x, dtype=torch.float32).to(dtype).requires_grad_() for x in inputs]
    y = function(*tensors)
    gradients = [torch.zeros_like(x) for x in tensors]
    if y.requires_grad:
        weights = (torch.arange(y.numel()) % 4 + 1).view(y.shape).to(dtype) / 4
        gradients = torch.autograd.grad(y, tensors, weights, materialize_grads=True)
    return [each.detach().float() for each in (y, *gradients)]


def near(ours, theirs, slack):
    return torch.isclose(ours, theirs, rtol=2e-6, atol=0, equal_nan=True) | (
        (ours - theirs).abs() <= slack
    )


@pytest.mark.parametrize("title", CASES)
def test_as_good_as_torch(title):
    function, peer, inputs = CASES[title]
    found = outcomes(function, inputs, torch.float32)
    singles, doubles = (outcomes(peer, inputs, dtype) for dtype in (torch.float32, torch.float64))
    undefined, problems = singles[0].isnan().view(len(inputs[0]), -1).any(1), []
    for at, (ours, single, double) in enumerate(zip(found, singles, doubles, strict=True)):
        # Where terms cancel, twice torch's own error is allowed. A subnormal result may be 0.
        slack = 2 * (single - double).abs().nan_to_num(0, 0) + torch.finfo().tiny
        # Terms of about 1 can cancel to nothing even in f64, as in torch's `gelu` at -10.
        slack += (double == 0) * 2.0**-53
        if at and ours.ndim == 2:  # So can those of a row's gradient, where torch may be lucky.
            slack += 1e-5 * double.abs().nan_to_num(0, 0).amax(1, keepdim=True)
        right = near(ours, single, 0) | near(ours, double, slack)
        if at:
            right |= single.isnan()
            right[undefined] = True
        for place in (~right).nonzero().tolist():
            what, given = f"gradient {at}" if at else "value", [x[place[0]] for x in inputs]
            problems.append(f"{what} at {given} is {ours[*place]}, not {double[*place]}")
    assert not problems, "\n".join(problems)
