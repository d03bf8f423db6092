"""Functions written in TensorFlow's own ops."""

import keras
import numpy as np
import tensorflow as tf
from recording import export, fixture
from saving import generator, normal, record_function


def _each(**results):
    return results


@fixture
def control_flow(recording):
    def function(x, n):
        squares = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
        for turn in tf.range(n):
            x = x + 1 if tf.reduce_sum(x) < 0 else x * -0.5
            squares = squares.write(turn, x * x)
        picked = tf.switch_case(n - 1, [lambda: x, lambda: -x, lambda: x[:1]])
        return _each(squares=squares.stack(), picked=picked)

    feeds = [{"x": normal(size), "n": np.int32(n)} for size, n in ((2, 1), (3, 2), (2, 5))]
    record_function(recording, function, *feeds)


@export
def loops(recording):
    def function(x, n):
        tf.debugging.assert_positive(n)
        grown = tf.while_loop(
            lambda y: tf.shape(y)[0] < n * 4,
            lambda y: [tf.concat([y, y[-1:] * 2], 0)],
            [x],
            [tf.TensorShape([None, 3])],
        )
        return _each(
            grown=grown[0],
            mapped=tf.map_fn(lambda row: tf.map_fn(tf.sin, row) * row[0], x),
            scanned=tf.scan(lambda total, row: 0.5 * total + row, x),
            folded=tf.foldl(tf.maximum, x),
            vectorized=tf.vectorized_map(lambda row: tf.tensordot(row, row, 0), x),
        )

    feeds = [{"x": normal(rows, 3), "n": np.int32(n)} for rows, n in ((2, 2), (5, 1))]
    record_function(recording, function, *feeds)


@export
def indexing(recording):
    def function(x, i):
        rows, pairs = i[:, 0], tf.stack([i[:, 0] % 2, i[:, 1]], 1)
        return _each(
            sliced=x[..., None, ::-2][:, 1:-1, 0],
            moving=x[:, i[0, 0], i[0, 1] :],
            window=tf.slice(x, [0, i[0, 0] // 2, 1], [-1, 2, 3]),
            gathered=tf.gather(x, i, axis=2),
            batched=tf.gather(x, i, axis=2, batch_dims=1),
            picked=tf.gather_nd(x, pairs),
            updated=tf.tensor_scatter_nd_add(x, pairs, x[:, 0]),
            scattered=tf.scatter_nd(i[:, :1], x, [4, 4, 6]),
            segments=tf.math.unsorted_segment_max(x, rows - 1, 4),
            means=tf.math.unsorted_segment_mean(x, rows, 4),
            masked=tf.boolean_mask(x, x[:, :, 0] > 0),
            hot=tf.one_hot(i - 1, 3, axis=1),
            reversed=tf.reverse_sequence(x, rows, 1),
            rolled=tf.roll(x, [1, -2], [1, 2]),
            repeated=tf.repeat(x, rows, axis=0),
            mask=tf.sequence_mask(rows),
            parts=tf.split(x, [1, -1, 2], 2)[1],
            mirrored=tf.pad(x, [[0, 0], [1, 2], [2, 0]], "REFLECT"),
            symmetric=tf.pad(x, [[0, 0], [1, 2], [2, 0]], "SYMMETRIC"),
            tiled=tf.tile(x, [1, 2, 1]),
            band=tf.linalg.band_part(x, 1, 2),
            diagonal=tf.linalg.diag(tf.linalg.diag_part(x)) + tf.eye(4),
            replaced=tf.linalg.set_diag(x, x[:, :, 0]),
            order=tf.argsort(x, 1),
            unique=tf.unique(tf.reshape(i, [-1])).idx,
            searched=tf.searchsorted(tf.sort(x[:, 0]), x[:, 1]),
            counts=tf.math.bincount(i),
            sharded=tf.nn.embedding_lookup([x[0], x[1]], i * 2 - i // 3),
            cached=keras.ops.slice_update(x, [0, i[0, 0], 1], x[:, :2, :3]),
            pooled=tf.math.segment_mean(x, tf.sort(rows)),
            bagged=tf.sparse.segment_sum(x, rows % 2, tf.sort(rows)),
            edited=tf.raw_ops.TensorStridedSliceUpdate(
                input=x, begin=[0, 1], end=[1, 4], strides=[1, 2], value=x[:1, :2]
            ),
        )

    feeds = [
        {"x": normal(n, 4, 6), "i": generator.integers(0, 4, (n, 3), np.int32)} for n in (2, 3)
    ]
    record_function(recording, function, *feeds)


@export
def arithmetic(recording):
    def function(x, i):
        mean, variance = tf.nn.moments(x, [0, 1])
        return _each(
            divided=i // 3 + i % -4 + tf.truncatediv(i, 3) + tf.truncatemod(i, 3),
            floats=x // 0.7 + x % 0.7 + tf.round(2 * x) + tf.math.atan2(x, x[:1]),
            guarded=tf.math.divide_no_nan(x, tf.nn.relu(x)) + tf.math.xlogy(tf.nn.relu(x), x),
            finite=tf.math.is_finite(tf.math.log(x)),
            erfc=tf.math.erfc(x),
            bits=tf.bitwise.bitwise_xor(i, tf.bitwise.left_shift(i, 2)),
            normalised=tf.nn.batch_normalization(x, mean, variance, None, None, 1e-3),
            logsumexp=tf.reduce_logsumexp(x, -1),
            norm=tf.norm(x, axis=1),
            summed=tf.cumsum(x, 1, exclusive=True, reverse=True),
            best=tf.argmax(x, 1, tf.int32),
            top=tf.math.top_k(x, 2).indices,
            product=tf.tensordot(x, x, [[1], [1]]),
            inverse=tf.linalg.inv(tf.matmul(x, x, transpose_b=True) + tf.eye(4)),
            quantised=tf.quantization.fake_quant_with_min_max_args(x, -1.1, 2, 4),
            loss=tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(-x), x),
            sparse_loss=tf.nn.sparse_softmax_cross_entropy_with_logits(i[:, :4] % 6, x),
            steps=tf.linspace(0.0, 1.0, 6) * tf.range(6.0) * x,
        )

    feeds = [
        {"x": normal(n, 4, 6), "i": generator.integers(-9, 9, (n, 5), np.int32)} for n in (2, 3)
    ]
    record_function(recording, function, *feeds)


@export
def vision(recording):
    filter = normal(3, 3, 4, 2)
    legacy = tf.compat.v1.image
    methods = ("area", "bicubic", "bilinear", "gaussian", "lanczos3", "mitchellcubic")

    def function(x, boxes):
        scores, size = boxes[:, 0] * boxes[:, 3], tf.shape(x)[1:3] * 3 // 2
        peaks = tf.nn.max_pool_with_argmax(x, 3, 2, "SAME", include_batch_in_index=True)
        return _each(
            explicit=tf.nn.conv2d(x, filter, 2, [[0, 0], [1, 2], [0, 1], [0, 0]]),
            atrous=tf.nn.atrous_conv2d(x, filter, 2, "SAME"),
            mirrored=tf.raw_ops.FusedPadConv2D(
                input=x[:1],  # TensorFlow's kernel can repeat the first image's result for the next
                paddings=[[0, 0], [1, 1], [2, 0], [0, 0]],
                filter=filter,
                mode="REFLECT",
                strides=[1] * 4,
                padding="VALID",
            ),
            peaks=peaks.output,
            places=peaks.argmax,
            local=tf.nn.local_response_normalization(x, 1, 2.0, 0.3, 0.75),
            shuffled=tf.nn.depth_to_space(x, 2),
            blocks=tf.nn.space_to_depth(x, 2),
            linear=tf.image.resize(x, size),
            nearest=tf.image.resize(x, size, "nearest"),
            aligned=legacy.resize_bilinear(x, [5, 11], align_corners=True),
            aligned_nearest=legacy.resize_nearest_neighbor(x, [5, 11], align_corners=True),
            old=legacy.resize_bilinear(x, [5, 11]),
            old_nearest=legacy.resize_nearest_neighbor(x, [5, 11]),
            old_cubic=legacy.resize_bicubic(x, [5, 11]),
            aligned_cubic=legacy.resize_bicubic(x, [5, 11], align_corners=True),
            **{
                f"{method}_{antialias}": tf.image.resize(x, [5, 11], method, antialias=antialias)
                for method in methods
                for antialias in (False, True)
            },
            crops=tf.image.crop_and_resize(x, boxes, [0, 1, 0, 1, 1, 0], [3, 4]),
            kept=tf.image.non_max_suppression(boxes, scores, 4, 0.2),
            standard=tf.image.per_image_standardization(x),
        )

    def boxes():
        return generator.uniform(-0.1, 1.1, (6, 4)).astype(np.float32)

    feeds = [{"x": normal(2, *size, 4), "boxes": boxes()} for size in ((8, 6), (6, 10))]
    record_function(recording, function, *feeds)


@export
def matrices(recording):
    def function(x, n):
        sparse = tf.raw_ops.SparseToDense
        return _each(
            bands=tf.linalg.band_part(x, n, -1) + 2 * tf.linalg.band_part(x, -n, n),
            above=tf.linalg.diag(x, k=1),
            below=tf.linalg.diag(x, k=-2, padding_value=3.0),
            parts=tf.concat([tf.linalg.diag_part(x, k=k) for k in (2, -1)], -1),
            first_positive=tf.argmax(x > 0, 1),
            dense=tf.sparse.to_dense(tf.sparse.from_dense(tf.nn.relu(x)), 2.0),
            marks=sparse(sparse_indices=[1, 3], output_shape=[5], sparse_values=n, default_value=0),
            ordered=tf.gather(x, tf.argsort(x), batch_dims=-1),
        )

    feeds = [{"x": normal(2, *size), "n": np.int32(n)} for *size, n in ((4, 6, 1), (5, 3, -2))]
    record_function(recording, function, *feeds)


@export
def filters(recording):
    window = normal(2, 3, 4)

    def function(x):
        blocks = tf.raw_ops.SpaceToBatch(input=x, paddings=[[1, 1], [0, 2]], block_size=2)
        return _each(
            dilated=tf.nn.dilation2d(x, window, [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1]),
            eroded=tf.nn.erosion2d(x, window, [1] * 4, "VALID", "NHWC", [1] * 4),
            patches=tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME"),
            # Rounded, as the numbers themselves are not TensorFlow's.
            uniform=tf.round(4 * tf.reduce_mean(tf.random.uniform([9999], seed=1))),
            normal=tf.round(tf.math.reduce_std(tf.random.normal([9999]))),
            contrast=tf.image.adjust_contrast(x, 1.7),
            blocks=blocks,
            joined=tf.raw_ops.BatchToSpace(input=blocks, crops=[[0, 1], [2, 0]], block_size=2),
        )

    record_function(recording, function, {"x": normal(2, 4, 6, 4)}, {"x": normal(3, 6, 8, 4)})


@export
def projections(recording):
    def function(x, matrices):
        return {
            f"{method}_{fill}": tf.raw_ops.ImageProjectiveTransformV3(
                images=x,
                transforms=matrices,
                output_shape=[7, 9],
                fill_value=0.5,
                interpolation=method,
                fill_mode=fill,
            )
            for method in ("NEAREST", "BILINEAR")
            for fill in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")
        }

    half_pixels, horizon = [1, 0, -2.5, 0, 1, 1.5, 0, 0], [1, 0, 0, 0, 1, 0, -0.5, 0]
    warps = normal(2, 8) * [0.5, 0.5, 9, 0.5, 0.5, 9, 0.02, 0.02] + [1, 0, 0, 0, 1, 0, 0, 0]
    feeds = [
        {"x": normal(2, 4, 6, 3), "matrices": np.float32(matrices)}
        for matrices in (warps, [half_pixels], [horizon])
    ]
    record_function(recording, function, *feeds)


@export
def spectra(recording):
    def function(x):
        spectrum = tf.signal.rfft(x)
        return _each(
            parts=tf.stack([tf.math.real(spectrum), tf.math.imag(spectrum)]),
            cut=tf.abs(tf.signal.rfft(x, [5])),
            frames=tf.abs(tf.signal.stft(x, 24, 8)),
        )

    record_function(recording, function, {"x": normal(2, 50)}, {"x": normal(3, 64)})


@fixture
def transforms(recording):
    def function(x):
        z, signal = tf.complex(x, x[:1] * 2), tf.signal
        return _each(
            both_ways=tf.math.imag(signal.ifft(tf.math.conj(signal.fft2d(z)))),
            phase=tf.math.angle(signal.ifft3d(z)),
            real=signal.irfft2d(signal.rfft2d(x, [4, 6]), [3, 5]),
        )

    record_function(recording, function, {"x": normal(2, 3, 5)}, {"x": normal(3, 3, 5)})


@fixture
def statistics(recording):
    def function(x):
        poles = tf.concat([x[0], [0, -1, 1, np.inf, np.nan]], 0)
        logits = tf.math.log([[0, 1, 3, 0.0]]) + x[0, 0]
        drawn = tf.random.categorical(logits, 9999)
        return _each(
            special=tf.stack([tf.math.lgamma(poles), tf.math.digamma(poles)]),
            inverses=tf.stack([tf.math.erfinv(poles), tf.math.ndtri(poles)]),
            sums=tf.math.cumulative_logsumexp(x * 50, 1),
            later=tf.math.cumulative_logsumexp(x, -2, exclusive=True, reverse=True),
            second=tf.raw_ops.NthElement(input=x, n=1),
            second_largest=tf.raw_ops.NthElement(input=x, n=1, reverse=True),
            # Rounded, as the numbers themselves are not TensorFlow's.
            quarters=tf.round(tf.reduce_mean(tf.one_hot(drawn, 4), 1) * 4),
        )

    record_function(recording, function, {"x": normal(2, 5)}, {"x": normal(3, 4)})


@fixture
def seeded(recording):
    def function(seed):
        return _each(
            uniform=tf.random.stateless_uniform([7], seed),
            normal=tf.random.stateless_normal([3], seed),
            half=tf.random.stateless_uniform([5], seed, dtype=tf.float16),
        )

    record_function(recording, function, {"seed": np.int32([1, 2])}, {"seed": np.int32([9, -7])})


@fixture
def nearest(recording):
    def function(x):  # in f32, 41 * (2 / 82) is below 1
        return _each(y=tf.compat.v1.image.resize_nearest_neighbor(x, [82, 1]))

    record_function(recording, function, {"x": normal(1, 2, 1, 1)})
