"""Files that are valid but unusual, and what the schema lists."""

import struct
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from edges import apply, of
from forms import FLOAT, INT8, INT32, SAME, const, ints, window
from writer import ARRAYS, Operator, Writer, record_file


def text(words: str) -> Any:
    return np.frombuffer(words.encode(), np.uint8)


def large_model() -> None:
    """A model of over 2 GB has its weights and its custom options after the FlatBuffer."""
    writer, x = Writer(), FLOAT.x(1, 2, 3, 2)
    inputs, table = [x, *FLOAT.layer(x, 2, 2, 2, 2)], struct.pack("<3i", 1, 2, 2)
    writer.file(Operator("Convolution2DTransposeBias", inputs, [FLOAT.x(1, 4, 6, 2)], table))

    start, trailer, operator = 1024, table.ljust(64, b"\0"), writer.graph.operators[0]
    operator.customOptions, operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize = None, start, len(table)
    for buffer in writer.model.buffers[1:]:
        data = bytes(buffer.data)
        buffer.data, buffer.offset, buffer.size = None, start + len(trailer), len(data)
        trailer += data.ljust(64, b"\0")
    record_file("large-model", writer, writer.pack().ljust(start, b"\0") + trailer, tuned=True)


class FutureOptions:
    """Those of ADD, with one field more."""

    def Pack(self, builder: flatbuffers.Builder) -> Any:
        builder.StartObject(3)
        builder.PrependInt32Slot(2, 1, 0)
        return builder.EndObject()


def unsupported() -> None:
    """Each comes with words that its refusal must hold."""

    def refused(reason: str, operator: Operator, change: Callable[[Writer], object] = id) -> None:
        writer = Writer()
        writer.file(operator)
        change(writer)
        ARRAYS[f"{reason}:refused"] = np.frombuffer(writer.pack(), np.uint8)

    def setting(part: Callable[[Writer], Any], **fields: Any) -> Callable[[Writer], None]:
        def change(writer: Writer) -> None:
            for name, value in fields.items():
                setattr(part(writer), name, value)

        return change

    def first_operator(writer: Writer) -> Any:
        return writer.graph.operators[0]

    x = FLOAT.x(1, 2, 2, 2)
    add, weights = apply("ADD", [x, x], x, "Add"), INT8.layer(x, 2, 2)[0]
    refused("BUILTIN_999", add, setting(lambda writer: writer.model.operatorCodes[0], builtinCode=999))
    refused("a newer version of the schema", add, setting(first_operator, builtinOptions=FutureOptions()))
    refused("an output that is left out", add, setting(first_operator, outputs=[1, -1]))
    refused("the type number 99", apply("CAST", [x], replace(x, fields={"type": 99})))
    refused("the type float8_e5m2", apply("DEQUANTIZE", [replace(const(of([1], np.uint8)), fields={"type": 22})]))
    refused("the type int4", apply("QUANTIZE", [x], replace(INT8.y(), fields={"type": schema.TensorType.INT4})))
    refused("32 dimensions", apply("RELU", [of(np.zeros([1] * 32))]))
    refused("fused activation 9", apply("ADD", [x, x], x, "Add", fusedActivationFunction=9))
    refused("padding other than", apply("MAX_POOL_2D", [x], x, "Pool2D", **window(SAME + 2, 1, 1)))
    refused("quant_spec", apply("FULLY_CONNECTED", [x, weights], x, "FullyConnected", quantSpec=[1]))
    refused('its result is float32, but tensor "t1" is int32', apply("RELU", [x], INT32))
    refused("this element type is not supported", apply("FLOOR", [ints([1], False)], INT32))
    refused("a negative scale", apply("DEQUANTIZE", [of([1], np.int8, -0.5)]))

    details = {
        "detailsType": schema.QuantizationDetails.MultiAxisQuantization,
        "details": schema.MultiAxisQuantizationT(),
    }
    change = setting(lambda writer: writer.graph.tensors[0].quantization, **details)
    refused("only quantisation by tensor", apply("DEQUANTIZE", [weights]), change)

    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.dimMetadata = [0], [schema.DimensionMetadataT()]
    sparsity.dimMetadata[0].format = 2
    refused("only dense and CSR", apply("DENSIFY", [replace(const(of([1])), fields={"sparsity": sparsity})]))

    order = replace(ints([1, 0]), fields={"hasRank": True})
    refused('input "t0" has no rank', apply("TRANSPOSE", [of(0), order]))


def listings() -> None:
    def names(enumeration: Any) -> list[str]:
        codes = {name: code for name, code in vars(enumeration).items() if not name.startswith("_")}
        return sorted(codes, key=codes.__getitem__)

    def fields(table: str) -> int:
        builder = flatbuffers.Builder()
        getattr(schema, f"{table}Start")(builder)
        return len(builder.current_vtable)

    ARRAYS["schema:builtins"] = text(" ".join(names(schema.BuiltinOperator)))
    ARRAYS["schema:fields"] = text(
        str([[0, *map(fields, names(union)[1:])] for union in (schema.BuiltinOptions, schema.BuiltinOptions2)])
    )


def valid_files() -> None:
    for add in (large_model, unsupported, listings):
        add()
