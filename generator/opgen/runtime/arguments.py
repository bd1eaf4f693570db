"""The words through which a launcher hands one call's addresses and numbers to its kernels.

Every kernel of an op gets the same *cells*: one for each input, each output, the workspace and the
fault word, and then one for each scalar. A cell is three 64-bit words:

    0   an address; a bool or an integer; or the real part, as f64
    1   the imaginary part, as f64
    2   the real and the imaginary part, as two f32

A number is held in both precisions so that an f32 kernel needs no f64 instruction to read it.
"""

CELL_WORDS = 3

FAULT_VALUE_BITS = 48
"""The fault word starts at 0, and kernels raise it to the greatest fault that they meet.

A fault holds the dimension's number in the op's `checked` list, from 1, above these bits. In them
it holds the position, clamped to fit, plus `FAULT_BIAS`.
"""
FAULT_BIAS = 1 << (FAULT_VALUE_BITS - 1)
