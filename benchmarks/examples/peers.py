"""Each example as a skilled user writes it in torch, under the op's name and with its keywords."""

import math

import torch
import torch.nn.functional as F

_CHUNK = 64


def rope(x, cos, sin):
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def grouped_attention(q, k, v, causal):
    return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)


def dequantize_int4(packed, scales, zeros):
    levels = torch.stack([packed & 0xF, packed >> 4], -1).view(*scales.shape, -1)
    return ((levels - zeros[..., None]) * scales[..., None]).flatten(1)


def linear_gelu(x, weight, bias):
    return F.gelu(F.linear(x, weight, bias))


def add_rms_norm(x, residual, weight):
    stream = x + residual
    return F.rms_norm(stream, weight.shape, weight, 1e-6), stream


def cross_entropy(logits, labels):
    return F.cross_entropy(logits, labels, reduction="none")


def conv2d(x, weight, bias, padding):
    return F.conv2d(x, weight, bias, padding=padding)


def sobel(image):
    """Slices are faster than a convolution with one channel, and the compiler fuses them."""
    padded = F.pad(image, (1, 1, 1, 1), mode="replicate")
    across = padded[..., 2:] - padded[..., :-2]
    across = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    down = padded[:, 2:] - padded[:, :-2]
    down = down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]
    return torch.sqrt(across * across + down * down)


def resize_bilinear(image, height, width):
    return F.interpolate(image, (height, width), mode="bilinear")


def histogram(image):
    return torch.stack([torch.bincount(plane.flatten(), minlength=256) for plane in image])


def black_scholes(spot, strike, years, volatility, rate):
    spread = volatility * years.sqrt()
    d1 = (torch.log(spot / strike) + rate * years) / spread + 0.5 * spread
    discounted = strike * torch.exp(-rate * years)
    call = spot * torch.special.ndtr(d1) - discounted * torch.special.ndtr(d1 - spread)
    return call, call - spot + discounted


def _decays(factor, length, dtype):
    """The matrix by which a row becomes its running sum with that decay."""
    steps = torch.arange(length, dtype=dtype)
    return (factor ** (steps - steps[:, None]).clamp(min=0)).triu()


def moving_average(prices, alpha):
    """torch has no such scan, so this is a product within chunks and another between them."""
    days, first = prices.shape[-1], prices[:, :1]
    chunks = F.pad(prices - first, (0, -days % _CHUNK)).unflatten(-1, (-1, _CHUNK))
    within = _decays(1 - alpha, _CHUNK, prices.dtype)
    local = chunks @ (alpha * within)
    ends = local[..., -1] @ _decays((1 - alpha) ** _CHUNK, chunks.shape[1], prices.dtype)
    carried = F.pad(ends[:, :-1], (1, 0))[..., None]
    return torch.addcmul(local, carried, (1 - alpha) * within[0]).flatten(1)[:, :days] + first


def max_drawdown(prices):
    return 1 - (prices / prices.cummax(-1).values).amin(-1)


def rolling_volatility(returns, window):
    return returns.unfold(-1, window, 1).std(-1) * math.sqrt(252)


def book_exposure(quantity, sensitivity, book, books):
    exposure = sensitivity.new_zeros(books, sensitivity.shape[1])
    return exposure.index_add_(0, book, quantity[:, None] * sensitivity)


def gravity(position, mass, softening):
    """With an array for each coordinate, vectors lie along the bodies and not along the 3."""
    dx, dy, dz = (each - each[:, None] for each in position.T.contiguous())
    pull = mass * torch.rsqrt(dx * dx + dy * dy + dz * dz + softening**2) ** 3
    return torch.stack([(pull * each).sum(1) for each in (dx, dy, dz)], 1)


def pairwise_distances(a, b):
    return torch.cdist(a, b)


def heat_step(u, rate):
    padded = F.pad(u, (1, 1, 1, 1))
    around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    return u + rate * (around - 4 * u)


def wave_step(u, previous, speed, dt):
    around = sum(u.roll(shift, axis) for axis in range(3) for shift in (1, -1))
    return 2 * u - previous + (speed * dt) ** 2 * (around - 6 * u)
