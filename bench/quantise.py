"""Makes a quantised ONNX file from a float one: quantise.py RECIPE SOURCE PATH."""

import logging
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
from agreement import Arrays
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed
from photos import photos


class Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.images = iter(next(photos((4, 224, 224)))["x"])

    def get_next(self) -> Arrays | None:
        image = next(self.images, None)
        return None if image is None else {"x": image[None]}


def static(form: QuantFormat, activations: QuantType, source: Path, path: Path) -> None:
    """Quantise a classifier's weights to int8 for each channel, and its activations to the ranges of a few images."""
    model = onnx.load(source)
    make_input_shape_fixed(model.graph, "x", [1, 3, 224, 224])
    with tempfile.TemporaryDirectory() as folder:
        fixed, prepared = Path(folder, "fixed.onnx"), Path(folder, "prepared.onnx")
        onnx.save(model, fixed)  # ONNX Runtime 1.30 loses the weights of a model that it is given in memory
        quantization.quant_pre_process(fixed, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(prepared, path, Calibration(), form, per_channel=True, activation_type=activations)


def dynamic(source: Path, path: Path) -> None:
    quantization.quantize_dynamic(source, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})


def plain_products(graph: onnx.GraphProto) -> None:
    """Write each product with weights as a MatMul by an initialiser, which is all that the quantiser looks for."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        if node.op_type == "Transpose" and node.input[0] in weights:
            turned = numpy_helper.to_array(weights[node.input[0]]).transpose(attributes.get("perm"))
            graph.initializer.append(numpy_helper.from_array(turned, node.output[0]))
        elif node.op_type == "Gemm" and not attributes.get("transA") and not attributes.get("transB"):
            product = f"{node.output[0]}_product"
            nodes.append(helper.make_node("MatMul", node.input[:2], [product], product))
            nodes.append(helper.make_node("Add", [product, node.input[2]], node.output, node.name))
        else:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)


def four_bits(accuracy_level: int, source: Path, path: Path) -> None:
    """Level 4 lets an engine round activations to int8, and level 0 does not."""
    model = onnx.load(source)
    plain_products(model.graph)
    quantiser = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True, accuracy_level=accuracy_level)
    quantiser.process()
    quantiser.model.save_model_to_file(str(path))


RECIPES: dict[str, Callable[[Path, Path], None]] = {
    **{
        f"{name}-{signs}": partial(static, form, activations)
        for name, form in (("qdq", QuantFormat.QDQ), ("qoperator", QuantFormat.QOperator))
        for signs, activations in (("u8s8", QuantType.QUInt8), ("s8s8", QuantType.QInt8))
    },
    "dynamic": dynamic,
    "4bit-int8": partial(four_bits, 4),
    "4bit-float": partial(four_bits, 0),
}


def main() -> None:
    recipe, source, path = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    logging.disable(logging.WARNING)  # a line for every node
    unfinished = path.with_suffix(".part")
    RECIPES[recipe](source, unfinished)
    unfinished.replace(path)


if __name__ == "__main__":
    main()
