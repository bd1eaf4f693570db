"""Ops in PyTorch: autograd, the dispatcher and the compiler. Importing this imports torch."""

from opgen.integrations.torch.library import custom_op

__all__ = ["custom_op"]
