"""Trains a one-block transformer twice, with opgen's ops and with torch's, and prints both losses.

The task is to continue sequences that count upwards in steps of 1 to 3.
"""

from types import SimpleNamespace

import torch
from torch.nn import functional

from opgen import ops

VOCABULARY, LENGTH, BATCH = 50, 16, 8
HEADS, WIDTH, HIDDEN = 4, 64, 172
RATE, STEPS = 1e-2, 30


class AdamW:
    """`torch.optim.AdamW`, in one pass over each parameter."""

    def __init__(self, parameters, lr):
        self.states = [(p, torch.zeros_like(p), torch.zeros_like(p)) for p in parameters]
        self.lr, self.steps = lr, 0

    def zero_grad(self):
        for param, _, _ in self.states:
            param.grad = None

    @torch.no_grad()
    def step(self):
        self.steps += 1
        for state in self.states:
            param, mean, square = state
            ops.adamw_step(param, param.grad, mean, square, self.steps, self.lr, out=state)


def rotate(x, cos, sin):
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


OPGEN = SimpleNamespace(
    norm=ops.rms_norm,
    rope=ops.rope,
    swiglu=ops.swiglu,
    loss=lambda logits, target: ops.mean(ops.cross_entropy(logits, target)),
    optimizer=AdamW,
)
TORCH = SimpleNamespace(
    norm=lambda x, weight: functional.rms_norm(x, weight.shape, weight, eps=1e-6),
    rope=rotate,
    swiglu=lambda gate, up: functional.silu(gate) * up,
    loss=lambda logits, target: functional.cross_entropy(logits.flatten(0, 1), target.flatten()),
    optimizer=torch.optim.AdamW,
)


class Model(torch.nn.Module):
    """The products and the attention are torch's either way. `parts` has all the rest."""

    def __init__(self, parts):
        super().__init__()
        self.parts = parts
        self.embed = torch.nn.Embedding(VOCABULARY, WIDTH)
        self.qkv = torch.nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.mix = torch.nn.Linear(WIDTH, WIDTH, bias=False)
        self.gate_and_up = torch.nn.Linear(WIDTH, 2 * HIDDEN, bias=False)
        self.down = torch.nn.Linear(HIDDEN, WIDTH, bias=False)
        self.head = torch.nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.gains = torch.nn.ParameterList(torch.ones(WIDTH) for _ in range(3))
        pairs = WIDTH // HEADS // 2
        angles = torch.arange(LENGTH)[:, None] * 1e4 ** (-torch.arange(pairs) / pairs)
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def forward(self, tokens, target):
        parts, x = self.parts, self.embed(tokens)
        heads = self.qkv(parts.norm(x, self.gains[0])).unflatten(-1, (3, HEADS, -1))
        q, k, v = heads.permute(2, 0, 3, 1, 4)
        q, k = parts.rope(q, self.cos, self.sin), parts.rope(k, self.cos, self.sin)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        gate, up = self.gate_and_up(parts.norm(x, self.gains[1])).chunk(2, -1)
        x = x + self.down(parts.swiglu(gate, up))
        return parts.loss(self.head(parts.norm(x, self.gains[2])), target)


def train(parts, dtype=torch.float32):
    """The loss at each step. Every run has the same first weights and the same batches."""
    torch.manual_seed(0)
    model = Model(parts).to(dtype)
    optimizer = parts.optimizer(model.parameters(), lr=RATE)
    losses = []
    for _ in range(STEPS):
        start, stride = torch.randint(VOCABULARY, (BATCH, 1)), torch.randint(1, 4, (BATCH, 1))
        text = (start + stride * torch.arange(LENGTH + 1)) % VOCABULARY
        loss = model(text[:, :-1], text[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    print("step     opgen     torch  difference")
    for step, (ours, theirs) in enumerate(zip(train(OPGEN), train(TORCH), strict=True), 1):
        print(f"{step:4}  {ours:.6f}  {theirs:.6f}  {ours - theirs:10.1e}")
