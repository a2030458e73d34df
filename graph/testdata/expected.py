"""Writes expected.json, the results that operators_test.go expects: python expected.py > expected.json"""

import json
import math

import torch
import torch.nn.functional as F
import torchvision.ops
from torch import Tensor


def wave(*shape: int) -> Tensor:
    count = math.prod(shape)
    return (2 * torch.sin(1.7 * torch.arange(count, dtype=torch.float64) + count)).reshape(shape)


def planes(*shape: int) -> Tensor:
    return wave(*shape).movedim(-1, 1)


def recurrent(layer: torch.nn.RNNBase, gates: list[int], reverse: bool = False) -> Tensor:
    """Joins all that a layer returns. Gate i of PyTorch is gates[i] of ONNX."""
    width, x = 2 * len(gates), wave(3, 2, 4)
    given = [wave(width, 4) / 4, wave(width, 2), wave(width), wave(width) / 2]
    for parameter, value in zip(layer.double().parameters(), given, strict=True):
        parameter.data = value.unflatten(0, (-1, 2))[gates].flatten(0, 1)
    first = wave(1, 2, 2)
    states, last = layer(x.flip(0) if reverse else x, (first, -first) if len(gates) == 4 else first)
    return torch.cat([states.flip(0) if reverse else states, *(last if len(gates) == 4 else [last])])


def integers(values: Tensor) -> Tensor:
    return (values * 30 + 64).trunc()


def crop_and_resize(image: Tensor, box: list[float], height: int, width: int) -> Tensor:
    """TensorFlow's operator for one image [C, H, W], which PyTorch lacks."""

    def places(start: float, end: float, count: int) -> Tensor:
        return (torch.linspace(start, end, count) if count > 1 else torch.tensor([(start + end) / 2])).double()

    grid = torch.stack(torch.meshgrid(places(box[1], box[3], width), places(box[0], box[2], height), indexing="xy"), -1)
    return F.grid_sample(image[None], 2 * grid[None] - 1, align_corners=True) * ((grid >= 0) & (grid <= 1)).all(-1)


pair, whole = planes(2, 3, 4, 2), integers(wave(2, 3)).byte()
x, image, row = wave(2, 3), planes(1, 3, 4, 2), wave(3)
deep, signal = planes(1, 2, 1, 4), torch.view_as_complex(wave(6, 2))
channels_first = {
    "L2Pool2D": F.lp_pool2d(image, 2, (2, 3), 1) / math.sqrt(6),
    "MaxUnpool2D": F.max_unpool2d(*F.max_pool2d(pair, 2, ceil_mode=True, return_indices=True), 2, output_size=(3, 4)),
    "SpaceToBatch": torch.cat([pair[..., i::3, j::2] for i in range(3) for j in range(2)]),
    "BatchToSpace": planes(12, 1, 2, 2).unflatten(0, (3, 2, 2)).permute(2, 3, 4, 0, 5, 1).reshape(2, 2, 3, 4),
    "RoiPool": torchvision.ops.roi_pool(pair, torch.tensor([[1, 0, 0, 3, 2], [0, 1.2, 0.8, 2, 2]]).double(), (2, 2)),
    "CropAndResize": torch.cat(
        [crop_and_resize(pair[1], [0.1, 1, 1, 0.3], 3, 4), crop_and_resize(pair[0], [-0.4, 0, 1, 1.2], 3, 4)]
    ),
    "CropAndResize centre": torch.cat(
        [crop_and_resize(pair[1], [0, 0, 0.5, 1], 1, 1), crop_and_resize(pair[0], [0, 0, 1, 1], 1, 1)]
    ),
    "QuantisedConv2D": F.conv2d(integers(image) - 70, integers(planes(3, 2, 2, 2)), stride=2, padding=1),
    "Conv2D": F.conv2d(image, planes(2, 2, 2, 1), stride=(2, 1), padding=1, dilation=(1, 2), groups=2),
    "Conv3D": F.conv3d(planes(1, 3, 2, 3, 2), planes(2, 2, 2, 2, 2), stride=2, padding=1),
    "DepthwiseConv2D": F.conv2d(image, wave(4, 1, 2, 3), groups=2),
    "ConvTranspose2D": F.conv_transpose2d(
        deep, planes(2, 3, 2, 4).transpose(0, 1), stride=2, padding=(1, 0), output_padding=1
    ),
    "MaxPool2D": F.max_pool2d(image, 2, 2, ceil_mode=True),
    "MaxPool3D": F.max_pool3d(planes(1, 3, 2, 3, 2), (2, 1, 3), 1),
    "AveragePool2D": F.avg_pool2d(image, (3, 2), 2, 1, count_include_pad=True),
    "AveragePool3D": F.avg_pool3d(planes(1, 3, 2, 3, 2), 2, 2, 1, count_include_pad=False),
    "BatchNorm": F.batch_norm(image, wave(2) / 2, wave(2).abs(), wave(2), -wave(2), eps=0.1),
    "GroupNorm": F.group_norm(deep, 2, wave(4), -wave(4), 0.1),
    "InstanceNorm": F.instance_norm(image, eps=0.1),
    "LocalResponseNorm": F.local_response_norm(deep, 3, 0.5, 0.75, 2),
    "DepthToSpace": F.pixel_shuffle(F.channel_shuffle(planes(1, 2, 1, 8), 4), 2),
    "SpaceToDepth": F.channel_shuffle(F.pixel_unshuffle(planes(1, 2, 4, 2), 2), 2),
    "ChannelShuffle": F.channel_shuffle(planes(1, 1, 2, 6), 2),
    "Resize nearest": F.interpolate(image, (4, 2), mode="nearest-exact"),
    "Resize corners": F.interpolate(image, (2, 5), mode="bilinear", align_corners=True),
    "Resize bicubic": F.interpolate(image, (4, 3), mode="bicubic"),
    "Resize antialias": F.interpolate(planes(1, 5, 7, 1), (2, 3), mode="bicubic", antialias=True),
    "Rescale": F.interpolate(image, scale_factor=1.5, mode="bilinear"),
    "RoiAlign": torchvision.ops.roi_align(image, [torch.tensor([[0.5, 0, 4, 2.5]]).double()], (1, 2), aligned=True),
}
results = {name: y.movedim(1, -1) for name, y in channels_first.items()} | {
    "MatMul": wave(2, 2, 3) @ wave(3, 2),
    "Range": torch.arange(1, x.max().item() + 1, 0.5),
    "bits": torch.stack([whole << 2, whole >> 3, whole & 60, whole | 60, whole ^ 60, ~whole]),
    "QuantisedMatMul": (integers(x) - 70) @ (integers(wave(3, 2)) - torch.tensor([60, -3])),
    "Gemm": 0.5 * x @ wave(2, 3).T - 2 * wave(2),
    "activations": torch.stack([
        F.relu(x), F.leaky_relu(x, 0.1), F.prelu(x, row), F.elu(x, 0.5), F.sigmoid(x), F.hardsigmoid(2 * x), F.tanh(x),
        F.silu(x), F.hardswish(x), F.gelu(x), F.gelu(x, approximate="tanh"), F.softplus(x), F.mish(x),
        F.softmax(x, 0), F.log_softmax(x, -1), x.clamp(-1, 0.5),
    ]),
    "arithmetic": torch.stack([
        x + row, x - row, x * row, x / row, x % row, x.abs() ** row, x.maximum(row), x.minimum(row), -x, x.sign(),
        x.floor(), x.ceil(), x.round(), x.abs().sqrt(), x.exp(), x.abs().log(), x.sin(), x.cos(), x.erf(),
    ]),
    "logic": torch.stack([
        x == x[0], x != x[0], x < x[0], x <= x[0], x > x[0], x >= x[0], x.sqrt().isnan(),
        (x < 0) & (x < row), (x < 0) | (x < row), (x < 0) ^ (x < row),
    ]),
    "Where": torch.where(x < 0, x, row),
    "norms": torch.stack([
        F.layer_norm(x, [3], row, -row, 0.1), F.layer_norm(x, [3], None, row, 0.1), F.rms_norm(x, [3], row, 0.1),
        F.normalize(x, dim=0),
    ]),
    "reductions": torch.stack([x.sum(0), x.mean(0), x.prod(0), x.amax(0), x.amin(0)]),
    "places": torch.stack([x.argmax(1), x.argmin(1), *x.topk(2).indices]),
    "TopK": x.topk(2).values,
    "CumSum": x.cumsum(1),
    "RNN": recurrent(torch.nn.RNN(4, 2), [0], reverse=True),
    "GRU": recurrent(torch.nn.GRU(4, 2), [1, 0, 2]),
    "LSTM": recurrent(torch.nn.LSTM(4, 2), [0, 2, 3, 1]),
    "Quantise": torch.fake_quantize_per_channel_affine(
        x.float(), torch.tensor([0.01, 0.3]), torch.tensor([100, 7], dtype=torch.int32), 0, 0, 255
    ),
    "Tile": x.tile(2, 2),
    "Expand": x[:, None].expand(2, 2, 3),
    "Split": torch.cat(x.split([1, 2], 1)[::-1], 1),
    "slices": torch.cat([x[:, 1:], x[:, ::2], x.flip(1)], 1),
    "Pad": torch.cat([F.pad(x[None], (2, 1), mode)[0] for mode in ["constant", "replicate", "reflect", "circular"]]),
    "Gather": x[:, [2, -3]],
    "Scatter": torch.stack([x[0], row]),
    "FFT": torch.stack([torch.view_as_real(torch.fft.fft(signal)), torch.view_as_real(torch.fft.ifft(signal))]),
    "RealFFT": torch.view_as_real(torch.fft.rfft(wave(2, 5))),
    "InverseRealFFT": torch.fft.irfft(torch.view_as_complex(wave(2, 3, 2)), 5),
    "NonMaxSuppression": torchvision.ops.nms(
        torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 1.8], [3, 3, 4, 4]]), torch.tensor([0.6, 0.9, 0.7]), 0.5
    ),
}  # fmt: skip

lines = [
    f'"{name}": ' + json.dumps({"shape": list(y.shape), "values": [float(f"{v:.6g}") for v in y.flatten().tolist()]})
    for name, y in results.items()
]
print("{\n" + ",\n".join(lines) + "\n}")
