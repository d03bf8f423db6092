"""Functions and single layers, each of a batch of images."""

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint, nn, ops
from recording import export, fixture
from saving import Function, normal, record, save

BATCHES = (2, 4, 6, 8), (3, 4, 6, 8)
ANY_SIZE = (2, 4, 6, 8), (3, 4, 8, 10)


def record_function(recording, function, shapes=BATCHES, oracle=None):
    record(recording, Function(function), *([normal(*shape)] for shape in shapes), oracle=oracle)


def many_formulas(x):
    return (
        ops.erfc(x) + mint.erfc(x * 2),
        ops.logit(x, 0.1) + ops.logit(ops.sigmoid(x)),
        ops.xlogy(ops.relu(x), x),
        ops.isnan(x.astype(ms.int32)),
        ops.mul(x > 0, x < 1),
        ops.lerp(x, x * x, x) + mint.lerp(x, x * x, 0.3),
        ops.addcmul(x, x, x + 1, 0.5) + ops.addcdiv(x, x, x.exp(), 0.5),
        ops.isclose(x, x.round(), 0.1, 0.2),
        ops.isclose(x.log(), x.log(), equal_nan=True),
        ops.isclose(x / 0, x.abs() / 0),
        ops.nan_to_num(x / 0) / 4,
        ops.nan_to_num(x.round() / ops.relu(x - 1), 1.0, 2.0, -3.0),
        ops.cdist(x[:, 0], x[:, 1]),
        ops.cdist(x[0], x[1], 1.0),
        ops.diagonal(x, 1, 3, 1),
        ops.diag(x[0, :2, :3, 0]),
        ops.trace(x[0, 0]),
        ops.index_fill(x, 1, Tensor([3, 0], ms.int32), 2.5),
        mint.scatter(x, 3, ops.argsort(x).astype(ms.int64), x * 2),
        # Rounded, as the numbers themselves are not MindSpore's.
        ops.standard_normal((9999,)).std().round(),
        (ops.UniformReal()((9999,)).mean() * 4).round(),
    )


@export
def formulas(recording):
    record_function(recording, many_formulas)


def many_windows(x):
    volume, theta = x.unsqueeze(1), x[:2, 0, :2, :3]
    blocks = ops.space_to_batch_nd(x, [2, 2], [[1, 1], [0, 2]])
    return (
        ops.avg_pool2d(x, 3, 2, 1, True, divisor_override=2),
        ops.adaptive_max_pool2d(x, (4, 3), True),
        ops.adaptive_max_pool3d(volume, (3, 4, 3), True),
        ops.max_unpool2d(*ops.max_pool2d(x, 2, return_indices=True), 2),
        ops.max_unpool3d(*ops.max_pool3d(volume, 2, return_indices=True), 2),
        ops.unfold(x, (2, 3), (1, 2), (1, 0), (2, 1)),
        ops.fold(ops.unfold(x, 2, 1, 1, 2), Tensor([6, 8], ms.int32), 2, 1, 1, 2),
        blocks,
        ops.batch_to_space_nd(blocks, [2, 2], [[0, 1], [2, 0]]),
        ops.interpolate(x, (7, 5), mode="bicubic", align_corners=True),
        ops.interpolate(x, (74, 82)),
        ops.affine_grid(theta, (2, 1, 4, 5)),
    )


@export
def windows(recording):
    record_function(recording, many_windows)


@export
def nearest_volume(recording):
    record(recording, nn.Upsample((82, 74, 5)), [normal(1, 1, 2, 6, 8)])


@fixture
def sparse_transpose(recording):
    """Its strides are longer than its window."""
    model = nn.SequentialCell(
        nn.Conv3d(1, 1, 3, pad_mode="pad", padding=1, has_bias=True),
        nn.Conv3dTranspose(1, 1, 2, 3, "valid"),
    )
    record(recording, model, [normal(1, 1, 1, 2, 2)])


def many_subscripts(x):
    y, pair = x.exp(), Tensor([1, 0])
    y[:, 1:3] = 7.0
    y[0] = x[1]
    y[..., ::2] = x[..., 1::2]
    y[:, 0, 1:] += x[:, 1, 1:]
    y[:, Tensor([1, 3]), :1] = 0.0
    y[y > 7] = 0.0
    return (
        y,
        x[:, pair, 1:],
        x[pair, :, pair + 1],
        x[pair, ..., 1:5:2],
        x[:, None, ..., pair],
        x[ops.arange(x.shape[0]), x[:, :, 0, 0].argmax(1)],
    )


@export
def subscripts(recording):
    record_function(recording, many_subscripts, ANY_SIZE)


def after_ellipsis(x):
    return x[..., Tensor([1, 0])]


@fixture
def ellipsis(recording):
    record_function(recording, after_ellipsis, [(1, 3, 2), (2, 4, 3)])


def loops_over_sizes(x):
    y = x[0].exp()
    for i in range(x.shape[0]):
        y += x[i]
    for i in range(x.shape[0] - 1, 0, -2):
        y = y * 2 + x[i]
    if x.shape[0] in (1, 2):
        y *= 3
    if (x.shape[0] > 2) is True:
        y -= 1
    if x.shape[0] is not None and (x.shape[0] > 2) is not False:
        y /= 2
    return y


@export
def ranges(recording):
    record_function(recording, loops_over_sizes)


def augmented_assignments(x):
    y = alias = x.exp()
    before = y + 1
    y += 2
    y *= x
    y -= 1
    y /= 3
    z = x.sin()
    z *= 20
    z //= 0.7
    z %= 5
    z -= x
    z /= x.exp()
    z //= x
    z %= x
    total, zeros = Tensor([[0.0] * 3] * 2), Tensor([[0.0] * 3] * 2)
    total += x
    return before, alias * 2, y, z, total, zeros - x


def write_under_a_view(x):
    y = x.exp()
    view = ops.auto_generate.TransposeView()(y, (1, 0))
    y += 1
    return view * 2


def write_in_a_branch(x):
    y = alias = x.exp()
    if x.sum() > 0:
        y += 1
    return y, alias


@fixture
def in_place(recording):
    """Only as a graph does `y += 2` write in place on the CPU, so the file itself is the oracle."""

    def from_file(x):
        return nn.GraphCell(ms.load(str(recording.folder / "model.mindir")))(x)

    record_function(recording, augmented_assignments, [(2, 3)], from_file)
    for refused in (write_under_a_view, write_in_a_branch):
        save(Function(refused), recording.folder / refused.__name__, Tensor(normal(2, 3)))


def without_cpu_kernels(x):
    y, best = x.exp(), x.argmax(3, True).astype(ms.int64)
    y.clamp_(0.5, 2)
    y.masked_fill_(x > 1, -2.0)
    mint.nn.functional.relu_(y)
    y.add_(x, alpha=2)
    return (
        y,
        ops.nan_to_num(x.astype(ms.int32)),
        mint.addcmul(x, x, x + 1, value=0.5) + mint.addcdiv(x, x, x.exp(), value=0.5),
        mint.scatter(x, 3, best, x * 2),
        ops.auto_generate.LerpScalar()(x, x * x, 0.3),
        mint.nn.functional.avg_pool2d(x, 3, 2, 1, divisor_override=2),
        ops.auto_generate.DiagonalView()(x, 1, 3, 1),
        ops.searchsorted(Tensor([-1.0, 0.0, 1.0]), x[0, 0, 0].round(), out_int32=True, right=True),
    )


def with_cpu_kernels(x):
    return (
        ops.relu(x.exp().clamp(0.5, 2).masked_fill(x > 1, -2.0)) + 2 * x,
        x.astype(ms.int32),
        ops.addcmul(x, x, x + 1, 0.5) + ops.addcdiv(x, x, x.exp(), 0.5),
        mint.scatter(x, 3, x.argmax(3, True).astype(ms.int64), x[..., :1] * 2),
        ops.lerp(x, x * x, 0.3),
        ops.avg_pool2d(x, 3, 2, 1, divisor_override=2),
        ops.diagonal(x, 1, 3, 1),
        Tensor(np.searchsorted([-1, 0, 1], x.asnumpy()[0, 0, 0].round(), "right"), ms.int32),
    )


@export
def ascend_only(recording):
    """MindSpore exports these ops anywhere, but cannot run them on the CPU."""
    record_function(recording, without_cpu_kernels, oracle=with_cpu_kernels)


def many_statistics(x):
    whole, weights = x.round(), Tensor([[0, 1, 3, 0]], ms.float32) * x.exp().sum()
    return (
        ops.lgamma(x) + ops.digamma(x.abs() + 0.1) + ops.erfinv(x.tanh() * 0.9),
        ops.hypot(x * 1e30, x[:1] * 1e30),
        ops.cummax(whole, 1),
        ops.cummin(whole, -1),
        ops.logcumsumexp(x, 1),
        ops.median(x, 1),
        ops.median(x, -1, True),
        ops.Median(global_median=True)(x)[0],
        ops.unique(whole.reshape(-1)),
        ops.unique_consecutive(whole, True, True),
        ops.unique_consecutive(whole[:, :1], True, True, 0),
        # Rounded, as the numbers themselves are not MindSpore's.
        (ops.multinomial(weights, 9999).astype(ms.float32).mean() * 4).round(),
    )


@fixture
def statistics(recording):
    record_function(recording, many_statistics, [(4, 5)])


def statistics_without_cpu_kernels(x):
    return (
        mint.median(x),
        mint.median(x, 1),
        ops.auto_generate.kthvalue(x, 2, 0, True),
        mint.cummin(x, 1),
        mint.unique(x.round(), return_inverse=True, return_counts=True),
        mint.unique(x[:, :1].round(), return_inverse=True, return_counts=True, dim=0),
        mint.repeat_interleave(x, Tensor([1, 0, 2, 1]), 0),
    )


def statistics_by_numpy(tensor):
    x, grouping = tensor.asnumpy(), {"return_inverse": True, "return_counts": True}
    values, inverse, counts = np.unique(x.round(), **grouping)
    least, places = ops.cummin(tensor, 1)
    arrays = (
        np.sort(x, None)[(x.size - 1) // 2],
        *(np.median(x, 1), x.argsort(1)[:, 2]),
        *(np.sort(x, 0)[1:2], x.argsort(0)[1:2]),
        *(least.asnumpy(), places.asnumpy().astype(np.int64)),
        *(values, inverse.reshape(x.shape), counts),
        *np.unique(x[:, :1].round(), axis=0, **grouping),
        x.repeat([1, 0, 2, 1], 0),
    )
    return [Tensor(np.array(array)) for array in arrays]


@export
def ascend_only_statistics(recording):
    record_function(recording, statistics_without_cpu_kernels, [(4, 5)], statistics_by_numpy)


def changed_in_place(z, other):
    z -= other
    z *= other
    return z


def many_spectra(x):
    z = ops.Complex()(x, x.cos())
    half = ops.ihfft(x)  # once, as a second eager call gives the conjugate
    spectra = (
        ops.fft(x),
        ops.fft(z, 7, 1, "ortho"),
        ops.ifft(z, 9, -1, "forward"),
        ops.fft2(z, (4, 13)),
        ops.ifft2(z),
        ops.fftn(x, None, (0, 2), "forward"),
        ops.ifftn(z, (3, 6), None, "ortho"),
        ops.rfft(x, 9),
        ops.rfft2(x, (6, 8), (2, 1), "ortho"),
        ops.rfftn(x),
        half,
        ops.ihfft2(x, None, (1, 2), "ortho"),
        ops.ihfftn(x),
        ops.abs(z),
        z + 2.5,
        changed_in_place(z * 2, z),
        ops.conj(z) * z + z / 3 - x,
        ops.concat((z[:, 1:4], -z.transpose(0, 2, 1).reshape(-1, 5, 12)), 1) * 2,
        ops.fft(z.astype(ms.complex128)),
    )
    return (
        [(ops.real(each), ops.imag(each)) for each in spectra],
        ops.irfft(z),
        ops.irfft(z, 7, 1, "ortho"),
        ops.irfft2(z, (4, 9)),
        ops.irfftn(z, None, (2, 1), "forward"),
        ops.hfft(z, 9),
        ops.hfft2(z),
        ops.hfftn(z, (3, 7), None, "ortho"),
        ops.ComplexAbs()(z),
        z.astype(ms.float32),
        ops.angle(z),
        ops.angle(half),
        ops.stft(x[:, 0], 8, 2, window=ops.hann_window(8), return_complex=False),
        ops.stft(x[:, 0], 8, 2, 6, x[0, 0, :6], return_complex=False),
        ops.stft(x[0, 0], 6, 3, center=False, normalized=True, onesided=False, return_complex=True)
        .abs()
        .astype(ms.float32),
    )


@fixture
def spectra(recording):
    record_function(recording, many_spectra, [(2, 5, 12), (3, 5, 12)])
