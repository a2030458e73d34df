"""Small TensorFlow functions of the kinds that people put before, after and around a network."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from converted import Converted, Recipes
from tensorflow.compiler.tf2xla.python import xla
from tflite_converter import Function, Input, from_functions, real, whole


def weights(*shape: int) -> Any:
    return tf.constant(np.random.default_rng(shape).normal(0, shape[0] ** -0.5, shape), tf.float32)


def log_mel(x: Any) -> Any:
    power = tf.abs(tf.signal.stft(x, 100, 40, 128)) ** 2
    return tf.math.log(power @ tf.signal.linear_to_mel_weight_matrix(12, 65, 8000) + 1e-6)


def bird_front_end(x: Any) -> Any:
    """Like BirdNET's, it keeps only the real part of the spectrum."""
    x = (x - tf.reduce_min(x, 1, keepdims=True)) / (tf.reduce_max(x, 1, keepdims=True) + 1e-6)
    mel = tf.cast(tf.signal.stft(x, 64, 24, pad_end=False), tf.float32) @ weights(33, 8)
    return tf.transpose(tf.reverse(tf.pow(tf.square(mel), 0.4), [2]), [0, 2, 1])


def spectrum_parts(x: Any) -> Any:
    spectrum = tf.signal.stft(x, 32, 16, pad_end=True)
    return tf.stack([tf.math.real(spectrum), tf.math.imag(spectrum)], -1)


def filtered_spectrum(x: Any) -> Any:
    response = np.exp(1j * np.linspace(0, 3, 17)).astype(np.complex64)
    return tf.math.real(tf.signal.rfft(x) * response * tf.cast(x[:, :17], tf.complex64))


def skip_connection(x: Any) -> Any:
    """The sides may be odd, and so the way up takes its shape from the way down."""
    low = tf.nn.conv2d(x, weights(3, 3, 2, 4), 2, "SAME")
    return x + tf.nn.conv2d_transpose(low, weights(4, 4, 2, 4), tf.shape(x), 2, "SAME")


def corners(x: Any) -> Any:
    return tf.concat([x[..., :2], x[..., :2] + x[..., 2:] + 0.3], -1)


def suppress(x: Any, scores: Any) -> Any:
    return tf.gather(x, tf.image.non_max_suppression(corners(x), scores, 8, 0.3, 0.2))


def detection_head(x: Any, logits: Any) -> Any:
    anchors = tf.abs(weights(20, 4)) + 0.5
    boxes = corners(tf.concat([x[:, :2] * anchors[:, 2:] + anchors[:, :2], tf.exp(x[:, 2:]) * anchors[:, 2:]], 1))
    best, kept = tf.math.top_k(tf.reduce_max(tf.sigmoid(logits), 1), 10)
    picked = tf.gather(kept, tf.image.non_max_suppression(tf.gather(boxes, kept), best, 5))
    return tf.gather(boxes, picked), tf.gather(tf.argmax(logits, 1), picked)


def keypoints(heat: Any) -> Any:
    peaks = tf.where(tf.equal(heat, tf.nn.max_pool2d(heat, 3, 1, "SAME")), heat, 0.0)
    place = tf.argmax(tf.reshape(peaks, [-1, 64, 3]), 1, tf.int32)
    return tf.stack([place // 8, place % 8], -1)


def nucleus(logits: Any) -> Any:
    ordered = tf.sort(logits, direction="DESCENDING")
    within = tf.cumsum(tf.nn.softmax(ordered), -1, exclusive=True) < 0.8
    least = tf.reduce_min(tf.where(within, ordered, 1e9), -1, keepdims=True)
    return tf.nn.softmax(tf.where(logits < least, -1e9, logits)), tf.argsort(logits)


def message_passing(nodes: Any, edges: Any) -> Any:
    messages = tf.gather(nodes @ weights(4, 4), edges[0])
    return tf.math.unsorted_segment_mean(messages, edges[1], 6), tf.math.unsorted_segment_sum(messages, edges[1], 6)


def segment_extremes(x: Any, ids: Any) -> Any:
    kinds = (tf.math.unsorted_segment_max, tf.math.unsorted_segment_min, tf.math.unsorted_segment_prod)
    return [kind(x, ids, 4) for kind in kinds]


def rotary(x: Any) -> Any:
    angles = tf.cast(tf.range(tf.shape(x)[1]), tf.float32)[:, None] * 100.0 ** -(tf.range(4.0) / 4)
    first, second = tf.split(x, 2, -1)
    return tf.concat([first * tf.cos(angles) - second * tf.sin(angles), second * tf.cos(angles) + first], -1)


def cache_update(cache: Any, row: Any, position: Any) -> Any:
    return xla.dynamic_update_slice(cache, row, tf.stack([0, position, 0]))


def newton(x: Any) -> Any:
    root = x
    while tf.reduce_max(tf.abs(root * root - x)) > 1e-3:
        root = (root + x / root) / 2
    return root


def collatz(start: Any) -> Any:
    steps = 0
    while start > 1:
        start, steps = start // 2 if start % 2 == 0 else 3 * start + 1, steps + 1
    return steps


def greedy_decoding(token: Any) -> Any:
    tokens = tf.TensorArray(tf.int32, 6, element_shape=[])
    for i in tf.range(6):
        token = tf.argmax(tf.gather(weights(10, 10), token), output_type=tf.int32)
        tokens = tokens.write(i, token)
    return tokens.stack()


def growing_tensor(x: Any, count: Any) -> Any:
    for _ in tf.range(count):
        tf.autograph.experimental.set_loop_options(shape_invariants=[(x, tf.TensorShape([None]))])
        x = tf.concat([x, x[-1:] + x[-2:-1]], 0)
    return x


def fake_quantised(x: Any) -> Any:
    rounded = partial(tf.quantization.fake_quant_with_min_max_args, min=-2, max=2)
    return rounded(rounded(x) @ rounded(weights(8, 4), narrow_range=True))


BOXES, SCORES, IMAGE = real(20, 4, low=0, high=1), real(20, low=0, high=1), real(1, 9, 11, 3, low=0, high=1)
COSINES = np.cos(np.outer(np.arange(12) + 0.5, np.arange(5)) * np.pi / 12).astype(np.float32)
MATRIX, POSITIVE = real(4, 5), real(3, 4, low=0.1, high=3)

SIGNALS: dict[str, Function] = {
    "log-mel": (log_mel, [real(1, 400)]),
    "mfcc": (lambda x: log_mel(x) @ COSINES, [real(None, 400)]),
    "bird-front-end": (bird_front_end, [real(None, 256)]),
    "spectrum-parts": (spectrum_parts, [real(2, 100)]),
    "filtered-spectrum": (filtered_spectrum, [real(2, 32)]),
    "spectrum-2d": (lambda x: tf.abs(tf.signal.rfft2d(x))[:, 1:5], [real(2, 8, 16)]),
    "any-length-stft": (lambda x: tf.abs(tf.signal.stft(x, 32, 8)), [real(1, None, step=50)]),
    "overlap-add": (lambda x: tf.signal.overlap_and_add(x * tf.signal.hamming_window(12), 5), [real(2, 4, 12)]),
    "pre-emphasis": (lambda x: tf.signal.frame(x[:, 1:] - 0.97 * x[:, :-1], 10, 4, True), [real(None, 41)]),
    "mu-law": (lambda x: tf.cast(tf.sign(x) * tf.math.log1p(255 * tf.abs(x)) * 20, tf.int8), [real(30)]),
}

IMAGES: dict[str, Function] = {
    "resize-to-input": (lambda x, size: tf.image.resize(x, size), [IMAGE, whole(2, low=3, high=20)]),
    "letterbox": (lambda x: tf.image.resize_with_pad(x, 12, 12, "nearest"), [IMAGE]),
    "crop-or-pad": (lambda x: tf.image.resize_with_crop_or_pad(x, 8, 8), [real(1, None, None, 3, step=3)]),
    "bytes-to-grey": (
        lambda x: tf.image.rgb_to_grayscale(tf.image.convert_image_dtype(x, tf.float32)),
        [whole(1, 6, 6, 3, high=256, dtype="uint8")],
    ),
    "colours": (lambda x: tf.image.rgb_to_yuv(tf.image.adjust_gamma(tf.image.adjust_brightness(x, 0.1), 2)), [IMAGE]),
    "standardise": (tf.image.per_image_standardization, [IMAGE]),
    "turn-and-flip": (lambda x: tf.image.rot90(tf.image.flip_left_right(tf.image.central_crop(x, 0.6))), [IMAGE]),
    "sobel": (tf.image.sobel_edges, [IMAGE]),
    "gradients": (lambda x: tf.atan2(*tf.image.image_gradients(x)), [IMAGE]),
    "psnr": (lambda a, b: (tf.image.psnr(a, b, 1.0), tf.image.total_variation(a)), [IMAGE] * 2),
    "ssim": (lambda a, b: tf.image.ssim(a, b, 1.0, filter_size=5), [IMAGE] * 2),
    "pixel-shuffle": (
        lambda x: tf.nn.depth_to_space(tf.nn.conv2d(tf.nn.space_to_depth(x, 2), weights(3, 3, 4, 9), 1, "SAME"), 3),
        [real(1, None, None, 1, step=4)],
    ),
    "local-response": (lambda x: tf.nn.lrn(tf.pad(x, [[0, 0], [2, 2], [1, 1], [0, 0]], "REFLECT"), 1), [IMAGE]),
    "skip-connection": (skip_connection, [real(1, None, None, 2, step=3)]),
    "keypoints": (keypoints, [real(None, 8, 8, 3)]),
    "nms": (suppress, [BOXES, SCORES]),
    "soft-nms": (
        lambda x, s: tf.image.non_max_suppression_with_scores(corners(x), s, 9, 1.0, 0.2, 0.5),
        [BOXES, SCORES],
    ),
    "padded-nms": (
        lambda x, s: tf.image.non_max_suppression_padded(corners(x), s, 6, 0.4, pad_to_max_output_size=True),
        [BOXES, SCORES],
    ),
    "detection-head": (detection_head, [real(20, 4, low=-1, high=1), real(20, 3)]),
}

ARRAYS: dict[str, Function] = {
    "nucleus": (nucleus, [real(None, 12)]),
    "message-passing": (message_passing, [real(6, 4), whole(2, 15, high=6)]),
    "segment-extremes": (segment_extremes, [real(40, 3), whole(40, low=-1, high=4)]),
    "segment-sum": (
        lambda x, gaps: tf.math.segment_sum(x, tf.cumsum(gaps, exclusive=True)),
        [real(9, 2), whole(9, high=2)],
    ),
    "scatter": (lambda at, x: tf.scatter_nd(at, x, [4, 3, 2]), [whole(None, 2, high=3), real(None, 2)]),
    "scatter-update": (lambda x, row: tf.tensor_scatter_nd_update(x, [[2], [0]], row), [MATRIX, real(2, 5)]),
    "cache-update": (cache_update, [real(1, 6, 4), real(1, 2, 4), whole(high=6)]),
    "sparse-to-dense": (
        lambda at, x: tf.sparse.to_dense(tf.SparseTensor(tf.stack([tf.range(3, dtype=tf.int64), at], 1), x, [3, 5])),
        [whole(3, high=5, dtype="int64"), real(3)],
    ),
    "unique": (lambda x: tuple(tf.unique(x)), [whole(12, high=7)]),
    "boolean-mask": (lambda x: tf.boolean_mask(x, x[:, 0] > -1.5), [real(8, 3)]),
    "reverse-sequence": (lambda x, n: tf.reverse_sequence(x, n, 1), [real(None, 5, 2), whole(None, high=6)]),
    "sequence-mask": (lambda n: tf.cast(tf.sequence_mask(n), tf.float32), [whole(None, low=1, high=7)]),
    "diagonals": (lambda x, d: tf.linalg.set_diag(x, d) + tf.linalg.diag(d * d), [real(2, 4, 4), real(2, 4)]),
    "batched-gather": (lambda x, at: tf.gather(x, at, batch_dims=1), [real(None, 6, 2), whole(None, 3, high=6)]),
    "gather-nd": (lambda x, at: tf.gather_nd(x, at, 1), [real(2, 4, 4, 3), whole(2, 5, 2, high=4)]),
    "one-hot-loss": (
        lambda x, y: tf.nn.softmax_cross_entropy_with_logits(tf.one_hot(y, 5), x),
        [real(None, 5), whole(None, high=5)],
    ),
    "rotary": (rotary, [real(1, None, 8)]),
    "meshgrid": (lambda n: tf.meshgrid(tf.linspace(0.0, 1.0, n), tf.range(3.0)), [whole(low=2, high=7)]),
    "repeat-and-tile": (lambda x, n: tf.tile(tf.repeat(x, n, 0), [1, 2]), [MATRIX, whole(4, low=1, high=3)]),
    "indexing": (lambda x, i: (x[..., ::-2, None], x[i, 1:], x[:, i : i + 2]), [real(4, 5, 3), whole(high=4)]),
    "computed-step": (lambda x, step: x[::step], [real(11, 2), whole(low=1, high=5)]),
    "computed-axis": (lambda x, axis: tf.reduce_sum(x, axis), [real(2, 3, 4), whole(high=3)]),
    "contractions": (
        lambda a, b: (tf.einsum("bij,bkj->bki", a, b), tf.tensordot(a, b, [[0, 2], [0, 2]])),
        [real(2, 3, 4), real(2, 5, 4)],
    ),
    "distances": (lambda x: tf.math.top_k(-tf.norm(x[:, None] - weights(9, 5), axis=-1), 3), [real(None, 5)]),
    "statistics": (
        lambda x: (
            *tf.nn.moments(x, [0]),
            tf.math.reduce_std(x),
            tf.reduce_logsumexp(x, 1),
            tf.math.count_nonzero(x > 0),
        ),
        [real(None, 5, step=2)],
    ),
    "not-finite": (
        lambda x: tf.where(tf.math.is_nan(tf.sqrt(x)), 0.0, tf.math.divide_no_nan(1.0, tf.round(x))),
        [MATRIX],
    ),
    "clipping": (lambda x: (tf.clip_by_norm(x, 1.0, 1), tf.clip_by_value(x, -1, x[0] + 3)), [MATRIX]),
    "rounding": (lambda x, y: (x // y, x % y, tf.math.ceil(x), tf.math.rsqrt(y), y**x), [real(3, 4), POSITIVE]),
    "hash": (
        lambda x: tf.bitwise.bitwise_xor(x, tf.bitwise.right_shift(x * 2654435761, 13)),
        [whole(9, high=2**32, dtype="uint32")],
    ),
    "bitcast": (lambda x: (tf.bitcast(x, tf.uint8), tf.bitcast(tf.bitcast(x, tf.int16), tf.int32)), [MATRIX]),
    "int64": (
        lambda x: (x * x - 3, tf.reduce_max(x), x % 7, tf.maximum(x, 0)),
        [whole(6, low=-(2**30), high=2**30, dtype="int64")],
    ),
    "integer-mean": (lambda x: (tf.reduce_mean(x, 1), tf.reduce_prod(x, 0)), [whole(3, 4, low=-9, high=9)]),
    "halves": (lambda x: tf.cast(tf.transpose(x), tf.float32) * 2, [Input((3, 4), "float16")]),
    "doubles": (lambda x: tf.cast(tf.cast(x, tf.float32) + 1, tf.float64), [Input((3, 4), "float64")]),
    "logic": (
        lambda a, b: (tf.reduce_any(a & ~b, 0), tf.math.logical_xor(a, b)),
        [whole(3, 4, high=2, dtype="bool")] * 2,
    ),
    "bucketise": (lambda x: tf.raw_ops.Bucketize(input=x, boundaries=[-1, 0, 0.5]), [MATRIX]),
    "fake-quantised": (fake_quantised, [real(2, 8)]),
}

CONTROL_FLOW: dict[str, Function] = {
    "cond": (lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x @ weights(5, 2), lambda: x[:, :3]), [MATRIX]),
    "case": (
        lambda x, i: tf.case([(i < 1, lambda: x + 1), (i < 3, lambda: x * x)], lambda: -x),
        [MATRIX, whole(high=4)],
    ),
    "newton": (newton, [POSITIVE]),
    "collatz": (collatz, [whole(low=2, high=30)]),
    "map": (lambda x: tf.map_fn(lambda row: tf.nn.softmax(row) * tf.reduce_max(row), x), [MATRIX]),
    "scan": (lambda x: tf.scan(lambda mean, row: 0.9 * mean + 0.1 * row, x), [real(None, 3, step=2)]),
    "greedy-decoding": (greedy_decoding, [whole(high=10)]),
    "growing-tensor": (growing_tensor, [real(2), whole(high=6)]),
}


def with_variables(step: Callable[..., Any], starts: list[Any], inputs: list[Input], form: str = "") -> Converted:
    """The step takes the variables, and then the inputs."""
    owner = tf.Module()
    owner.state = [tf.Variable(start) for start in starts]
    return from_functions({"": (lambda *x: step(*owner.state, *x), inputs)}, owner, form)


def running_mean(total: Any, count: Any, x: Any) -> Any:
    return total.assign_add(x) / tf.cast(count.assign_add(1), tf.float32)


def streaming_conv(history: Any, x: Any) -> Any:
    window = tf.concat([history, x], 1)
    history.assign(window[:, -4:])
    return tf.nn.relu(tf.nn.conv2d(window, weights(5, 1, 8, 4), 1, "VALID"))


def peak_hold(peak: Any, x: Any) -> Any:
    if tf.reduce_max(x) > peak:
        peak.assign(tf.reduce_max(x))
    else:
        peak.assign(peak * 0.9)
    return x / peak


def loop_with_state(state: Any, x: Any) -> Any:
    for i in tf.range(tf.shape(x)[0]):
        state.assign(tf.tanh(state @ weights(3, 3) + x[i]))
    return state + 0


def autoencoder() -> Converted:
    return from_functions(
        {
            "encode": (lambda x: {"code": tf.tanh(x @ weights(12, 3))}, [real(None, 12)]),
            "decode": (lambda z: {"signal": z @ weights(3, 12), "energy": tf.reduce_sum(z * z)}, [real(None, 3)]),
        }
    )


def trainable() -> Converted:
    """A linear model that learns on the device."""
    owner = tf.Module()
    owner.weights = tf.Variable(weights(4, 2))

    def train(x: Any, y: Any) -> Any:
        error = x @ owner.weights - y
        owner.weights.assign_sub(0.05 * tf.matmul(x, error, transpose_a=True))
        return {"loss": tf.reduce_mean(error**2)}

    infer = (lambda x: {"y": x @ owner.weights}, [real(3, 4)])
    return from_functions({"infer": infer, "train": (train, [real(3, 4), real(3, 2)])}, owner)


def pruned() -> Converted:
    matrix = tf.where(tf.abs(weights(64, 32)) > 0.2, weights(64, 32), 0.0)
    function = (lambda x: x @ matrix, [real(2, 64)])
    return from_functions({"": function}, optimizations=[tf.lite.Optimize.EXPERIMENTAL_SPARSITY])


def recipes() -> Recipes:
    plain = SIGNALS | IMAGES | ARRAYS | CONTROL_FLOW
    history, frames = [tf.zeros([1, 4, 1, 8])], [real(1, 2, 1, 8)]
    return {
        **{name: partial(from_functions, {"": function}) for name, function in plain.items()},
        "running-mean": partial(with_variables, running_mean, [tf.zeros(4), 0], [real(4)]),
        "streaming-conv": partial(with_variables, streaming_conv, history, frames),
        "streaming-conv-int8": partial(with_variables, streaming_conv, history, frames, "int8"),
        "peak-hold": partial(with_variables, peak_hold, [1.0], [real(4)]),
        "loop-with-state": partial(with_variables, loop_with_state, [tf.zeros([1, 3])], [real(4, 3)]),
        "autoencoder": autoencoder,
        "trainable": trainable,
        "pruned": pruned,
    }
