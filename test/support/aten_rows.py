"""Tables of PyTorch functions, each of one tensor, that reach every converter between them."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import float16, int32

aten = torch.ops.aten


def other(x):
    """A second operand, which broadcasts."""
    return x.flip(-1)[0] if x.ndim > 1 else x.roll(1) if x.ndim else x * x


def places(*shape, below):
    return (torch.arange(math.prod(shape)) * 7 % below).view(shape)


def weights(x, *shape):
    return torch.arange(math.prod(shape)).view(shape).double().mul(0.7).sin().to(x.dtype)


def each(names, wrap=lambda function: function, space=aten):
    return {name: wrap(getattr(space, name)) for name in names.split()}


def binary(function):
    return lambda x: (function(x, other(x)), function(x, 2))


def convolved(x, size, groups=1, transposed=False, **geometry):
    spatial, channels = x.ndim - 2, x.shape[1]
    conv = getattr(F, f"conv_transpose{spatial}d" if transposed else f"conv{spatial}d")
    shape = (channels, 6 // groups) if transposed else (6, channels // groups)
    filters = weights(x, *shape, *[size] * spatial) * x.flatten()[0]
    return conv(x, filters, weights(x, 6) * x.flatten()[1], groups=groups, **geometry)


def pooled(name, x, *args, **keywords):
    return getattr(F, f"{name}{x.ndim - 2}d")(x, *args, **keywords)


def resized(x, **keywords):
    return F.interpolate(x, mode=("linear", "bilinear", "trilinear")[x.ndim - 3], **keywords)


def attended(x, heads=None, **keywords):
    key = x.flip(-2)[:, :heads]
    return F.scaled_dot_product_attention(x, key, key.cos(), enable_gqa=bool(heads), **keywords)


def blind_first_row(x):
    return torch.ones(x.shape[-2], x.shape[-2], dtype=torch.bool).tril(-1)


def recurrent(op, gates, x, states=1):
    sizes = [(3 * gates, x.shape[2]), (3 * gates, 3), (3 * gates,), (3 * gates,)]
    parameters = [weights(x, *size) * scale for scale in (0.5, -0.3) for size in sizes]
    start = weights(x, 2, x.shape[0], 3)
    return op(
        x, [start, -start] if states == 2 else start, parameters, True, 1, 0.0, False, True, True
    )


def fused_attention(x, mask=None, kind=None):
    n = x.shape[2]
    parameters = [weights(x, *shape) / 3 for shape in ((3 * n, n), (3 * n,), (n, n), (n,))]
    return aten._native_multi_head_attention(x, x, x, n, 2, *parameters, mask, True, True, kind)


def fused_encoder(x, uses_gelu, norm_first):
    n = x.shape[2]
    attention = [weights(x, *shape) / 3 for shape in ((3 * n, n), (3 * n,), (n, n), (n,))]
    rest = [weights(x, *shape) + 0.5 for shape in (*[(n,)] * 4, (5, n), (5,), (n, 5), (n,))]
    return aten._transformer_encoder_layer_fwd(
        x, n, 2, *attention, uses_gelu, norm_first, 1e-5, *rest
    )


def batch_norm(x, training):
    mean, variance = weights(x, x.shape[1]), weights(x, x.shape[1]) + 2
    return F.batch_norm(x, mean, variance, -variance, mean * 2, training), mean, variance


def bags(x, mode):
    indices, offsets = places(7, below=x.shape[0]), torch.tensor([0, 2, 2, 5])
    return F.embedding_bag(indices, x.flatten(1), offsets, mode=mode, padding_idx=1)


def scattered(x, how, **keywords):
    return x.scatter_reduce(-1, places(*x.shape, below=2), x.flip(0), how, **keywords)


def in_place(x):
    y = x.clone()
    y[..., 1:3] = 5
    y[1] += x[0]
    y[..., ::2].mul_(2)
    y.diagonal(1).zero_()
    return y


ELEMENTWISE = {
    **each("abs neg sign relu ceil floor round trunc isnan isinf logical_not"),
    **each("acos acosh asin asinh atan atanh cos cosh erf erfc exp expm1 log log10 log1p log2"),
    **each("reciprocal rsqrt sigmoid sin sinh sqrt tan tanh"),
    **each("add sub mul div eq ne lt le gt ge fmod remainder clamp_min clamp_max", binary, torch),
    **each("maximum minimum atan2", lambda f: lambda x: f(x, other(x))),
    **each("logical_and logical_or logical_xor", lambda f: lambda x: f(x.floor(), other(x) > 0)),
    "scalars": lambda x: [op.Scalar(x, 3) for op in (aten.add, aten.sub, aten.mul, aten.div)],
    "fma": lambda x: torch.ops.prims.fma(x, x, -x),
    "alpha": lambda x: torch.sub(x, other(x), alpha=3),
    "promotion": lambda x: (
        x * 1e5 / 1e5 if x.dtype != float16 else x * 1e-3,
        x + x.long(),
        x > 0.5,
    ),
    "rounded": lambda x: [torch.div(x, 3, rounding_mode=m) for m in ("floor", "trunc", None)],
    "rounded scalar": lambda x: aten.div.Scalar_mode(x, -2, rounding_mode="floor"),
    "reflected": lambda x: (aten.remainder.Scalar_Tensor(7, x.abs() + 1), 2 ** x.abs()),
    "pow": lambda x: [x.abs() ** e for e in (1, 2, 3, 0.5, -0.5, -1.0, other(x).abs())],
    "clamp": lambda x: (x.clamp(-1, 1), x.clamp(max=other(x)), F.relu6(x), x.clamp(2, 1)),
    "signs": lambda x: (
        x.signbit(),
        x.copysign(other(x)),
        x.exp2(),
        x.fmax(x.log()),
        x.fmin(x.log()),
    ),
    "where": lambda x: torch.where(x > 0, x, other(x).double()),
    "cast": lambda x: (x.bool(), x.int(), x.half()),
}
ACTIVATIONS = {
    **each("silu hardsigmoid hardswish gelu elu selu celu leaky_relu softplus mish", space=F),
    **each("hardtanh logsigmoid softsign tanhshrink softshrink hardshrink", space=F),
    "gelu tanh": partial(F.gelu, approximate="tanh"),
    "sharp softplus": partial(F.softplus, beta=2, threshold=1),
    "softmax": lambda x: (x.softmax(-1), x.log_softmax(0), F.softmin(x, 0)),
}
BITS = {
    **each("bitwise_and bitwise_or bitwise_xor", binary),
    "not": lambda x: ~x,
    "shifts": lambda x: (
        x << 2,
        x >> 1,
        torch.bitwise_left_shift(x, 1),
        torch.bitwise_right_shift(x, 1),
    ),
    "tensor shifts": lambda x: (
        torch.bitwise_left_shift(x, x & 3),
        torch.bitwise_right_shift(x, x & 3),
    ),
    "truths": lambda x: (
        (x > 0) + (x > 2),
        (x > 0) * (x < 3),
        ~(x > 0) ^ (x > 1),
        (x > 0) < (x > 1),
    ),
}
REDUCTIONS = {
    **each("sum prod amax amin max min argmax argmin any all", lambda f: lambda x: f(x, -1), torch),
    "whole": lambda x: [
        f(x) for f in each("sum prod max min argmax argmin any all", space=torch).values()
    ],
    "kept": lambda x: (x.sum([0], True), x.argmax(0, True), x.any([0]), x.all([0]), (x > 0).amax()),
    "mean": lambda x: (x.double().mean(), x.float().mean(0, keepdim=True)),
    "var": lambda x: (
        x.double().var(),
        torch.var_mean(x.float(), -1, correction=0),
        x.float().std(0),
    ),
    "running": lambda x: (x.cumsum(0), x.cumprod(-1), (x > 0).cumsum(-1)),
    "sort": lambda x: (
        x.sort(0)[0],
        x.sort(descending=True, stable=True),
        x.topk(1, largest=False)[0],
    ),
    "norm": lambda x: (x.float().norm(), x.float().logsumexp(0)),
}
SHAPES = {
    "views": lambda x: [
        y + 1 for y in (x.view(-1), x[None].squeeze(), x[:, None].squeeze(1), x.detach())
    ],
    "more views": lambda x: [
        y + 1 for y in (aten.alias(x), x[None].squeeze([0]), x.mT.reshape(-1))
    ],
    "permute": lambda x: (x.movedim(0, -1) + 1, x.transpose(0, 1).clone(), x.flatten(1).t() * 2),
    "expand": lambda x: x[:1].expand(3, *x.shape) + 1,
    "slice": lambda x: [y + 1 for y in (x[1:], x[..., -3::2], x[-1], x[:, 1], x[5:2], x[:99])],
    "split": lambda x: [
        y * 2 for y in (*x.split([1, x.shape[0] - 1]), *x.chunk(2, -1), *x.unbind())
    ],
    "cat": lambda x: (torch.cat([x, x.double(), x[:0]]), torch.stack([x, -x], -1)),
    "repeat": lambda x: (
        x.repeat(2, *[1] * (x.ndim - 1), 2),
        x.repeat_interleave(2, 0),
        x.roll(1, 0),
    ),
    "pad": lambda x: (F.pad(x, (1, 2, -1, 1), value=3), F.pad(x, (0, 1))),
    "scatter views": in_place,
    "diagonal": lambda x: (x.diagonal(-1, -1, 0) + 1, x.tril(), x.triu(1)),
    "unfold": lambda x: x.unfold(-1, 2, 2) + 1,
    "as_strided": lambda x: (x * 2)[1:].as_strided((2, 2), (1, 3), 1) + 1,
    "as_strided_scatter": lambda x: x.as_strided_scatter(x[:2, :2].flatten()[:2], (2,), (3,), 1),
    "bits": lambda x: x.float().view(int32) + 1,
    "filled": lambda x: (
        torch.full_like(x, 3),
        x.new_zeros(2),
        torch.fill(x, 2),
        torch.tensor([1, 2]) + 1,
    ),
    "empty": lambda x: [y.copy_(x) for y in (torch.empty_like(x), x.new_empty(x.shape))],
    "empty strided": lambda x: [
        y.fill_(1)
        for y in (
            torch.empty_strided((2, 3), (1, 2)),
            x.new_empty_strided((2,), (1,)),
            torch.empty_permuted((2, 3), (1, 0)),
        )
    ],
    "arange": lambda x: (torch.arange(2, x.numel(), 3), torch.arange(1, -2, -0.4), torch.eye(3)),
}
INDEXING = {
    "embedding": lambda x: F.embedding(places(2, 3, below=len(x)), x.flatten(1)),
    "index_select": lambda x: x.index_select(1, places(4, below=3)),
    "gather": lambda x: x.gather(-1, places(*x[1:].shape, below=3)),
    "index": lambda x: (
        x[:, -places(2, 2, below=3)],
        x[places(4, below=2), ..., places(3, 1, below=3)],
    ),
    "adjacent indices": lambda x: x[..., places(4, below=2), places(4, below=3)],
    "unsafe": lambda x: aten._unsafe_index_put(
        x, [places(1, below=2)], aten._unsafe_index(x, [places(1, below=2)]) * 2
    ),
    "index_put": lambda x: x.index_put(
        (places(5, below=2), places(5, below=3)), x.sum().to(x.dtype), True
    ),
    "index_copy": lambda x: x.index_copy(1, torch.tensor([2, 0]), x[:, :2] * 2),
    "index_add": lambda x: x.index_add(0, torch.tensor([1, 1]), x[:2]),
    "masked": lambda x: (
        x.masked_fill(x > 0, 1),
        x.index_put((x > 0,), x.new_ones(())),
        x.masked_scatter(x > 0, x),
    ),
    "scatter": lambda x: [x.scatter(0, places(1, *x.shape[1:], below=2), y) for y in (-x, 2)],
    "scatter with": lambda x: [
        x.scatter(0, places(*x.shape, below=2), y, reduce="multiply") for y in (x, 2)
    ],
    "scatter_add": lambda x: x.scatter_add(-1, places(*x.shape, below=2), x),
    "scatter_reduce": lambda x: [scattered(x, how) for how in ("prod", "amax", "mean")],
    "scatter_reduce alone": lambda x: [
        scattered(x, how, include_self=False) for how in ("amin", "mean")
    ],
    "searchsorted": lambda x: (
        torch.searchsorted(x.sort()[0], x, right=True),
        torch.bucketize(x, x.flatten().sort()[0]),
    ),
    "repeats": lambda x: x[:2].repeat_interleave(torch.tensor([3, 1]), 0, output_size=4),
    "one_hot": lambda x: F.one_hot(places(4, below=3), 3),
}
PRODUCTS = {
    "linear": lambda x: (
        F.linear(x, weights(x, 5, x.shape[-1]), weights(x, 5)),
        F.linear(x, x[0, 0]),
    ),
    "matmul": lambda x: (
        x @ x.mT,
        x @ x[0].T,
        x[0, 0] @ x[0, 1],
        torch.bmm(x, x.mT),
        torch.mm(x[0], x[0].T),
    ),
    "addmm": lambda x: (
        torch.addmm(x[0, :, 0], x[0], x[1].T),
        torch.addmm(x[0, :, :1], x[0], x[1].T, beta=2, alpha=3),
    ),
    "bilinear": lambda x: (
        F.bilinear(x[0], x[1], x.mT @ x),
        torch.addbmm(x[0, 0, 0], x, x.mT, beta=2),
    ),
    "einsum": lambda x: torch.einsum("bij,bkj->ik", x, x),
    "triangular": lambda x: torch.linalg.solve_triangular(
        x @ x.mT + torch.eye(x.shape[1]), x, upper=False
    ),
    "distances": lambda x: (torch.cdist(x, x.flip(0), 1.5), F.pdist(x[0])),
    "bags": lambda x: [bags(x, mode) for mode in ("sum", "mean", "max")],
    "plain bags": lambda x: aten._embedding_bag(x[0], places(3, below=2), places(1, below=1))[0],
    "lstm": partial(recurrent, torch.lstm, 4, states=2),
    "gru": partial(recurrent, torch.gru, 3),
    "rnn": lambda x: [recurrent(op, 1, x) for op in (torch.rnn_tanh, torch.rnn_relu)],
    "fused attention": lambda x: (
        fused_attention(x),
        fused_attention(x, places(*x.shape[:2], below=3) == 1, 1),
    ),
    "fused encoder": lambda x: (fused_encoder(x, True, False), fused_encoder(x, False, True)),
}
IMAGES = {
    "conv": lambda x: (convolved(x, 3, padding=1), convolved(x, 2, 2, stride=2, dilation=2)),
    "transposed": lambda x: convolved(x, 3, 2, True, stride=2, padding=1, output_padding=1),
    "max_pool": lambda x: pooled("max_pool", x, 3, 2, 1, ceil_mode=True, return_indices=True),
    "avg_pool": lambda x: [
        pooled("avg_pool", x, 3, 2, 1, True, counted) for counted in (True, False)
    ],
    "adaptive": lambda x: [pooled(f"adaptive_{how}_pool", x, 3) for how in ("avg", "max")],
    "pads": lambda x: [
        F.pad(x, (1, 2) * (x.ndim - 2), how) for how in ("reflect", "replicate", "circular")
    ],
    "nearest": lambda x: (
        F.interpolate(x, scale_factor=1.7),
        F.interpolate(x, 3),
        F.interpolate(x, 7, mode="nearest-exact"),
    ),
    "linear": lambda x: (resized(x, scale_factor=1.5), resized(x, size=4, align_corners=True)),
    "layer_norm": lambda x: (
        F.layer_norm(x, x.shape[2:]),
        F.layer_norm(x, x.shape[1:], x[0], x[1]),
    ),
    "rms_norm": lambda x: (F.rms_norm(x, x.shape[2:]), F.rms_norm(x, x.shape[1:], x[0], 1e-3)),
    "group_norm": lambda x: F.group_norm(x, 2, weights(x, 4), weights(x, 4)),
    "batch_norm": lambda x: (batch_norm(x, True), batch_norm(x, False)),
    "instance_norm": lambda x: (
        F.instance_norm(x),
        F.instance_norm(x, None, None, weights(x, 4), weights(x, 4) + 1, eps=0.1),
        F.instance_norm(x, weights(x, 4), weights(x, 4) + 2, use_input_stats=False),
    ),
    "batch_norm alone": lambda x: F.batch_norm(x, None, None, training=True),
}
PLANES = {
    "nearest in f32": lambda x: F.interpolate(x[..., :6], (3, 74)),
    "kept sizes": lambda x: [
        F.interpolate(x, scale_factor=(1.1, 2.1), mode=m)
        for m in ("nearest", "bilinear", "bicubic")
    ],
    "cubic": lambda x: F.interpolate(x, (9, 4), mode="bicubic"),
    "antialias in every form": lambda x: [
        F.interpolate(x, (3, 9), mode="bilinear", antialias=True, align_corners=True),
        F.interpolate(x, (9, 3), mode="bicubic", antialias=True, align_corners=True),
        F.interpolate(x, scale_factor=(1.05, 0.6), mode="bicubic", antialias=True),
        torch.ops.aten._upsample_bilinear2d_aa(x, (3, 4), False, None, 0.7),
        torch.ops.aten._upsample_bicubic2d_aa(x, (3, 4), False),
    ],
    "antialias": lambda x: [
        F.interpolate(x, (3, 4), mode=m, antialias=True) for m in ("bilinear", "bicubic")
    ],
    "divisor": lambda x: F.avg_pool2d(x, 2, ceil_mode=True, divisor_override=3),
    "unbatched": lambda x: (F.max_pool2d(x[0], 2), F.adaptive_avg_pool2d(x[0], (2, None))),
    "grid_sample": lambda x: F.grid_sample(
        x, weights(x, len(x), 3, 2, 2) * 1.2, align_corners=False
    ),
    "volume sample": lambda x: F.grid_sample(
        x[None], weights(x, 1, 2, 2, 2, 3), "nearest", "border", True
    ),
    "folds": lambda x: F.fold(F.unfold(x, 2, padding=1), x.shape[2:], 2, padding=1),
    "shuffles": lambda x: (F.pixel_shuffle(x, 2), F.local_response_norm(x, 3)),
    "attention": lambda x: (attended(x), attended(x, 2, is_causal=True, scale=0.3)),
    "masked attention": lambda x: (
        attended(x, attn_mask=blind_first_row(x)),
        attended(x, attn_mask=x[0, 0] @ x[0, 1].T),
    ),
    "flash": lambda x: aten._scaled_dot_product_flash_attention_for_cpu(x, x, x, is_causal=True),
}


def _in_range(x):
    count = (x > 0).sum().item()
    torch.ops.aten.sym_constrain_range(count, min=0, max=99)
    return x * count


DATA_DEPENDENT = {
    "range": _in_range,
    "nonzero": lambda x: (x > 0).nonzero(),
    "mask": lambda x: x[x > 0] * 2,
    "masked put": lambda x: x.index_put((x > 0,), x[x > 0] * 2),
    "item": lambda x: x * x.max().item(),
    "cond": lambda x: torch.cond(x.sum() > 0, lambda x: x + 1, lambda x: x * 2, (x,)),
    "loop": lambda x: torch.while_loop(
        lambda i, y: i < 3, lambda i, y: (i + 1, y + x), (torch.tensor(0), x * 2)
    ),
}

SPECIAL = {
    "gammas": lambda x: (x.lgamma(), x.digamma(), (x.abs() + 0.1).polygamma(1)),
    "quantiles": lambda x: (x.erfinv(), torch.special.ndtri(x / 4)),
    "erfcx": lambda x: torch.special.erfcx(x.abs() * 20),
    "bessel": lambda x: [getattr(torch.special, f)(x * 9) for f in ("i0", "i0e", "i1", "i1e")],
    "hypot": lambda x: x.hypot(other(x)),
    "decimals": lambda x: (x.round(decimals=2), (x * 99).round(decimals=-1)),
    "logcumsumexp": lambda x: x.logcumsumexp(-1),
    "matrices": lambda x: [f(x.sum().sin() + 4 * torch.eye(3)) for f in (torch.inverse, torch.det)],
}


def spectrum(x):
    return torch.stft(x.flatten(), 8, 2, window=weights(x, 8), return_complex=True)


FOURIER = {
    "filter": lambda x: torch.fft.irfft(torch.fft.rfft(x) * torch.fft.rfft(other(x)).conj()),
    "plane": lambda x: torch.view_as_real(torch.fft.ifft2(x, (4, 9), norm="ortho") + x.sum()),
    "stft": lambda x: (spectrum(x).abs(), (spectrum(x) + 1j).angle()),
}

STATISTICS = {
    "median": lambda x: (x.median(), x.median(0), x.nanmedian(), x.nanmedian(-1, True)),
    "kthvalue": lambda x: x.kthvalue(2, 0).values,
    "mode": lambda x: (x // 1).mode(),
    "running": lambda x: ((x // 1).cummax(0), (x // 1).cummin(-1)),
    "unique": lambda x: ((x // 1).unique(True, True, True), (x > 0).unique()),
    "unique slices": lambda x: (x // 4).unique(True, True, True, -1),
    "runs": lambda x: ((x // 2).unique_consecutive(True, True), (x > 0).unique_consecutive(dim=0)),
    "bincount": lambda x: x.abs().long().flatten().bincount(minlength=2),
    "masked_select": lambda x: x.masked_select(other(x) > 0),
    "repeats": lambda x: x.flatten().repeat_interleave(x.abs().long().flatten()),
    "sorter": lambda x: torch.searchsorted(x, x.double() + 0.5, sorter=x.argsort()),
    "index_reduce": lambda x: x.index_reduce(0, places(len(x), below=2), x * 2, "amax"),
}

GRADIENTS = {
    **{
        name: IMAGES[name]
        for name in (
            "conv",
            "transposed",
            "avg_pool",
            "adaptive",
            "pads",
            "layer_norm",
            "group_norm",
        )
    },
    "max_pool": lambda x: pooled("max_pool", x, 3, 2, 1),
    "batch_norm": lambda x: batch_norm(x, True)[0],
    "resize": lambda x: (resized(x, scale_factor=2.0), F.interpolate(x, scale_factor=2.0)),
    "attention": lambda x: attended(x.flatten(3) if x.ndim > 3 else x[None], 1, is_causal=True),
    "grid_sample": lambda x: [
        F.grid_sample(x.view(2, 4, 3, -1), x.view(2, 3, -1, 2), mode, padding, mode == "bicubic")
        for mode, padding in (("bilinear", "reflection"), ("bicubic", "zeros"))
    ],
    "weight_norm": lambda x: torch._weight_norm(x, x.sum(list(range(1, x.ndim)), True), 0),
    "lookups": lambda x: (
        INDEXING["embedding"](x),
        x[:, 1:, -1],
    ),
}
