"""Small Keras models that between them use the common layers."""

import keras
import numpy as np
from keras import layers, ops
from recording import export, fixture
from saving import generator, normal, record_keras


def _chain(shape, *stack, dtype="float32"):
    y = x = keras.Input(shape, name="x", dtype=dtype)
    for layer in stack:
        y = layer(y)
    return keras.Model(x, y)


def _side_by_side(shape, *branches, dtype="float32", stem=lambda x: x):
    x = keras.Input(shape, name="x", dtype=dtype)
    shared = stem(x)
    return keras.Model(x, [branch(shared) for branch in branches])


def _tokens(batch, length):
    """Rows of distinct tokens, which end in different amounts of padding."""
    tokens = generator.choice(np.arange(1, 50, dtype=np.int32), (batch, length), replace=False)
    return tokens * (np.arange(length) < length - np.arange(batch)[:, None])


@fixture
def inverted_residual(recording):
    x = keras.Input((8, 8, 3), name="x")
    stem = layers.Conv2D(4, 3, strides=2, padding="same", activation="relu6")(x)
    y = layers.ReLU(6)(layers.BatchNormalization()(layers.DepthwiseConv2D(3, padding="same")(stem)))
    y = layers.BatchNormalization()(layers.Conv2D(4, 1, use_bias=False)(y)) + stem
    y = layers.Dense(3, activation="softmax")(layers.GlobalAveragePooling2D()(y))
    record_keras(recording, keras.Model(x, y), normal(3, 8, 8, 3))


@fixture
def small_rnn(recording):
    model = _chain((None, 2), layers.SimpleRNN(3, return_sequences=True))
    record_keras(recording, model, normal(2, 4, 2), normal(3, 1, 2), frozen=True)


@export
def lstm(recording):
    stack = layers.LSTM(64, return_sequences=True), layers.LSTM(32), layers.Dense(10)
    model = _chain((None, 16), *stack)
    record_keras(recording, model, normal(3, 20, 16), normal(2, 7, 16), frozen=True)


@export
def attention(recording):
    x = keras.Input((None,), name="x", dtype="int32")
    h = layers.Embedding(50, 64, mask_zero=True)(x)
    attended = layers.MultiHeadAttention(4, 16, dropout=0.1)(h, h, use_causal_mask=True)
    h = layers.LayerNormalization()(h + attended)
    h = layers.LayerNormalization()(h + layers.Dense(64)(layers.Dense(128, "gelu")(h)))
    model = keras.Model(x, layers.GlobalAveragePooling1D()(h))
    record_keras(recording, model, _tokens(3, 12), _tokens(2, 5), frozen=True)


@export
def other_attention(recording):
    model = _side_by_side(
        (6, 16),
        lambda x: layers.Attention(use_scale=True)([x, x]),
        lambda x: layers.AdditiveAttention()([x, x]),
        lambda x: layers.GroupQueryAttention(4, 4, 2)(x, x),
        lambda x: layers.MultiHeadAttention(2, 8)(x, x, return_attention_scores=True)[1],
        layers.EinsumDense("abc,cde->abde", (6, 2, 4), bias_axes="de"),
        layers.RMSNormalization(),
        layers.UnitNormalization(),
        lambda x: layers.Dot(2, normalize=True)([x, x + 1]),
    )
    record_keras(recording, model, normal(3, 6, 16))


@export
def masked_recurrent(recording):
    model = _side_by_side(
        (None,),
        layers.Bidirectional(layers.LSTM(8, return_sequences=True)),
        layers.Bidirectional(layers.GRU(8)),
        layers.GRU(8, reset_after=False, go_backwards=True),
        layers.RNN([layers.LSTMCell(4), layers.GRUCell(5)], return_sequences=True),
        lambda x: layers.TimeDistributed(layers.Dense(3))(layers.RepeatVector(2)(x[:, 0])),
        dtype="int32",
        stem=layers.Embedding(50, 8, mask_zero=True),
    )
    record_keras(recording, model, _tokens(3, 7), _tokens(2, 4), frozen=True)


@export
def stateful_lstm(recording):
    x = keras.Input(batch_shape=(2, 3, 4), name="x")
    model = keras.Model(x, layers.LSTM(5, stateful=True)(x))
    record_keras(recording, model, normal(2, 3, 4), normal(2, 3, 4), normal(2, 3, 4))


@export
def conv_lstm(recording):
    model = _chain((3, 6, 6, 2), layers.ConvLSTM2D(4, 3, padding="same", return_sequences=True))
    record_keras(recording, model, normal(2, 3, 6, 6, 2))


@export
def unet(recording):
    x = keras.Input((None, None, 3), name="x")
    top = layers.Conv2D(8, 3, padding="same", activation="relu")(x)
    middle = layers.SeparableConv2D(16, 3, padding="same")(layers.MaxPooling2D()(top))
    middle = layers.LeakyReLU()(layers.GroupNormalization(4)(middle))
    low = layers.Conv2D(16, 3, padding="same", dilation_rate=2)(layers.AveragePooling2D(2)(middle))
    y = layers.Concatenate()([layers.UpSampling2D(interpolation="bilinear")(low), middle])
    y = layers.Concatenate()([layers.Conv2DTranspose(8, 3, 2, "same")(y), top])
    y = layers.Conv2D(2, 1, activation="sigmoid")(layers.SpatialDropout2D(0.1)(y))
    record_keras(recording, keras.Model(x, y), normal(2, 16, 24, 3), normal(2, 8, 12, 3))


@export
def images(recording):
    model = _side_by_side(
        (9, 10, 4),
        layers.Conv2D(6, (3, 2), strides=(2, 1), groups=2),
        layers.DepthwiseConv2D(3, depth_multiplier=2, dilation_rate=2, padding="same"),
        layers.DepthwiseConv2D(3, strides=2, padding="same"),
        layers.Conv2DTranspose(3, 4, strides=3),
        layers.Conv2DTranspose(3, 2, strides=3, padding="same"),
        layers.AveragePooling2D(3, 2, "same"),
        layers.MaxPooling2D(3, 2, "same"),
        layers.GlobalMaxPooling2D(keepdims=True),
        layers.UpSampling2D((2, 3)),
        layers.Resizing(5, 13),
        layers.Resizing(14, 7, "nearest"),
        layers.CenterCrop(4, 5),
        layers.Cropping2D(((1, 2), (0, 3))),
        layers.ZeroPadding2D(((0, 1), (2, 0))),
        layers.Rescaling(0.5, 1),
        layers.Normalization(mean=[1, 2, 3, 4], variance=[4, 3, 2, 1]),
        layers.PReLU(shared_axes=[1, 2]),
        layers.Permute((3, 1, 2)),
        layers.Flatten(),
        lambda x: ops.image.extract_patches(x, 3, 2, padding="same"),
    )
    record_keras(recording, model, normal(2, 9, 10, 4), frozen=True)


@export
def sequences(recording):
    model = _side_by_side(
        (None, 4),
        layers.Conv1D(5, 3, padding="causal", dilation_rate=2),
        layers.Conv1D(5, 3, strides=2, padding="same"),
        layers.SeparableConv1D(5, 3),
        layers.DepthwiseConv1D(3, dilation_rate=2),
        layers.Conv1DTranspose(3, 3, 2, "same"),
        layers.MaxPooling1D(),
        layers.AveragePooling1D(3, 1, "same"),
        layers.GlobalMaxPooling1D(),
        layers.Cropping1D(2),
        layers.ZeroPadding1D(2),
        lambda x: layers.LSTM(3)(layers.Masking()(x)),
    )
    record_keras(recording, model, normal(2, 11, 4), normal(3, 8, 4))


@export
def volumes(recording):
    model = _side_by_side(
        (5, 6, 7, 2),
        layers.Conv3D(3, 3, strides=(2, 1, 2), padding="same"),
        layers.Conv3DTranspose(3, 2, strides=2),
        layers.MaxPooling3D(),
        layers.AveragePooling3D(3, 2, "same"),
        layers.UpSampling3D(),
        layers.BatchNormalization(),
        layers.TimeDistributed(layers.Conv2D(2, 3)),
    )
    record_keras(recording, model, normal(2, 5, 6, 7, 2))


@export
def activations(recording):
    names = """celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu
    log_sigmoid log_softmax mish relu6 selu silu soft_shrink softmax softplus softsign sparse_plus
    sparsemax squareplus tanh tanh_shrink"""
    model = _side_by_side(
        (5, 6),
        *map(layers.Activation, names.split()),
        lambda x: keras.activations.gelu(x, approximate=True),
        layers.ReLU(2, negative_slope=0.1, threshold=0.5),
        layers.Softmax(axis=1),
        layers.Discretization([-1.0, 0.0, 0.5]),
    )
    record_keras(recording, model, 2 * normal(2, 5, 6))


@export
def categories(recording):
    model = _side_by_side(
        (5,),
        layers.IntegerLookup(vocabulary=list(range(45, 3, -1))),
        layers.CategoryEncoding(50, "one_hot"),
        layers.CategoryEncoding(50, "multi_hot"),
        layers.CategoryEncoding(50, "count"),
        dtype="int32",
    )
    record_keras(recording, model, _tokens(3, 5))


@export
def half_precision(recording):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        stack = layers.Conv2D(4, 3), layers.BatchNormalization(), layers.Flatten(), layers.Dense(3)
        record_keras(recording, _chain((6, 6, 2), *stack), normal(4, 6, 6, 2), tolerance=1e-2)
    finally:
        keras.config.set_dtype_policy("float32")


@export
def augmentation(recording):
    """`export` leaves these layers switched on, with their seeds as variables."""
    model = _chain(
        (8, 8, 3),
        layers.RandomFlip(),
        layers.RandomRotation(0.1),
        layers.RandomZoom(0.1),
        layers.RandomTranslation(0.1, 0.1),
        layers.RandomContrast(0.1),
        layers.RandomCrop(6, 6),
        layers.Conv2D(2, 3),
    )
    record_keras(recording, model, normal(2, 8, 8, 3), normal(3, 8, 8, 3))


@export
def spectrogram(recording):
    model = _chain((200,), layers.MelSpectrogram(32, 8, num_mel_bins=6))
    record_keras(recording, model, normal(2, 200))
