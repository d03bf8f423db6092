"""Functions and single layers, each of a batch of images."""

import paddle
from paddle import nn, to_tensor
from paddle.nn import functional as F
from paddle.vision import ops as vision
from recording import export, fixture
from saving import Function, normal, record

IS_PADDLE_3 = paddle.__version__ >= "3"


def record_function(recording, function, *shapes):
    shapes = shapes or ((2, 4, 6, 8), (3, 4, 6, 8))
    record(recording, Function(function), *([normal(*shape)] for shape in shapes))


def many_formulas(x):
    logarithms, matrix = x.log(), x[0, 0]
    return [
        paddle.isclose(x, x.round(), 0.1, 0.2),
        paddle.isclose(logarithms, logarithms, equal_nan=True),
        paddle.isclose((x * 999).exp(), (x.flip(3) * 999).exp()),
        paddle.fmax(logarithms, logarithms.flip(3)),
        paddle.fmin(logarithms, logarithms.flip(3)),
        paddle.lerp(x, x[:1], 0.3) + paddle.lerp(x, x[:1], x * 2),
        paddle.logit(x, 0.1),
        paddle.logit(x),
        F.rrelu(x, training=False) + paddle.stanh(x) + paddle.atan2(x, x + 1),
        F.maxout(x, 2),
        F.maxout(x, 2, -1),
        *[paddle.dist(x, x[:1], order) for order in (0, 1, 2, float("inf"))],
        F.mse_loss(x, x * 2),
        paddle.cumprod(x, 1),
        paddle.linalg.norm(x, "fro", [2, 3]),
        paddle.addmm(matrix[:1, :4], matrix[:, :4], x[1, 0, :4, :4], 0.5, 2.0),
        F.bilinear(x[:, 0, 0, :3], x[:, 1, 0, :5], x[0, :, :3, :5], x[0, :, 0, 0].unsqueeze(0)),
        paddle.inverse(x[:, :, :3, :3] + 6 * paddle.eye(3)),
        paddle.mv(matrix, x[1, 0, 0]),
    ]


@export
def formulas(recording):
    record_function(recording, many_formulas)


def many_selections(x):
    counts = (x[:, 0] > 0).astype("int64").sum(1)
    return [
        paddle.searchsorted(x.sort(), x),
        paddle.bucketize(x.round(), to_tensor([-1.0, 0.0, 1.0]), True, True),
        *paddle.kthvalue(x, 3, 1),
        *paddle.broadcast_tensors([x[:, :1], x[:1, :, :1]]),
        paddle.repeat_interleave(x, counts[0, :4] - counts[0, :4].min(), 1),
        paddle.crop(x, [1, 2, -1, 3], [1, 1, 2, 0]),
        paddle.diagonal(x, 1, 3, 1),
        paddle.diagonal(x, -2, 2, 3),
        paddle.trace(x, 1, 1, 2),
        paddle.diag(x[0, 0], -1),
        paddle.diag(x[0, 0, 0], 2, 1.5),
        paddle.diag_embed(x[0], -1, 2, 0),
        paddle.index_add(x, to_tensor([3, 0, 3]), 1, x[:, :3]),
        F.sequence_mask(counts),
        F.sequence_mask(counts, 5, "float32"),
        F.gather_tree(x[0].argsort(), x[1].argsort(descending=True) // 2),
        paddle.empty([0, 3]),
    ]


@export
def selections(recording):
    record_function(recording, many_selections)


def noise_statistics(x):
    """Rounded, as the numbers themselves are not Paddle's."""
    uniform, gaussian = paddle.uniform([9999], min=2, max=6), paddle.normal(5.0, 2.0, [9999])
    statistics = [uniform.min(), uniform.mean(), uniform.max(), gaussian.mean(), gaussian.std()]
    return paddle.stack(statistics).round() + x.sum()


@export
def noise(recording):
    record_function(recording, noise_statistics)


def many_pools(x):
    corner, volume = x[:, :, :5, :5], x.unsqueeze(1)
    columns = F.unfold(x[0].unsqueeze(0), [2, 3], [2, 1], 1, [1, 2])
    return [
        F.adaptive_avg_pool2d(x, [None, 3]),
        *F.adaptive_max_pool2d(x, [4, 3], True),
        *F.adaptive_max_pool3d(volume, 3, True),
        F.avg_pool2d(x, 3, 2, [0, 1, 2, 1], exclusive=False),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, exclusive=False),
        F.max_unpool2d(*F.max_pool2d(x, 2, return_mask=True), 2),
        F.max_unpool2d(*F.max_pool2d(corner, 2, return_mask=True), 2, output_size=[5, 5]),
        F.max_unpool3d(*F.max_pool3d(volume, 2, return_mask=True), 2),
        F.fold(columns, [6, 8], [2, 3], [2, 1], 1, [1, 2]),
    ]


@export
def pools(recording):
    record_function(recording, many_pools)


def many_windows(x):
    filter, inner = paddle.linspace(-1, 1, 32).reshape([4, 2, 2, 2]), x[:, :, 1:, 1:]
    offsets, mask = inner.tile([1, 4, 1, 1]), inner.tile([1, 2, 1, 1])
    return [
        F.adaptive_max_pool2d(x, [4, None]),
        F.max_unpool2d(*F.max_pool2d(x, 2, return_mask=True), 2),
        F.unfold(x, [2, 3], [2, 1], [1, 0, 2, 1], [1, 2]),
        F.conv2d_transpose(x, filter.tile([1, 1, 2, 2]), stride=2, padding="SAME"),
        vision.deform_conv2d(x, offsets, filter, deformable_groups=2, groups=2, mask=mask),
        vision.deform_conv2d(x, mask, filter.reshape([2, 4, 2, 2])),
        F.temporal_shift(x.tile([2, 1, 1, 1]), 2),
    ]


@export
def windows_of_any_size(recording):
    record_function(recording, many_windows, (2, 4, 6, 8), (3, 4, 8, 10))


def many_samplings(x):
    boxes, theta = x[0, 0, :3, :4].abs().cumsum(1) * 2, x[:, 0, :2, :3]
    return [
        F.interpolate(x, scale_factor=1.05, mode="bilinear"),
        F.interpolate(x, scale_factor=[1.05, 1.5], mode="bicubic"),
        F.interpolate(x, scale_factor=1.7),
        F.interpolate(x, [3, 1], mode="bicubic"),
        F.affine_grid(theta, paddle.shape(x), False),
        F.grid_sample(x, x[..., :2], padding_mode="reflection"),
        F.affine_grid(theta[:2], [2, 1, 4, 5]),
        vision.roi_align(x[:2], boxes, to_tensor([1, 2], "int32"), 2, 0.5),
        vision.roi_align(x[:2], boxes, to_tensor([3, 0], "int32"), (2, 3), 1.0, 2, False),
        F.temporal_shift(x.tile([2, 1, 1, 1]), 2, 0.2, data_format="NHWC"),
    ]


@export
def samplings(recording):
    record_function(recording, many_samplings)


def edge_cases(x):
    return [
        F.max_pool2d(x, [3, 2], 2),  # the window is taller than the image
        F.avg_pool2d(x, 3, 2, "SAME", exclusive=False),
        F.interpolate(x, [1, 5], mode="bilinear"),
        F.interpolate(x, [82, 1]),  # in f32, 41 * (2 / 82) is below 1
        F.max_pool3d(x.unsqueeze(1), [1, 2, 2], return_mask=True)[1],
        paddle.atan2(x, x + 1),
        paddle.isclose(x, (x * 999).exp()),
        paddle.put_along_axis(x, x.argmax(2, keepdim=True), x[:, :, :1], 2, "add"),
        F.lp_pool2d(x, float("inf"), 2) if IS_PADDLE_3 else x,
    ]


@fixture
def edges(recording):
    record_function(recording, edge_cases, (1, 1, 2, 4))


@export
def norms(recording):
    model = nn.Sequential(
        nn.utils.spectral_norm(nn.Conv2D(4, 4, 1)),
        nn.BatchNorm2D(4, use_global_stats=False),
        nn.SpectralNorm([2, 4, 6, 8], 1, 2),
    )
    record(recording, model, [normal(2, 4, 6, 8)])


def many_statistics(x):
    whole = x.round()
    numbers = whole.abs().astype("int64").flatten()
    return [
        *paddle.cummax(whole, 2),
        *paddle.cummin(whole, -1),
        *paddle.unique(whole, True, True, True),
        *paddle.unique(whole[:, 0, 0, :2], True, True, True, 1),
        *paddle.unique_consecutive(numbers, True, True),
        paddle.bincount(numbers, minlength=9),
        paddle.bincount(numbers, x.flatten()),
        paddle.logcumsumexp(x, 1),
        paddle.lgamma(x) + paddle.digamma(x.abs() + 0.1) + paddle.erfinv(x.tanh() * 0.9),
    ]


def many_spectra(x):
    fft, z = paddle.fft, paddle.complex(x, x.cos())
    spectra = [
        fft.fft(x),
        fft.fft(z, 7, 1, "ortho"),
        fft.ifft(z, 15, -1, "forward"),
        fft.ifft(x),
        fft.fft2(z, (4, 13)),
        fft.ifftn(z, axes=(0, 2), norm="ortho"),
        fft.rfft(x, 9),
        fft.rfft2(x, (6, 8), (2, 1), "ortho"),
        fft.ihfft(x),
        fft.ihfft2(x, norm="ortho"),
        fft.fftshift(z, (1, 2)),
        z.conj() * z + z * 3 - z,
        z * x,
        fft.fft(z.astype("complex128")),
        paddle.as_complex(x[:, :, :2] * 2),  # Paddle 2 would ignore a view's strides
        paddle.signal.stft(x[:, 0], 8, 2, 6),
    ]
    if IS_PADDLE_3:  # Paddle 2 does not export these of complex tensors
        turned = z.transpose([0, 2, 1]).reshape([-1, 5, 12])
        spectra.append(paddle.concat([z[:, 1:4], turned.flip(1)], 1))
        spectra.append(
            paddle.signal.stft(z[:, 1], 6, 3, center=False, normalized=True, onesided=False)
        )
    return [
        *(paddle.as_real(each * 2) for each in spectra),  # as above, for stft's transposed view
        paddle.signal.frame(x[0].T, 4, 3, 0),
        fft.irfft(z),
        fft.irfft(z, 7, 1, "ortho"),
        fft.irfft2(z, (4, 9)),
        fft.hfft(z, 9),
        fft.hfft2(z, norm="forward"),
        *(z.real(), z.imag(), z.abs(), z.angle()),
        (fft.rfft(x) * -1).angle(),
        fft.ihfft(x).angle(),
        (x * paddle.zeros_like(x)).angle(),
        (paddle.complex(x / paddle.zeros_like(x), x) * 2).imag(),
        paddle.complex(x / paddle.zeros_like(x), x.log()).abs(),
    ]


def many_medians(x):
    holed, huge = (x + 1).log(), x.tanh() * 3e38
    weights = to_tensor([0, 1, 3, 0.0]) * x.exp().sum()
    return [
        paddle.median(x, 0),
        paddle.median(x),
        paddle.median(huge, -1, keepdim=True) / 1e38,
        *paddle.median(holed, 1, mode="min"),
        paddle.nanmedian(holed, [0, 1], keepdim=True),
        *paddle.nanmedian(holed, 0, mode="min"),
        *paddle.mode(x.round(), 1),
        paddle.copysign(x, x[:1].round()),
        # Rounded or sorted, as the numbers themselves are not Paddle's.
        (paddle.multinomial(weights, 9999, True).astype("float32").mean() * 4).round(),
        paddle.multinomial(weights, 2).sort(),
    ]


def newer_ops(x):
    swiglu = paddle.incubate.nn.functional.swiglu
    return [
        swiglu(x),
        paddle._C_ops.mean_all(x),
        swiglu(x, x + 1),
        *paddle.kthvalue(x, 3, 1, keepdim=True),
        paddle.baddbmm(x[:, 0, :4, :4], x[:, 1, :4, :4], x[:, 2, :4, :4], beta=0.5, alpha=2.0),
        F.lp_pool2d(x, 2, 3, 2),
        F.lp_pool2d(x.abs(), 3, 3, 2, 1, True),
        F.interpolate(x, [4, 11], mode="bicubic", antialias=True),
        F.interpolate(x, scale_factor=0.6, mode="bilinear", antialias=True),
    ]


if IS_PADDLE_3:

    @export
    def since_paddle_3(recording):
        record_function(recording, newer_ops)

    @export
    def statistics(recording):
        record_function(recording, many_statistics)

    @fixture
    def medians(recording):
        record_function(recording, many_medians, (2, 5), (4, 7))


@fixture
def spectra(recording):
    record_function(recording, many_spectra, (1, 5, 12), (2, 5, 12))


class Filtered(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("gains", paddle.complex(to_tensor(normal(5)), to_tensor(normal(5))))

    def forward(self, x):
        frames = paddle.signal.stft(x, 8, 2, center=False).transpose([0, 2, 1])
        return paddle.fft.irfft(frames * self.gains)


@fixture
def filtered(recording):
    record(recording, Filtered(), [normal(2, 8)], [normal(2, 13)])
    saved = paddle.jit.load(str(recording.folder / "model"))
    recording.add_refusal(lambda x: saved(to_tensor(x[0])), [normal(2, 7)], "shorter than a frame")
