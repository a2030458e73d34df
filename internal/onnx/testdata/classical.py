"""Writes classical.tar.gz: the operators of ai.onnx.ml with ONNX Runtime's answers, also where the standard is vague.

Needs numpy, onnx and onnxruntime. Run it from anywhere, and commit the result.
"""

import itertools
from typing import Any

import numpy as np
from onnx import numpy_helper
from recording import ML, MS, RNG, Array, f, f32, i32, i64, one, save

Attributes = dict[str, Any]

FEATURES = 3
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
LEAVES = 5


def levels(*shape: int) -> Array:
    """So few values that features often equal thresholds."""
    return f32(RNG.integers(-2, 3, shape) / 2)


def samples() -> Array:
    x = levels(19, FEATURES)
    x.flat[RNG.choice(x.size, 8, replace=False)] = [np.nan] * 6 + [np.inf, -np.inf]
    return x


def weights(count: int) -> list[float]:
    """No sum of a few is likely to be 0, 0.5 or equal to another."""
    return list(f32(RNG.uniform(-1, 1, count)).tolist())


def trees(prefix: str, targets: list[int], sparse: bool = False, positive: bool = False, count: int = 3) -> Attributes:
    """Trees in the order of a heap. A leaf votes for all the targets, or if they are sparse for one."""
    size = 2 * LEAVES - 1
    ids = np.tile(np.arange(size), count)
    inner = ids < LEAVES - 1
    votes = [
        (tree, leaf, target)
        for tree, leaf in itertools.product(range(count), range(LEAVES - 1, size))
        for target in ([targets[(tree + leaf) % len(targets)]] if sparse else targets)
    ]
    return {
        "nodes_treeids": np.repeat(np.arange(count), size).tolist(),
        "nodes_nodeids": ids.tolist(),
        "nodes_modes": np.where(inner, RNG.choice(MODES, ids.size), "LEAF").tolist(),
        "nodes_featureids": RNG.integers(0, FEATURES, ids.size).tolist(),
        "nodes_values": levels(ids.size).tolist(),
        "nodes_truenodeids": (inner * (2 * ids + 1)).tolist(),
        "nodes_falsenodeids": (inner * (2 * ids + 2)).tolist(),
        "nodes_missing_value_tracks_true": RNG.integers(0, 2, ids.size).tolist(),
        f"{prefix}_treeids": [tree for tree, _, _ in votes],
        f"{prefix}_nodeids": [leaf for _, leaf, _ in votes],
        f"{prefix}_ids": [target for _, _, target in votes],
        f"{prefix}_weights": [abs(w) / count if positive else w for w in weights(len(votes))],
    }


def in_double(attributes: Attributes, *names: str) -> Attributes:
    """The added amount is lost in float32."""
    wide = {f"{name}_as_tensor": numpy_helper.from_array(np.array(attributes[name]) - 1e-12) for name in names}
    return {name: value for name, value in attributes.items() if name not in names} | wide


def regressors() -> None:
    kind = ML + "TreeEnsembleRegressor"
    for aggregate, targets, sparse in itertools.product(("SUM", "AVERAGE", "MIN", "MAX"), (1, 4), (False, True)):
        forest = trees("target", list(range(targets)), sparse)
        one(kind, samples(), n_targets=targets, aggregate_function=aggregate, base_values=weights(targets), **forest)
    for transform, targets in itertools.product([*TRANSFORMS[1:], "PROBIT"], (1, 4)):
        forest = trees("target", list(range(targets)), transform == "SOFTMAX_ZERO", positive=True)
        one(kind, samples(), n_targets=targets, post_transform=transform, **forest)
    forest = trees("target", [0, 1]) | {"base_values": weights(2)}
    forest = in_double(forest, "nodes_values", "target_weights", "base_values")
    one(kind, samples().astype(np.float64), n_targets=2, **forest)
    one(kind, levels(1, FEATURES), n_targets=1, ml_opset=1, **trees("target", [0]))

    # A categorical split, as LightGBM's converter writes it.
    chain: Attributes = {
        "nodes_treeids": [7] * 5,
        "nodes_nodeids": [9, 3, 4, 1, 0],
        "nodes_modes": ["BRANCH_EQ"] * 3 + ["LEAF"] * 2,
        "nodes_featureids": [0] * 5,
        "nodes_values": [70.0, 1, 3, 0, 0],
        "nodes_truenodeids": [1, 1, 1, 0, 0],
        "nodes_falsenodeids": [3, 4, 0, 0, 0],
    }
    votes: Attributes = {
        "target_treeids": [7, 7],
        "target_nodeids": [0, 1],
        "target_ids": [0, 0],
        "target_weights": [2.0, 5],
    }
    one(kind, f32([[0], [1], [2], [3], [70], [np.nan]]), n_targets=1, **chain, **votes)


def classifiers() -> None:
    def classifier(x: Array, labels: list[int], **attributes: Any) -> None:
        one(ML + "TreeEnsembleClassifier", x, outputs="ys", classlabels_int64s=labels, **attributes)

    for transform, bases, sparse in itertools.product(TRANSFORMS, (0, 4), (False, True)):
        forest = trees("class", [0, 1, 2, 3], sparse)
        classifier(samples(), [5, -1, 7, 9], post_transform=transform, base_values=weights(bases) or None, **forest)
    for voted, bases, positive, transform in itertools.product(([0], [1], [0, 1]), range(3), (0, 1), TRANSFORMS[:3]):
        if (voted, bases) != ([1], 2):  # for which ONNX Runtime ignores the trees
            forest = trees("class", voted, positive=bool(positive))
            base = [w / 8 for w in weights(bases)] or None
            classifier(samples(), [5, 7], post_transform=transform, base_values=base, **forest)
    for bases, transform in itertools.product((0, 2), TRANSFORMS[:3]):
        forest = trees("class", [0, 1], sparse=True, count=2)
        classifier(samples(), [5, 7], post_transform=transform, base_values=weights(bases) or None, **forest)
    for x in (i64(2 * levels(9, FEATURES)), i32(2 * levels(9, FEATURES))):
        classifier(x, [0, 1, 2], **trees("class", [0, 1, 2]))
    forest = in_double(trees("class", [0]), "nodes_values", "class_weights")
    classifier(samples().astype(np.float64), [0, 1], post_transform="LOGISTIC", **forest)


def ensembles() -> None:
    """The second spelling, with two trees of three splits."""
    for aggregate, transform, targets in [*itertools.product(range(4), [0], (1, 3)), (1, 1, 3), (1, 2, 3), (1, 2, 1)]:
        real = np.float64 if aggregate % 2 else np.float32
        one(
            ML + "TreeEnsemble",
            samples().astype(real),
            ml_opset=5,
            n_targets=targets,
            aggregate_function=aggregate,
            post_transform=transform,
            tree_roots=[0, 3],
            nodes_modes=numpy_helper.from_array(np.array([6, *RNG.integers(0, 6, 4), 6], np.uint8)),
            nodes_featureids=RNG.integers(0, FEATURES, 6).tolist(),
            nodes_splits=numpy_helper.from_array(levels(6).astype(real)),
            membership_values=numpy_helper.from_array(np.array([1, 0, np.nan, 1, 70, np.nan], real)),
            nodes_missing_value_tracks_true=RNG.integers(0, 2, 6).tolist(),
            nodes_truenodeids=[1, 0, 2, 4, 4, 6],
            nodes_falsenodeids=[2, 1, 3, 5, 5, 7],
            nodes_trueleafs=[0, 1, 1] * 2,
            nodes_falseleafs=[0, 1, 1] * 2,
            leaf_targetids=RNG.integers(0, targets, 8).tolist(),
            leaf_weights=numpy_helper.from_array(np.array(weights(8), real)),
        )


def linear() -> None:
    for transform, columns in itertools.product(TRANSFORMS, (1, 2, 3)):
        model: Attributes = {
            "coefficients": weights(columns * FEATURES),
            "intercepts": weights(columns),
            "post_transform": transform,
        }
        one(ML + "LinearRegressor", f(7, FEATURES), targets=columns, **model)
        labels = [5, -1, 7][: max(2, columns)]
        one(ML + "LinearClassifier", f(7, FEATURES), outputs="ys", classlabels_ints=labels, **model)
    one(ML + "LinearRegressor", f(FEATURES), coefficients=weights(FEATURES))
    for x in (f(FEATURES), i64(4 * f(5, FEATURES)), f(5, FEATURES).astype(np.float64)):
        model = {"coefficients": weights(3 * FEATURES), "intercepts": weights(3)}
        one(ML + "LinearClassifier", x, outputs="ys", classlabels_ints=[0, 1, 2], **model)


DEFAULT_KERNEL: Attributes = {"kernel_type": "RBF", "kernel_params": [0.4, 0, 0]}


def svc(sizes: list[int], platt: bool = False, spread: float = 1, **attributes: Any) -> None:
    classes, count = len(sizes), sum(sizes)
    pairs, vectors = classes * (classes - 1) // 2, f(count, FEATURES) * f32(spread)
    one(
        ML + "SVMClassifier",
        vectors[RNG.integers(0, count, 11)] + f(11, FEATURES) / 2,
        outputs="ys",
        classlabels_ints=[5, -1, 7, 9, 2][:classes],
        vectors_per_class=sizes,
        support_vectors=vectors.ravel().tolist(),
        coefficients=weights((classes - 1) * count),
        rho=[w / 8 for w in weights(pairs)],
        prob_a=[w - 2 for w in weights(pairs)] if platt else None,
        prob_b=weights(pairs) if platt else None,
        **DEFAULT_KERNEL | attributes,
    )


def machines() -> None:
    for kernel, degree in [("LINEAR", 0), ("RBF", 0), ("SIGMOID", 0), ("POLY", 2), ("POLY", 3), ("POLY", 5)]:
        parameters: Attributes = {"kernel_type": kernel, "kernel_params": [0.2, 0.5, degree]}
        svc([2, 3, 1], **parameters)
        model: Attributes = {"support_vectors": weights(5 * FEATURES), "coefficients": weights(5), "rho": weights(1)}
        one(ML + "SVMRegressor", f(7, FEATURES), n_supports=5, one_class=int(degree == 2), **model, **parameters)
    for sizes, platt, transform in itertools.product(([2, 3], [2, 1, 3, 2, 2]), (False, True), TRANSFORMS[:3]):
        svc(sizes, platt, post_transform=transform)
    svc([4, 3], spread=1000)

    plain: Attributes = {"rho": weights(1), "kernel_params": [0.0, 0, 0]}
    one(ML + "SVMRegressor", f(7, FEATURES), coefficients=weights(FEATURES), post_transform="LOGISTIC", **plain)
    for classes, positive in ((2, False), (2, True), (3, False)):
        rows = [abs(w) if positive else w for w in weights(classes * FEATURES)]
        labels = [5, -1, 7][:classes]
        one(ML + "SVMClassifier", f(17, FEATURES), outputs="ys", classlabels_ints=labels, coefficients=rows, **plain)
    for metric, real in itertools.product(("euclidean", "sqeuclidean"), (np.float32, np.float64)):
        one(MS + "CDist", f(3, 5).astype(real), f(7, 5).astype(real), metric=metric)


def transforms() -> None:
    for x in (f(4, 3), f(3), f(4, 3).astype(np.float64), i64(4 * f(4, 3)), i32(4 * f(4, 3))):
        one(ML + "Scaler", x, offset=weights(3), scale=weights(3))
        one(ML + "Normalizer", x, norm="L2")
    one(ML + "Scaler", f(2, 3, 4), offset=weights(1), scale=weights(1))
    for norm in ("MAX", "L1", "L2"):
        one(ML + "Normalizer", f32([[-1, -2], [0, 0], [1, -3]]), norm=norm)
    one(ML + "Binarizer", levels(5, 3), threshold=0.5)
    one(ML + "Imputer", samples(), imputed_value_floats=weights(3), replaced_value_float=np.nan)
    one(ML + "Imputer", samples(), imputed_value_floats=weights(1), replaced_value_float=0.5)
    one(ML + "Imputer", i64([[2**60, 2**60 + 1]]), imputed_value_int64s=[-3, 4], replaced_value_int64=2**60 + 1)

    one(ML + "OneHotEncoder", f32([[1.5, -0.5], [np.nan, 7]]), cats_int64s=[7, 0, 1])
    one(ML + "OneHotEncoder", i64([-4, 2**60]), cats_int64s=[2**60, 2**60 + 1, -4], zeros=0)
    for opset in (2, 4):
        x, keys = f32([[np.nan, 1], [-0.0, 5]]), [1.0, np.nan, 1, 0]
        one(ML + "LabelEncoder", x, ml_opset=opset, keys_floats=keys, values_int64s=[1, 2, 3, 4])
        one(ML + "LabelEncoder", i64([9, 3, -1]), ml_opset=opset, keys_int64s=[3, -1], values_floats=[0.5, 2])
    one(ML + "LabelEncoder", i64([0, 1, 2]), keys_int64s=[0, 1], values_int64s=[8, 9], default_int64=2**40)
    table = {"keys": [0.1, -2], "values": [3.5, 4], "default": [0.3]}
    tensors = {f"{name}_tensor": numpy_helper.from_array(np.array(values)) for name, values in table.items()}
    one(ML + "LabelEncoder", np.array([-2, 0.1, 0.1 + 1e-12]), ml_opset=4, **tensors)

    for x, columns in itertools.product((f(4), i64(4 * f(2, 3, 4))), (i64([[3], [0], [3]]), i64([1, 2]), i64(2))):
        one(ML + "ArrayFeatureExtractor", x, columns)
    one(ML + "FeatureVectorizer", f(2, 3), f(2, 1), f(2, 2, 2), inputdimensions=[2, 3, 4])
    one(ML + "FeatureVectorizer", i64([1, 2]), inputdimensions=[2])


def main() -> None:
    for add in (regressors, classifiers, ensembles, linear, machines, transforms):
        add()
    save("classical.tar.gz")


if __name__ == "__main__":
    main()
