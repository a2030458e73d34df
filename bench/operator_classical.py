"""The cases of classical models' operators, and of those that only old exports have, for operators.py."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from operator_cases import SINGLE, each, image, matrix
from operator_graphs import Array, Case, Node, Operands, op

ML = "ai.onnx.ml"
CLASSES = 3
OLD = 9  # an opset that still has the experimental operators


def numbers(m: Operands, count: int) -> list[float]:
    return list(map(float, m.between(-1, 1, count, dtype=np.float32)))


def labels(m: Operands) -> Array:
    return m.between(0, 40, m.size(1000, 250_000))


def preprocessing() -> Iterator[Case]:
    def scaled(m: Operands) -> Node:
        return op(f"{ML}.Scaler", m.x(), offset=numbers(m, m.matrix[1]), scale=numbers(m, m.matrix[1]))

    def imputed(m: Operands) -> Node:
        x = np.where(m.mask(), m.x(), np.float32(np.nan))
        return op(f"{ML}.Imputer", x, imputed_value_floats=numbers(m, m.matrix[1]), replaced_value_float=np.nan)

    def encoded(m: Operands) -> Node:
        return op(f"{ML}.LabelEncoder", labels(m), keys_int64s=range(0, 60, 2), values_int64s=range(30))

    def one_hot(m: Operands) -> Node:
        return op(f"{ML}.OneHotEncoder", m.between(0, 40, m.size(25, 6000)), cats_int64s=range(40))

    def extracted(m: Operands) -> Node:
        return op(f"{ML}.ArrayFeatureExtractor", m.x(), m.indices(m.matrix[1], m.matrix[1] // 2))

    def joined(m: Operands) -> Node:
        return op(f"{ML}.FeatureVectorizer", m.x(), m.x(), inputdimensions=[m.matrix[1]] * 2)

    def counted(m: Operands) -> Node:
        words, pairs = list(range(100)), list(map(int, m.distinct(100, 100)))
        lengths: dict[str, Any] = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0}
        grams: dict[str, Any] = {"pool_int64s": words + pairs, "ngram_counts": [0, 100], "ngram_indexes": range(150)}
        return op("TfIdfVectorizer", m.between(0, 120), mode="TF", **lengths, **grams)

    yield Case(f"{ML}.Scaler", SINGLE, scaled)
    yield Case(f"{ML}.Imputer", SINGLE, imputed)
    yield Case(f"{ML}.LabelEncoder", "int64", encoded)
    yield Case(f"{ML}.OneHotEncoder", "int64", one_hot)
    yield Case(f"{ML}.ArrayFeatureExtractor", SINGLE, extracted)
    yield Case(f"{ML}.FeatureVectorizer", SINGLE, joined)
    yield Case("TfIdfVectorizer", "int64", counted)
    yield from each(f"{ML}.Binarizer", SINGLE, matrix, threshold=0.5)
    for norm in ["MAX", "L1", "L2"]:
        yield from each(f"{ML}.Normalizer", SINGLE, matrix, variant=norm, norm=norm)


def forest(m: Operands) -> dict[str, Any]:
    """Return the nodes of complete trees."""
    trees, size = m.size(10, 100), 63
    ids = np.tile(np.arange(size), trees)
    is_leaf = ids >= size // 2
    nodes = {
        "treeids": np.repeat(np.arange(trees), size),
        "nodeids": ids,
        "featureids": m.indices(m.matrix[1], len(ids)),
        "truenodeids": np.where(is_leaf, 0, 2 * ids + 1),
        "falsenodeids": np.where(is_leaf, 0, 2 * ids + 2),
        "modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "values": m.between(-2, 2, len(ids)),
    }
    return {f"nodes_{name}": values.tolist() for name, values in nodes.items()}


def votes(m: Operands, nodes: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Give each tree one class, as boosting does."""
    leaves = [i for i, mode in enumerate(nodes["nodes_modes"]) if mode == "LEAF"]
    places = {f"{prefix}_{name}": [nodes[f"nodes_{name}"][i] for i in leaves] for name in ("treeids", "nodeids")}
    targets = [tree % CLASSES for tree in places[f"{prefix}_treeids"]]
    return places | {f"{prefix}_ids": targets, f"{prefix}_weights": numbers(m, len(leaves))}


def estimators() -> Iterator[Case]:
    def linear(m: Operands, kind: str, **attributes: Any) -> Node:
        weights = numbers(m, CLASSES * m.matrix[1])
        return op(f"{ML}.{kind}", m.x(), coefficients=weights, intercepts=numbers(m, CLASSES), **attributes)

    def svm(m: Operands, kind: str, rows: int, **attributes: Any) -> Node:
        kernel: dict[str, Any] = {"kernel_type": "RBF", "kernel_params": [0.1 / m.matrix[1], 0.0, 3.0]}
        vectors, weights = numbers(m, 10 * CLASSES * m.matrix[1]), numbers(m, rows * 10 * CLASSES)
        return op(f"{ML}.{kind}", m.x(), support_vectors=vectors, coefficients=weights, **kernel, **attributes)

    def trees(m: Operands, kind: str, prefix: str, **attributes: Any) -> Node:
        nodes = forest(m)
        return op(f"{ML}.{kind}", m.x(), **nodes, **votes(m, nodes, prefix), **attributes)

    classes = list(range(CLASSES))
    makers = {
        "LinearRegressor": lambda m: linear(m, "LinearRegressor", targets=CLASSES),
        "LinearClassifier": lambda m: linear(
            m, "LinearClassifier", classlabels_ints=classes, post_transform="SOFTMAX", outputs=2
        ),
        "SVMRegressor": lambda m: svm(m, "SVMRegressor", 1, n_supports=10 * CLASSES, rho=[0.5]),
        "SVMClassifier": lambda m: svm(
            m, "SVMClassifier", 2, vectors_per_class=[10] * CLASSES, rho=[0.1] * 3, classlabels_ints=classes, outputs=2
        ),
        "TreeEnsembleRegressor": lambda m: trees(m, "TreeEnsembleRegressor", "target", n_targets=CLASSES),
        "TreeEnsembleClassifier": lambda m: trees(
            m, "TreeEnsembleClassifier", "class", classlabels_int64s=classes, outputs=2
        ),
    }
    yield from (Case(f"{ML}.{name}", SINGLE, make) for name, make in makers.items())


def experimental() -> Iterator[Case]:
    def shifted(m: Operands) -> Node:
        return op("ImageScaler", image(m), bias=numbers(m, m.image[1]), scale=0.5, opset=OLD)

    yield from each("Affine ParametricSoftplus ScaledTanh", SINGLE, matrix, alpha=0.5, beta=1.5, opset=OLD)
    yield from each("Scale", SINGLE, matrix, scale=0.5, opset=OLD)
    yield from each("Crop", SINGLE, image, border=[1, 2, 1, 2], opset=OLD)
    yield Case("ImageScaler", SINGLE, shifted)
    yield Case("DynamicSlice", SINGLE, lambda m: op("DynamicSlice", m.x(), np.array([1, 2]), [-1, -2], opset=OLD))


def cases() -> Iterator[Case]:
    for family in (preprocessing, estimators, experimental):
        yield from family()
