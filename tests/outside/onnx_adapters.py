"""ONNX operators as calls of standard ops.

An adapter takes a node's inputs and attributes, and makes one call. It may rename attributes and
reshape arrays, and computes nothing. An attribute that it does not know is a TypeError.
"""

from functools import partial

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from opgen import ops


class LeftOut(Exception):
    """The case needs a feature that the op does not claim."""


def lacks(feature, needed):
    if needed:
        raise LeftOut(feature)


def binary(op):
    def adapter(*inputs):
        lacks("other than two operands", len(inputs) != 2)
        lacks("operands of different dtypes", inputs[0].dtype != inputs[1].dtype)
        return op(*inputs)

    return adapter


def reduction(op):
    def adapter(x, given=(), axes=(), keepdims=1, noop_with_empty_axes=0):
        axis = tuple(map(int, (*given, *axes))) or (() if noop_with_empty_axes else None)
        return op(x, axis=axis, keepdims=bool(keepdims))

    return adapter


def global_pool(op):
    return lambda x, **named: op(x, axis=tuple(range(2, x.ndim)), keepdims=True, **named)


def position(op):
    def adapter(x, axis=0, keepdims=1, select_last_index=0):
        lacks("the last of equal extremes", select_last_index)
        return op(x, axis, keepdims=bool(keepdims))

    return adapter


def scan(op):
    def adapter(x, axis, exclusive=0, reverse=0):
        lacks("exclusive or reversed scans", exclusive or reverse)
        lacks("scans that keep a narrow integer dtype", x.dtype == np.int32)
        return op(x, int(axis))

    return adapter


def norm(op):
    """ONNX normalises the axes from `axis` on as one."""

    def adapter(x, *affine, axis=-1, epsilon=1e-5):
        rows = x.reshape(*x.shape[:axis], -1)
        return op(rows, *(each.ravel() for each in affine), eps=epsilon).reshape(x.shape)

    return adapter


def standard(op, **constants):
    """For an op whose constants are fixed, where ONNX has attributes with these defaults."""

    def adapter(*inputs, **given):
        fixed, default = zip(*constants.values(), strict=True)
        found = tuple((dict(zip(constants, default, strict=True)) | given).values())
        lacks("other constants in an activation", not np.allclose(found, fixed))
        return op(*inputs)

    return adapter


def window(x, kernel_shape, strides=1, dilations=1, pads=(0, 0), auto_pad="NOTSET"):
    """torch's stride, padding and dilation."""
    if auto_pad.startswith("SAME"):
        extent = (np.array(kernel_shape) - 1) * dilations + 1
        total = np.maximum(extent - 1 - (np.array(x.shape[2:]) - 1) % strides, 0)
        pads = (*(total // 2), *(total - total // 2))
    before, after = np.reshape(pads, (2, -1)).tolist()
    lacks("padding that differs between the sides", before != after)
    return {"stride": strides, "padding": before if any(before) else 0, "dilation": dilations}


def conv(x, w, b=None, group=1, kernel_shape=None, **named):
    op = {3: ops.conv1d, 4: ops.conv2d}[x.ndim]
    return op(x, w, b, groups=group, **window(x, w.shape[2:], **named))


def conv_transpose(x, w, b=None, group=1, kernel_shape=None, output_padding=0, **named):
    lacks("windows of one or three axes", x.ndim != 4)
    lacks("a given output shape", {"output_shape", "auto_pad"} & named.keys())
    settings = window(x, w.shape[2:], **named)
    return ops.conv_transpose2d(x, w, b, output_padding=output_padding, groups=group, **settings)


def pool(x, kernel_shape, ceil_mode=0, **named):
    lacks("windows of one or three axes", x.ndim != 4)
    settings = window(x, kernel_shape, **named)
    lacks("padding over half of a window", np.any(2 * np.array(settings["padding"]) > kernel_shape))
    return {"kernel_size": kernel_shape, "ceil_mode": bool(ceil_mode), **settings}


def max_pool(x, storage_order=0, **named):
    return ops.max_pool2d(x, **pool(x, **named))


def average_pool(x, count_include_pad=0, **named):
    settings = pool(x, **named)
    lacks("a dilated average", np.any(np.array(settings.pop("dilation")) != 1))
    return ops.avg_pool2d(x, count_include_pad=bool(count_include_pad), **settings)


def attention(q, k, v, mask=None, *cache, scale=None, is_causal=0, **named):
    heads = named.pop("q_num_heads", None), named.pop("kv_num_heads", None)
    sliding = [named.pop(f"{side}_window_size", -1) >= 0 for side in ("left", "right")]
    lacks("a cache of keys, or their lengths", cache)
    lacks("an additive mask", mask is not None and mask.dtype != bool)
    lacks("a sliding window", any(sliding))
    changes = {"softcap", "score_mod", "prob_mod", "softmax_precision"} & named.keys()
    lacks("capped or rewritten scores", changes)
    assert named.keys() <= {"qk_matmul_output_mode"}
    if packed := q.ndim == 3:
        q, k, v = map(split_heads, (q, k, v), (*heads, heads[1]))
    groups = k.shape[1]
    mask = (
        None if mask is None else grouped(np.broadcast_to(mask, (*q.shape[:3], k.shape[2])), groups)
    )
    y = ops.attention(*(grouped(x, groups) for x in (q, k, v)), mask, bool(is_causal), scale)
    y = y.reshape(*q.shape[:3], -1)
    return join_heads(y) if packed else y


def split_heads(x, heads):
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def join_heads(x):
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


def grouped(x, groups):
    return x.reshape(len(x), groups, -1, *x.shape[2:])


def rotary_embedding(x, cos, sin, ids=None, interleaved=0, rotary_embedding_dim=0, num_heads=0):
    lacks("interleaved, partial or looked-up angles", interleaved or rotary_embedding_dim)
    lacks("interleaved, partial or looked-up angles", ids is not None)
    return ops.rope(x, cos[:, None], sin[:, None])


def gemm(a, b, c=None, alpha=1, beta=1, transA=0, transB=0):
    lacks("a scaled product or a matrix of biases", (alpha, beta) != (1, 1))
    lacks("a scaled product or a matrix of biases", c is not None and c.ndim > 1 and len(c) > 1)
    weight = b if transB else b.T
    bias = None if c is None else np.broadcast_to(c.ravel(), len(weight))
    return ops.linear(a.mT if transA else a, weight, bias)


def matmul(a, b):
    lacks("products of vectors", min(a.ndim, b.ndim) == 1)
    return ops.matmul(a, b)


def divide(a, b):
    lacks("division that truncates", a.dtype.kind in "iu")
    return ops.divide(a, b)


def mod(a, b, fmod=0):
    lacks("division that truncates", fmod)
    return ops.remainder(a, b)


def isinf(x, detect_negative=1, detect_positive=1):
    lacks("infinities of one sign", not (detect_negative and detect_positive))
    return ops.isinf(x)


def cross_entropy(scores, labels, weights=None, reduction="mean", ignore_index=-100):
    lacks("reduced or weighted losses", reduction != "none" or weights is not None)
    return ops.cross_entropy(scores, labels, 1, ignore_index)


def batch_norm(x, weight, bias, mean, variance, epsilon=1e-5, training_mode=0):
    lacks("batch statistics, or ONNX's random numbers", training_mode)
    return ops.batch_norm(x, mean, variance, weight, bias, eps=epsilon)


def dropout(x, probability=0.5, training=False, seed=0, ratio=None):
    lacks("batch statistics, or ONNX's random numbers", training and probability)
    return ops.dropout(x, seed, 0)


def pad(x, pads, value=0, axes=None, mode="constant"):
    sides = zip(range(x.ndim) if axes is None else axes, *pads.reshape(2, -1).tolist(), strict=True)
    (axis, *amounts), *others = (side for side in sides if any(side[1:]))
    lacks("padding along several axes, or from the data", others or mode != "constant")
    return ops.pad(x, *amounts, int(axis), np.asarray(value).item())


def gather(x, ids, axis=0):
    lacks("negative positions", ids.min() < 0)
    table = np.moveaxis(x, axis, 0)
    rows = ops.embedding(table.reshape(len(table), -1), ids).reshape(ids.shape + table.shape[1:])
    return np.moveaxis(rows, range(ids.ndim), range(axis, axis + ids.ndim))


def scatter_elements(x, index, updates, axis=0, reduction="none"):
    lacks("scatters that do not add", reduction != "add")
    return ops.scatter_add(x, axis, index, updates)


def one_hot(ids, depth, values, axis=-1):
    lacks("values other than 0 and 1", values.tolist() != [0, 1])
    return np.moveaxis(ops.one_hot(ids, int(depth), values.dtype), -1, axis)


def transpose(x, perm=None):
    lacks("other permutations of axes", perm != [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])
    return ops.matrix_transpose(x)


def bit_shift(x, y, direction):
    return {"LEFT": ops.bitwise_left_shift, "RIGHT": ops.bitwise_right_shift}[direction](x, y)


SAME_NAME = (
    "Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Clip Cos Cosh Equal Erf Exp Expm1 Floor GeGLU"
    " Gelu Greater HardSwish IsNaN Less Log Log1p Mish Reciprocal Relu Round Sigmoid Sign Sin Sinh"
    " Softmax Softplus Sqrt Tan Tanh Where"
)
SELU = {"alpha": (1.6732632, 1.6732632), "gamma": (1.050701, 1.050701)}

ADAPTERS = {name: getattr(ops, name.lower()) for name in SAME_NAME.split()} | {
    "And": ops.logical_and,
    "ArgMax": position(ops.argmax),
    "ArgMin": position(ops.argmin),
    "Attention": attention,
    "AveragePool": average_pool,
    "BatchNormalization": batch_norm,
    "BitShift": bit_shift,
    "BitwiseAnd": ops.bitwise_and,
    "BitwiseNot": ops.bitwise_invert,
    "BitwiseOr": ops.bitwise_or,
    "BitwiseXor": ops.bitwise_xor,
    "Cast": lambda x, to: ops.cast(x, tensor_dtype_to_np_dtype(to)),
    "CastLike": lambda x, like: ops.cast(x, like.dtype),
    "Concat": lambda *inputs, axis: binary(partial(ops.concat, axis=axis))(*inputs),
    "ConstantOfShape": lambda shape, value: ops.full(shape.tolist(), value.item(), value.dtype),
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "CumProd": scan(ops.cumprod),
    "CumSum": scan(ops.cumsum),
    "Div": divide,
    "Dropout": dropout,
    "Elu": ops.elu,
    "FlexAttention": attention,
    "Gather": gather,
    "GatherElements": lambda x, indices, axis=0: ops.take_along_axis(x, indices, axis),
    "Gemm": gemm,
    "GlobalAveragePool": global_pool(ops.mean),
    "GlobalLpPool": lambda x, p=2: global_pool(ops.vector_norm)(x, ord=p),
    "GlobalMaxPool": global_pool(ops.max),
    "GreaterOrEqual": ops.greater_equal,
    "GroupNormalization": lambda x, w, b, num_groups, epsilon=1e-5: ops.group_norm(
        x, num_groups, w, b, epsilon
    ),
    "HardSigmoid": standard(ops.hardsigmoid, alpha=(1 / 6, 0.2), beta=(0.5, 0.5)),
    "InstanceNormalization": lambda x, w, b, epsilon=1e-5: ops.group_norm(x, len(w), w, b, epsilon),
    "IsInf": isinf,
    "LayerNormalization": norm(ops.layer_norm),
    "LeakyRelu": lambda x, alpha=0.01: ops.leaky_relu(x, alpha),
    "LessOrEqual": ops.less_equal,
    "LogSoftmax": ops.log_softmax,
    "MatMul": matmul,
    "Max": binary(ops.maximum),
    "MaxPool": max_pool,
    "Min": binary(ops.minimum),
    "Mod": mod,
    "Mul": ops.multiply,
    "Neg": ops.negative,
    "Not": ops.logical_not,
    "OneHot": one_hot,
    "Or": ops.logical_or,
    "Pad": pad,
    "Pow": binary(ops.pow),
    "Range": lambda *ends: ops.arange(*map(float, ends), ends[0].dtype),
    "ReduceL1": reduction(partial(ops.vector_norm, ord=1)),
    "ReduceL2": reduction(ops.vector_norm),
    "ReduceLogSumExp": reduction(ops.logsumexp),
    "ReduceMax": reduction(ops.max),
    "ReduceMean": reduction(ops.mean),
    "ReduceMin": reduction(ops.min),
    "ReduceProd": reduction(ops.prod),
    "ReduceSum": reduction(ops.sum),
    "RMSNormalization": norm(ops.rms_norm),
    "RotaryEmbedding": rotary_embedding,
    "ScatterElements": scatter_elements,
    "Selu": standard(ops.selu, **SELU),
    "SoftmaxCrossEntropyLoss": cross_entropy,
    "Sub": ops.subtract,
    "Sum": binary(ops.add),
    "SwiGLU": standard(ops.swiglu, alpha=(1, 1)),
    "Swish": standard(ops.silu, alpha=(1, 1)),
    "Transpose": transpose,
    "Trilu": lambda x, k=0, upper=1: (ops.triu if upper else ops.tril)(x, int(k)),
    "Xor": ops.logical_xor,
}
