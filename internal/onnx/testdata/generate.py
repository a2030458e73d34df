"""Writes cases.tar.gz: small models with ONNX Runtime's answers, for what ONNX's own suite covers thinly.

Needs numpy, onnx, onnxruntime and torch. Run it from anywhere, and commit the result.
"""

import itertools

import numpy as np
import onnx
import onnx.parser
import torch
from onnx import helper, numpy_helper
from recording import FILES, IR_VERSION, MS, RNG, Array, f, f32, i32, i64, one, record, s8, save, u8


def parse(source: str, opset: int = 18) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: {IR_VERSION}, opset_import: ["": {opset}, "own": 1]> {source}')


def old_opsets() -> None:
    x = f(2, 3, 4, 5)
    for kind, axis in itertools.product(("Softmax", "LogSoftmax", "Hardmax"), (0, 1, 3)):
        one(kind, x, opset=11, axis=axis)
    one("Clip", x, opset=7, min=-0.5, max=0.25)
    one("Clip", x, opset=7, max=0.25)
    one("Slice", x, opset=9, starts=[1, -3], ends=[2**62, -1], axes=[1, 3])
    one("Pad", x, opset=7, pads=[0, 0, 1, -1, 0, 1, 0, 2], value=1.5)
    one("Pad", x, opset=7, pads=[0, 0, 2, 1, 0, 0, 1, 2], mode="reflect")
    one("Split", x, opset=11, outputs="ab", axis=-1, split=[2, 3])
    one("Squeeze", f(1, 3, 1), opset=11)
    one("Unsqueeze", x, opset=11, axes=[-1, 1])
    one("ReduceSum", x, opset=11, axes=[-1, 1], keepdims=0)
    one("ReduceLogSumExp", x * 100, opset=11, axes=[2], keepdims=0)
    one("TopK", x, opset=9, outputs="yi", k=2, axis=2)
    one("Upsample", x, opset=7, scales=[1.0, 1.0, 2.0, 1.5])
    one("Upsample", x, f32([1, 1, 2, 3]), opset=9, mode="linear")
    for mode in ("nearest", "linear"):
        one("Resize", x, f32([1, 1, 0.6, 0.6]), opset=10, mode=mode)
        one("Resize", x, f32([1, 1, 0.6, 1.7]), opset=10, mode=mode)
    one("BatchNormalization", x, f(3, 4, 5), f(3, 4, 5), f(3, 4, 5), abs(f(3, 4, 5)) + 1, opset=7, spatial=0)
    one("GroupNormalization", f(2, 4, 3), f(4), f(4), num_groups=2)
    one("OneHot", i64([[0, -1], [2, 7]]), i64(3), f32([2, 5]), opset=11, axis=1)
    one("RoiAlign", x, f32([[0, 0, 3, 3], [-2, 1, 9, 1.5]]), i64([1, 0]), opset=10, output_height=2, output_width=3)


def suite_exceptions() -> None:
    """The operators on which the suite differs from its specification."""
    one("LpNormalization", f32([[0, 1], [0, 2]]), axis=0)
    one("MaxUnpool", f(1, 1, 2, 2), i64([[[[5, 7], [13, 15]]]]), i64([1, 1, 5, 5]), kernel_shape=[2, 2], strides=[2, 2])
    for mode in ("linear", "cubic"):
        scales = f32([1, 1, 0.8, 0.6])
        one("Resize", f(1, 1, 4, 4), None, scales, mode=mode, coordinate_transformation_mode="align_corners")
    one("QLinearMatMul", s8(3, 4), f32(0.1), s8(), s8(4, 5), f32(0.1), s8(), f32(0.05), s8())


def windows() -> None:
    x = f(2, 4, 5, 6)
    one("Conv", f(1, 2, 3, 4, 5), f(4, 1, 2, 2, 3), f(4), group=2, strides=[1, 2, 1], auto_pad="SAME_LOWER")
    one("ConvTranspose", x, f(4, 3, 2, 3), f(6), group=2, strides=[2, 1], pads=[1, 0, 0, 2], output_padding=[1, 0])
    one("ConvTranspose", f(2, 3, 4), f(3, 1, 3), group=3, strides=[3], dilations=[2])
    for padding in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        one("ConvTranspose", x, f(4, 1, 3, 3), strides=[2, 2], auto_pad=padding)
        one("AveragePool", x, kernel_shape=[2, 3], strides=[2, 2], auto_pad=padding)
    one("ConvTranspose", x, f(4, 1, 3, 3), strides=[2, 2], output_shape=[10, 10])
    for order in (0, 1):
        one("MaxPool", x, outputs="yi", kernel_shape=[2, 3], strides=[2, 2], pads=[1, 0, 0, 1], storage_order=order)
    one("LpPool", x, kernel_shape=[2, 3], strides=[2, 2], p=3, ceil_mode=1)
    one("GlobalLpPool", x, p=3)
    one("LRN", x, size=3, alpha=0.5)
    one("Col2Im", f(2, 12, 6), i64([4, 5]), i64([2, 3]), strides=[2, 2], pads=[1, 0, 1, 1])
    one("DeformConv", x, f(2, 2, 2, 2), f(2, 16, 2, 5), f(2), f(2, 8, 2, 5), group=2, offset_group=2, strides=[2, 1])
    one(MS + "FusedConv", x, f(2, 4, 3, 3), f(2), activation="Relu")
    one(MS + "FusedConv", x, f(2, 4, 3, 3), f(2), f(2, 2, 3, 4), activation="Clip", activation_params=[0.0, 6.0])
    one(MS + "FusedConv", x, f(2, 4, 3, 3), activation="HardSigmoid", activation_params=[0.1, 0.4])
    for mode, border, align in itertools.product(
        ("linear", "nearest", "cubic"), ("zeros", "border", "reflection"), (0, 1)
    ):
        grid = f(2, 3, 3, 2) * f32(1.01)
        one("GridSample", f(2, 2, 4, 5), grid, mode=mode, padding_mode=border, align_corners=align)
    one("RoiAlign", x, f32([[0, 0, 9, 7], [4, 3, 4, 3]]), i64([1, 0]), output_width=2, spatial_scale=0.5, mode="max")


def indexing() -> None:
    x = f(3, 4, 5)
    one("GatherElements", x, i64(RNG.integers(-4, 4, (2, 6, 3))), axis=-2)
    one("GatherND", x, i64(RNG.integers(-4, 4, (3, 2, 1))), batch_dims=1)
    one("ScatterND", i32(x * 8), i64([[0, -1], [0, 3], [2, 0]]), i32(f(3, 5) * 8), reduction="add")
    one("TopK", i64(f(2, 40, 2) * 2), i64([5]), outputs="yi", axis=1, largest=0)
    one("TopK", x, i64([0]), outputs="yi")
    one("Unique", i64(f(2, 9) / 2), outputs="abcd", axis=1, sorted=0)
    one("NonZero", i64(x))
    one("NonZero", f32([0, 0]))
    one("CumSum", i64(x * 8), i32(-2), exclusive=1, reverse=1)
    one("Pad", i32([1, 2, 3]), i64([-4, 2]), i32(-1))
    one("Tile", x, i64([2, 0, 1]))
    one("Trilu", x, i64(-1), upper=0)
    one("Det", f(2, 5, 5))
    corners = f(2, 30, 4)
    one("NonMaxSuppression", corners, f(2, 3, 30) + f(2, 3, 30) / 128, i64([6]), f32([0.21]), f32([-1]))
    equations: dict[str, list[tuple[int, ...]]] = {
        "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "...ij,...jk": [(2, 1, 3, 4), (1, 5, 4, 2)],
        "ab,bc,cd->da": [(2, 3), (3, 4), (4, 5)],
        "iji,k->kj": [(3, 2, 3), (4,)],
        "abcd,dce->eab": [(2, 3, 4, 5), (5, 4, 2)],
        "bA,Ac": [(2, 3), (3, 4)],
        "ij,jk->ik": [(2, 1), (3, 4)],
        "i...,i->...": [(3, 2, 4), (3,)],
        "ii": [(4, 4)],
    }
    for equation, shapes in equations.items():
        one("Einsum", *[f(*shape) for shape in shapes], equation=equation)
    for length in (7, 12, 30):
        one("DFT", f(2, 11, 2), i64(length), i64(1), inverse=length % 2)
    one("DFT", f(2, 3, 10, 1), onesided=1)
    one("DFT", f(2, 5, 2), onesided=1, inverse=1)
    one("STFT", f(2, 40, 1), i64(7), f(12))


def recurrent() -> None:
    x, lengths = f(5, 3, 2), i32([5, 2, 0])
    for kind, gates, outputs in (("RNN", 1, "yh"), ("GRU", 3, "yh"), ("LSTM", 4, "yhc")):
        for direction, count in (("reverse", 1), ("bidirectional", 2)):
            weights = [f(count, gates * 4, 2) / 2, f(count, gates * 4, 4) / 2, f(count, gates * 8)]
            one(kind, x, *weights, lengths, f(count, 3, 4), outputs=outputs, hidden_size=4, direction=direction)
    one("GRU", x, f(1, 12, 2), f(1, 12, 4), f(1, 24), outputs="yh", hidden_size=4, linear_before_reset=1, clip=1.5)
    lstm = [x, f(1, 16, 2), f(1, 16, 4), f(1, 32), None, f(1, 3, 4), f(1, 3, 4), f(1, 12)]
    one("LSTM", *lstm, outputs="yhc", hidden_size=4, clip=0.7)
    one("LSTM", *lstm, outputs="-h", hidden_size=4, input_forget=1)
    for names, alphas, betas in (
        (["HardSigmoid", "LeakyRelu", "ScaledTanh"], [0.3, 0.1, 0.9], [0.4, 0.5]),
        (["Softsign", "Elu", "Affine"], [0.7, 0.1], [0.2]),
        (["Sigmoid", "ThresholdedRelu", "Softplus"], [0.3], [0.0]),
    ):
        one("LSTM", *lstm, hidden_size=4, activations=names, activation_alpha=alphas, activation_beta=betas)


def transformers() -> None:
    x, mask = f(2, 3, 8), i32([[1, 1, 1], [1, 1, 0]])
    for padding in (
        None,
        i32([3, 2]),
        i32([3, 3, 0, 1]),
        mask,
        i32(RNG.integers(0, 2, (2, 3, 3))) | np.eye(3, dtype="i"),
    ):
        one(MS + "Attention", x, f(8, 24) / 2, f(24), padding, num_heads=2)
    one(MS + "Attention", x, f(8, 20) / 2, f(20), None, None, f(2, 2, 3, 3), num_heads=2, qkv_hidden_sizes=[8, 8, 4])
    one(MS + "Attention", x, f(8, 24) / 2, f(24), None, f(2, 2, 2, 4, 4), outputs="yp", num_heads=2, unidirectional=1)
    many = MS + "MultiHeadAttention"
    one(many, x, f(2, 5, 8), f(2, 5, 4), f(20), i32([5, 3]), num_heads=2, scale=0.3)
    one(many, x, f(2, 3, 8), f(2, 3, 8), None, mask, f(1, 2, 3, 3), num_heads=2, mask_filter_value=-3.0)
    one(many, x, f(2, 2, 5, 4), f(2, 2, 5, 4), num_heads=2)
    past = [f(2, 2, 4, 4), f(2, 2, 4, 4)]
    one(many, x, f(2, 3, 8), f(2, 3, 8), f(24), None, None, *past, outputs="ykv", num_heads=2, unidirectional=1)
    q, k, v = f(2, 4, 3, 4), f(2, 2, 5, 4), f(2, 2, 5, 6)
    allowed = np.tri(3, 5, -1, dtype=bool)
    one("Attention", q, k, v, allowed, opset=23, softcap=1.5)
    one("Attention", q, k, v, None, None, None, i64([5, 3]), opset=24, is_causal=1)
    one("Attention", q, k, v, opset=25, left_window_size=1, right_window_size=1)
    one("Attention", q, k, v, opset=25, left_window_size=-1)
    for interleaved in (0, 1):
        angles = [f(9, 2), f(9, 2)]
        one(MS + "RotaryEmbedding", x, i64([2]), *angles, interleaved=interleaved)
        positions = i64([[0, 1, 2], [4, 3, 8]])
        one(MS + "RotaryEmbedding", f(2, 2, 3, 6), positions, *angles, rotary_embedding_dim=4, num_heads=2)
    one(MS + "SkipLayerNormalization", x, f(2, 3, 8), f(8), f(8), f(8), outputs="y--s", epsilon=1e-3)
    one(MS + "SkipLayerNormalization", x, f(3, 8), f(8))
    one(MS + "SkipSimplifiedLayerNormalization", x, f(2, 3, 8), f(8), f(8), outputs="y--s")
    one("SimplifiedLayerNormalization", x, f(8), epsilon=1e-3)
    one("LayerNormalization", x, f(3, 1), f(8), axis=1)
    tokens, embed = i32([[4, 0, 2], [1, 1, 3]]), MS + "EmbedLayerNormalization"
    one(embed, tokens, mask, f(5, 8), f(6, 8), f(2, 8), f(8), f(8), mask, outputs="yms")
    one(embed, tokens, None, f(5, 8), f(6, 8), None, f(8), f(8), None, i32([[5, 3, 1]]), outputs="ym")
    one(MS + "Gelu", x)
    one(MS + "BiasGelu", x, f(8))
    one(MS + "FastGelu", x, f(8))
    one(MS + "QuickGelu", x, alpha=1.5)
    one(MS + "FusedMatMul", x, f(2, 5, 8), alpha=0.5, transB=1)
    one(MS + "FusedMatMul", f(4, 2, 3), f(4, 2, 5), transA=1, transBatchA=1, transBatchB=1)
    one(MS + "FusedGemm", f(3, 4), f(5, 4), f(5), transB=1, activation="LeakyRelu", activation_alpha=0.2)


def quantised() -> None:
    def real(*shape: int) -> list[Array]:
        return [u8(*shape), f32(0.021), u8()]

    result, image = [f32(0.047), np.asarray(120, np.uint8)], real(2, 4, 5, 5)
    scales, zeros = abs(f(6)) / 256 + f32(0.001), np.zeros(6, np.int8)
    one("QLinearConv", *image, s8(6, 2, 3, 3), scales, zeros, *result, i32(f(6) * 999), group=2, pads=[1, 1, 1, 1])
    one("QLinearMatMul", *real(2, 3, 4), s8(4, 6), scales, zeros, *result)
    one("MatMulInteger", u8(2, 3, 4), s8(4, 6), u8(), s8(6))
    one(MS + "QGemm", *real(3, 4), s8(6, 4), scales, zeros, i32(f(6) * 999), *result, transB=1, alpha=0.5)
    one(MS + "QGemm", *real(3, 4), s8(4, 6), scales, zeros, i32(f(6) * 999))
    one(MS + "QLinearAdd", *real(3, 4), *real(4), *result)
    one(MS + "QLinearMul", *real(3, 4), *real(4), *result)
    one(MS + "QLinearSigmoid", *image, f32(1 / 256), np.asarray(0, np.uint8))
    one(MS + "QLinearLeakyRelu", *image, *result, alpha=0.2)
    one(MS + "QLinearSoftmax", *image, f32(1 / 256), np.asarray(0, np.uint8), axis=1, opset_=13)
    one(MS + "QLinearConcat", *result, *real(2, 3), *real(2, 1), axis=1)
    for last in (0, 1):
        one(MS + "QLinearGlobalAveragePool", *image, *result, channels_last=last)
        one(MS + "QLinearAveragePool", *image, *result, kernel_shape=[2, 2], channels_last=last)
    one(MS + "MatMulIntegerToFloat", u8(3, 4), s8(4, 6), f32([0.02]), scales, u8(1), s8(6), f(6))
    one(MS + "DynamicQuantizeMatMul", f(3, 4), s8(4, 6), scales, s8(6), f(6))
    one("DynamicQuantizeLinear", f32([0, 0]), outputs="ysz")
    one("QuantizeLinear", f(2, 5), abs(f(2, 3)) / 16 + f32(0.01), s8(2, 3), axis=1, block_size=2)


def control_flow() -> None:
    yes, no = np.asarray(True), np.asarray(False)
    source = """g (bool c, float[N, 3] x) => (float[] y, float[] z) <float[3] k = {1, 2, 3}> {
        doubled = Add(x, x)
        y, z = If(c) <then_branch = t () => (float[] a, float[] b) { a = Mul(doubled, k) b = Identity(k) },
            else_branch = e () => (float[] a, float[] b) {
                d = Not(c)
                a = If(d) <then_branch = tt () => (float[] r) { r = ReduceSum <keepdims = 0> (doubled) },
                    else_branch = ee () => (float[] r) { r = Identity(x) }>
                b = Identity(x) }> }"""
    record("If", parse(source), [yes, f(2, 3)], [no, f(4, 3)])
    source = """g (int64 n, float[1, 2] x) => (float[] y, int64[] turns, float[] previous) <bool go = {1}> {
        y, previous, turns = Loop(n, go, x, x) <body = b (int64 i, bool c, float[] a, float[] p)
            => (bool again, float[] longer, float[] kept, int64 turn) <int64 most = {3}> {
            longer = Concat <axis = 0> (a, p) kept = Identity(a) again = Less(i, most) turn = Identity(i) }> }"""
    record("Loop", parse(source), [i64(2), f(1, 2)], [i64(9), f(1, 2)])
    source = """g (float[3] s, float[2, T, 3] x) => (float[] last, float[] all) {
        last, all = Scan <num_scan_inputs = 1, scan_input_axes = [-2], scan_input_directions = [1],
            scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[3] a, float[2, 3] row) => (float[3] next, float[2, 3] out) <int64[1] axes = {0}> {
            out = Add(a, row) next = ReduceSum <keepdims = 0> (out, axes) }> (s, x) }"""
    record("Scan", parse(source), [f(3), f(2, 4, 3)])
    source = """g (float[N, 3] x, int64 size, int64 at) => (float[] joined, float[] picked, int64 n) {
        parts = SplitToSequence(x, size) more = SequenceInsert(parts, x, at) fewer = SequenceErase(more, size)
        scaled = SequenceMap <body = b (float[] e, float[] w) => (float[] r) {
            m = ReduceMax(w) r = Mul(e, m) }> (fewer, x)
        joined = ConcatFromSequence <axis = 0> (scaled) picked = SequenceAt(more, at) n = SequenceLength(fewer) }"""
    record("Sequence", parse(source), [f(5, 3), i64(2), i64(-2)], [f(3, 3), i64(1), i64(3)])
    source = """g (bool c, float[2, N] x, int64 at) => (float[] y) {
        s = If(c) <then_branch = t () => (seq(float[]) a) { a = SplitToSequence <axis = 1, keepdims = 0> (x) },
            else_branch = e () => (seq(float[]) a) { m = ReduceMax <keepdims = 0> (x) a = SequenceConstruct(x, m) }>
        y = SequenceAt(s, at) }"""
    record("Sequence", parse(source), [yes, f(2, 3), i64(-1)], [no, f(2, 3), i64(0)], [no, f(2, 1), i64(1)])
    # A list that grows in a loop, as TorchScript exports it.
    source = """g (float[T, 2, 3] x) => (float[] stacked, float[] joined) <bool go = {1}, float zero = {0}> {
        none = SequenceEmpty <dtype = 1> () dims = Shape <end = 1> (x) steps = Squeeze(dims)
        state, rows = Loop(steps, go, zero, none) <body = b (int64 i, bool c, float[] s, seq(float[]) list)
            => (bool again, float[] next, seq(float[]) longer) {
            row = Gather(x, i) sum = Add(s, row) total = ReduceSum <keepdims = 0> (sum) up = Greater(total, zero)
            next = If(up) <then_branch = t () => (float[] r) { r = Tanh(sum) },
                else_branch = e () => (float[] r) { r = Identity(sum) }>
            longer = SequenceInsert(list, next) again = Identity(go) }>
        stacked = ConcatFromSequence <axis = 1, new_axis = 1> (rows) joined = ConcatFromSequence <axis = -1> (rows) }"""
    record("Sequence", parse(source), [f(1, 2, 3)], [f(4, 2, 3)])
    source = """g (bool c, float[2] x) => (float[] y) {
        o = If(c) <then_branch = t () => (optional(float[2]) a) { n = Neg(x) a = Optional(n) },
            else_branch = e () => (optional(float[2]) a) { a = Optional <type = float[2]> () }>
        has = OptionalHasElement(o)
        y = If(has) <then_branch = t () => (float[2] r) { r = OptionalGetElement(o) },
            else_branch = e () => (float[2] r) { r = Identity(x) }> }"""
    record("Optional", parse(source), [yes, f(2)], [no, f(2)])
    source = """g (float[2, 3] x) => (float[] y, float[] z) { y = own.Outer <slope = 0.5> (x) z = own.Inner(x, x) }
        <domain: "own", opset_import: ["": 18, "own": 1]>
        Outer <slope> (a) => (b) { y = Neg(a) b = own.Inner <leak: float = @slope> (y) }
        <domain: "own", opset_import: ["": 18]>
        Inner <leak: float = 0.25> (a, low) => (b) { y = LeakyRelu <alpha: float = @leak> (a) b = Identity(y) }"""
    record("function", parse(source), [f(2, 3)])


def storage() -> None:
    model = parse("g (float[2, 3] x) => (float[] y) { p = MatMul(x, w) y = Add(p, b) }")
    model.graph.initializer.extend([numpy_helper.from_array(f(3, 4), "w"), numpy_helper.from_array(f(4), "b")])
    folder = record("external", model, [f(2, 3)])
    weights = b"odd"
    for tensor in model.graph.initializer:
        onnx.external_data_helper.set_external_data(tensor, "./data/weights", len(weights), len(tensor.raw_data))
        weights += tensor.raw_data
        tensor.ClearField("raw_data")
    FILES.update({f"{folder}/model.onnx": model.SerializeToString(), f"{folder}/data/weights": weights})
    for places in (i64([1, 5]), i64([[0, 1], [1, 0]])):
        model = parse("g (float[2, 3] x) => (float[] y) { y = Add(x, w) }")
        parts = numpy_helper.from_array(f(2), "w"), numpy_helper.from_array(places)
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
        record("sparse", model, [f(2, 3)])


class Tagger(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(3, 2, bidirectional=True, batch_first=True)
        self.encoder = torch.nn.TransformerEncoderLayer(4, 2, 6, batch_first=True, activation="gelu")

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        y = self.encoder(self.lstm(x)[0])
        return y, y[y > 0]


def exported() -> None:
    torch.manual_seed(1)
    for opset in (18, 23):
        sample, batch = (torch.zeros(2, 4, 3),), [{0: torch.export.Dim.DYNAMIC}]
        program = torch.onnx.export(Tagger().eval(), sample, dynamic_shapes=batch, opset_version=opset, verbose=False)
        assert program is not None
        model = program.model_proto
        for node in model.graph.node:
            node.ClearField("metadata_props")  # stack traces
        record("torch", model, [f(1, 4, 3)], [f(3, 4, 3)])


def main() -> None:
    for add in (
        old_opsets,
        suite_exceptions,
        windows,
        indexing,
        recurrent,
        transformers,
        quantised,
        control_flow,
        storage,
        exported,
    ):
        add()
    save("cases.tar.gz")


if __name__ == "__main__":
    main()
