"""Small Keras models of the kinds that people ship, with random weights."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
from converted import Converted, Recipes
from keras import layers, ops
from tflite_converter import Input, from_keras, real, whole


def chain(*steps: Callable[[], Any]) -> Callable[[Any], Any]:
    """The layers are made only when their model is."""
    return lambda x: keras.Sequential([step() for step in steps])(x)


def residual(x: Any) -> Any:
    x = layers.Conv2D(16, 3, padding="same", activation="relu")(x)
    y = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(16, 3, padding="same", use_bias=False)(x)))
    y = layers.BatchNormalization()(layers.Conv2D(16, 3, padding="same")(y))
    return layers.Dense(10)(layers.GlobalAveragePooling2D()(layers.ReLU()(x + y)))


def inverted_bottleneck(x: Any) -> Any:
    x = layers.Conv2D(16, 3, strides=2, padding="same", activation="hard_swish")(x)
    y = layers.DepthwiseConv2D(5, padding="same", activation="relu6")(layers.Conv2D(64, 1, activation="relu6")(x))
    squeezed = layers.Conv2D(16, 1, activation="relu")(layers.GlobalAveragePooling2D(keepdims=True)(y))
    return x + layers.Conv2D(16, 1)(y * layers.Conv2D(64, 1, activation="hard_sigmoid")(squeezed))


def unet(x: Any) -> Any:
    top = layers.Conv2D(8, 3, padding="same", activation="relu")(x)
    low = layers.Conv2D(16, 3, padding="same", activation="relu")(layers.MaxPooling2D()(top))
    joined = layers.Concatenate()([top, layers.Conv2DTranspose(8, 3, strides=2, padding="same")(low)])
    return layers.Conv2D(3, 1, activation="softmax")(joined)


def convnext(x: Any) -> Any:
    x = layers.Conv2D(16, 4, strides=4)(x)
    y = layers.LayerNormalization()(layers.DepthwiseConv2D(7, padding="same")(x))
    return x + layers.Dense(16)(layers.Dense(64, activation="gelu")(y))


def atrous_pyramid(x: Any) -> Any:
    branches = [layers.Conv2D(4, 3, dilation_rate=rate, padding="same", activation="relu")(x) for rate in (1, 2, 4)]
    return layers.UpSampling2D(interpolation="bilinear")(layers.Conv2D(2, 1)(layers.Concatenate()(branches)))


def encoder(tokens: Any) -> Any:
    x = layers.Embedding(100, 32, mask_zero=True)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8)(x, x))
    return layers.LayerNormalization()(x + layers.Dense(32)(layers.Dense(64, activation="gelu")(x)))


def decoder(x: Any) -> Any:
    y = layers.RMSNormalization()(x)
    x = x + layers.GroupQueryAttention(8, 4, 2)(y, y, use_causal_mask=True)
    return x + layers.Dense(32)(layers.Dense(64, activation="silu")(x) * layers.Dense(64)(x))


def vision_transformer(x: Any) -> Any:
    x = layers.Reshape((-1, 32))(layers.Conv2D(32, 4, strides=4)(x))
    x = x + layers.MultiHeadAttention(2, 16)(x, x)
    return layers.Dense(5)(layers.LayerNormalization()(x)[:, 0])


def wavenet(x: Any) -> Any:
    for rate in (1, 2, 4):
        gate, signal = (layers.Conv1D(16, 2, dilation_rate=rate, padding="causal")(x) for _ in range(2))
        x = x + ops.sigmoid(gate) * ops.tanh(signal)
    return x


def two_towers(users: Any, items: Any) -> Any:
    user, item = (layers.Flatten()(layers.Embedding(80, 16)(x)) for x in (users, items))
    return layers.Dot(1, normalize=True)([user, item])


def two_heads(image: Any, features: Any) -> Any:
    x = layers.Concatenate()([layers.GlobalMaxPooling2D()(layers.SeparableConv2D(8, 3)(image)), features])
    return [layers.Dense(4, activation="sigmoid")(x), layers.Dense(3, activation="softmax")(x)]


def sequence_to_sequence(source: Any, target: Any) -> Any:
    _, *state = layers.LSTM(8, return_state=True)(source)
    return layers.Dense(6)(layers.LSTM(8, return_sequences=True)(target, initial_state=state))


def merges(a: Any, b: Any) -> Any:
    kinds = (layers.Average, layers.Maximum, layers.Minimum, layers.Multiply, layers.Subtract)
    return layers.Add()([kind()([a, b]) for kind in kinds])


def activations(*names: str) -> Callable[[Any], Any]:
    return lambda x: [layers.Dense(6, activation=name)(x) for name in names]


PERCEPTRON = chain(
    partial(layers.Dense, 64, "relu"),
    partial(layers.Dropout, 0.5),
    partial(layers.Dense, 20, "tanh"),
    partial(layers.Dense, 4),
)
LENET = chain(
    partial(layers.Conv2D, 8, 5, activation="tanh"),
    partial(layers.AveragePooling2D, 2),
    partial(layers.Conv2D, 16, 3, activation="relu"),
    layers.Flatten,
    partial(layers.Dense, 10),
)
KEYWORDS = chain(
    partial(layers.Conv2D, 16, (10, 4), strides=2, padding="same", activation="relu"),
    partial(layers.DepthwiseConv2D, 3, depth_multiplier=2),
    layers.BatchNormalization,
    partial(layers.Conv2D, 32, 1, activation="relu"),
    layers.GlobalAveragePooling2D,
    partial(layers.Dense, 12, "softmax"),
)
GENERATOR = chain(
    partial(layers.Dense, 128),
    partial(layers.Reshape, (4, 4, 8)),
    layers.LeakyReLU,
    partial(layers.Conv2DTranspose, 16, 4, strides=2, padding="same"),
    partial(layers.PReLU, shared_axes=[1, 2]),
    partial(layers.Conv2DTranspose, 3, 3, strides=2, activation="tanh"),
)
TEXT = chain(
    partial(layers.Embedding, 200, 16),
    partial(layers.Conv1D, 24, 3, activation="relu"),
    layers.GlobalMaxPooling1D,
    partial(layers.Dense, 2),
)
LSTM = chain(partial(layers.LSTM, 32, return_sequences=True), partial(layers.LSTM, 16), partial(layers.Dense, 3))
GRU = chain(partial(layers.GRU, 32), partial(layers.Dense, 3))

IMAGE, SEQUENCE = real(1, 16, 16, 3), real(1, 7, 12)

# A model has a function of its inputs, those inputs, and the forms of quantisation that it is also converted to.
MODELS: dict[str, tuple[Callable[..., Any], Sequence[Input], str]] = {
    "perceptron": (PERCEPTRON, [real(None, 30)], "dynamic int8 int16 float16"),
    "lenet": (LENET, [real(None, 16, 16, 1)], "uint8"),
    "resnet": (residual, [real(None, 12, 12, 3)], "int8 float16"),
    "mobilenet-v3": (inverted_bottleneck, [IMAGE], "int8 dynamic"),
    "unet": (unet, [real(1, None, None, 3, step=4)], "int8"),
    "convnext": (convnext, [IMAGE], "int8"),
    "deeplab": (atrous_pyramid, [IMAGE], "int16"),
    "deeplab-any-size": (atrous_pyramid, [real(1, None, None, 3, step=5)], ""),
    "keywords": (KEYWORDS, [real(1, 25, 10, 1)], "uint8 int16"),
    "generator": (GENERATOR, [real(None, 16)], "int8"),
    "text-cnn": (TEXT, [whole(None, 12, high=200)], "dynamic int8"),
    "bert": (encoder, [whole(None, 9, high=100)], "dynamic"),
    "llama": (decoder, [real(1, 6, 32)], "dynamic"),
    "vit": (vision_transformer, [IMAGE], "int8"),
    "wavenet": (wavenet, [real(1, 20, 16)], "int8"),
    "two-towers": (two_towers, [whole(None, 1, high=80)] * 2, ""),
    "two-heads": (two_heads, [real(None, 8, 8, 3), real(None, 5)], ""),
    "lstm": (LSTM, [SEQUENCE], "dynamic float16"),
    "gru": (GRU, [SEQUENCE], "dynamic"),
    "simple-rnn": (chain(partial(layers.SimpleRNN, 8, go_backwards=True, return_sequences=True)), [SEQUENCE], ""),
    "gru-unrolled": (chain(partial(layers.GRU, 8, unroll=True, reset_after=False)), [real(None, 4, 6)], "int8"),
    "bidirectional": (lambda x: layers.Bidirectional(layers.LSTM(8, return_sequences=True))(x), [SEQUENCE], ""),
    "masked-lstm": (
        chain(partial(layers.Embedding, 4, 8, mask_zero=True), partial(layers.LSTM, 8)),
        [whole(2, 6, high=4)],
        "",
    ),
    "seq2seq": (sequence_to_sequence, [SEQUENCE, real(1, 4, 5)], ""),
    "conv-lstm": (chain(partial(layers.ConvLSTM2D, 4, 3, padding="same")), [real(1, 3, 6, 6, 2)], ""),
    "stateful-lstm": (chain(partial(layers.LSTM, 8, stateful=True), partial(layers.Dense, 2)), [real(1, 3, 5)], ""),
    "stateful-gru": (chain(partial(layers.GRU, 8, stateful=True, return_sequences=True)), [real(2, 1, 5)], ""),
    "stateful-rnn-unrolled": (chain(partial(layers.SimpleRNN, 8, stateful=True, unroll=True)), [real(1, 2, 5)], ""),
    "time-distributed": (lambda x: layers.TimeDistributed(layers.Conv2D(4, 3))(x), [real(1, 3, 6, 6, 2)], ""),
    "luong-attention": (
        lambda q, v: layers.Attention(use_scale=True)([q, v]),
        [real(None, 4, 8), real(None, 6, 8)],
        "",
    ),
    "bahdanau-attention": (lambda q, v: layers.AdditiveAttention()([q, v]), [real(None, 4, 8), real(None, 6, 8)], ""),
    "conv-3d": (
        chain(partial(layers.Conv3D, 4, 3, strides=(1, 2, 2), activation="relu")),
        [real(None, 5, 7, 7, 2)],
        "",
    ),
    "conv-3d-transpose": (chain(partial(layers.Conv3DTranspose, 3, 3, 2, "same")), [real(None, 3, 4, 4, 2)], ""),
    "conv-1d-transpose": (chain(partial(layers.Conv1DTranspose, 4, 5, 3), layers.ELU), [real(1, None, 3, step=4)], ""),
    "grouped-conv": (chain(partial(layers.Conv2D, 8, 3, groups=4)), [real(1, 8, 8, 8)], ""),
    "separable-1d": (
        chain(
            partial(layers.SeparableConv1D, 8, 3),
            layers.MaxPooling1D,
            partial(layers.DepthwiseConv1D, 2),
            layers.UpSampling1D,
        ),
        [real(None, 14, 4)],
        "",
    ),
    "group-norm": (chain(partial(layers.GroupNormalization, 2), layers.UnitNormalization), [real(None, 5, 5, 6)], ""),
    "einsum-dense": (
        chain(partial(layers.EinsumDense, "abc,cde->abde", (None, 3, 4), bias_axes="de")),
        [real(None, 5, 6)],
        "",
    ),
    "preprocessing": (
        chain(
            partial(layers.Resizing, 10, 12),
            partial(layers.CenterCrop, 8, 8),
            partial(layers.Rescaling, 1 / 255),
            partial(layers.Normalization, mean=[0.4, 0.5, 0.6], variance=[0.1, 0.2, 0.3]),
        ),
        [real(None, 15, 17, 3, low=0, high=255)],
        "",
    ),
    "padding-cropping": (
        chain(
            partial(layers.ZeroPadding2D, (1, 2)),
            layers.UpSampling2D,
            partial(layers.Cropping2D, 1),
            partial(layers.Permute, (3, 1, 2)),
        ),
        [real(None, 4, 5, 2)],
        "int8",
    ),
    "volumes": (
        chain(layers.UpSampling3D, layers.ZeroPadding3D, layers.Cropping3D, layers.GlobalAveragePooling3D),
        [real(1, 2, 3, 3, 2)],
        "",
    ),
    "repeat-vector": (
        chain(partial(layers.RepeatVector, 3), partial(layers.AveragePooling1D, 2, padding="same")),
        [real(None, 5)],
        "",
    ),
    "discretisation": (chain(partial(layers.Discretization, [-1.0, 0.0, 0.5])), [real(None, 4)], ""),
    "category-encoding": (chain(partial(layers.CategoryEncoding, 6, "one_hot")), [whole(None, 1, high=6)], ""),
    "mel-spectrogram": (chain(partial(layers.MelSpectrogram, 64, 32, num_mel_bins=10)), [real(1, 256)], ""),
    "stft-spectrogram": (chain(partial(layers.STFTSpectrogram, "log", 32, 16, 32)), [real(1, 128, 1)], ""),
    "merges": (merges, [real(None, 6)] * 2, "int8"),
    "smooth-activations": (
        activations("selu", "softplus", "softsign", "mish", "celu", "log_sigmoid"),
        [real(2, 5)],
        "",
    ),
    "sharp-activations": (
        activations("hard_tanh", "hard_shrink", "soft_shrink", "glu", "log_softmax", "sparsemax"),
        [real(2, 5)],
        "",
    ),
}


def convert(function: Callable[..., Any], inputs: Sequence[Input], form: str) -> Converted:
    keras.utils.set_random_seed(1)
    given = [keras.Input(batch_shape=x.shape, dtype=x.dtype, name=f"x{i}") for i, x in enumerate(inputs)]
    model = keras.Model(given if len(given) > 1 else given[0], function(*given))

    # Biases and the statistics of norms start as zeros and ones, which would hide a mistake in them.
    random = np.random.default_rng(1)
    for weight in model.weights:
        if weight.name in ("bias", "beta", "gamma", "alpha", "moving_mean", "moving_variance"):
            weight.assign_add(random.uniform(-0.3, 0.3, weight.shape).astype(weight.dtype))
    return from_keras(model, inputs, form)


def recipes() -> Recipes:
    return {
        f"{name}-{form}".rstrip("-"): partial(convert, function, inputs, form)
        for name, (function, inputs, forms) in MODELS.items()
        for form in ("", *forms.split())
    }
