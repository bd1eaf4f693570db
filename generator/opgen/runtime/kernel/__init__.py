"""The language that generated kernels are written in, on both targets.

It is ordinary Python that emits LLVM IR, and `bridge` makes it callable from numba. A kernel's one
argument is a `Frame`, whose numba type carries the tiling key: that is how one text compiles to
every dtype, loop form and layout.
"""
