"""Small models from scikit-learn, LightGBM and XGBoost, converted to ONNX as their users convert them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import skl2onnx
import xgboost
from converted import Converted, Recipes, Run
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import (
    calibration,
    cluster,
    compose,
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    mixture,
    multiclass,
    multioutput,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline, make_union

Array = NDArray[Any]

ROWS, TEST_ROWS, FEATURES = 300, (45, 1), 6
TOLERANCE = 1e-4
SKLEARN_OPSETS = {"": 21, "ai.onnx.ml": 3}
OPSET = 15  # the newest that onnxmltools writes
NAMES = np.array(["setosa", "versicolor", "virginica", "other"])


def normal(rows: int) -> Array:
    return np.random.default_rng(rows).standard_normal((rows, FEATURES)).astype(np.float32)


def doubles(rows: int) -> Array:
    return np.random.default_rng(rows).standard_normal((rows, FEATURES))


def counts(rows: int) -> Array:
    return np.random.default_rng(rows).integers(0, 5, (rows, FEATURES))


def gappy(rows: int) -> Array:
    """A tenth of the values are missing."""
    return np.where(np.random.default_rng(rows + 1).random((rows, FEATURES)) < 0.1, np.nan, normal(rows))


def mixed(rows: int) -> Array:
    """The first two columns hold categories."""
    x = gappy(rows)
    x[:, :2] = np.random.default_rng(rows + 2).integers(0, [12, 70], (rows, 2))
    return x


def amount(x: Array) -> Array:
    a, b, c, d, *_ = np.nan_to_num(x.astype(np.float64), nan=0.7).T
    return np.asarray(np.sin(2 * a) + np.cos(b) + c - 0.3 * c * d)


def amounts(x: Array) -> Array:
    return np.stack([amount(x), amount(x[:, ::-1])], axis=1)


def classes(count: int) -> Callable[[Array], Array]:
    return lambda x: np.argsort(np.argsort(amount(x))) * count // len(x)


def named(count: int) -> Callable[[Array], Array]:
    return lambda x: NAMES[classes(count)(x)]


def numbered(x: Array) -> Array:
    """Labels that are not the classes' indices."""
    return np.array([-5, 10, 200])[classes(3)(x)]


def tags(x: Array) -> Array:
    return np.asarray(amounts(x) > 0.5, np.int64)


def no_target(x: Array) -> None:
    return None


@dataclass(frozen=True)
class Recipe:
    estimator: Any
    target: Callable[[Array], Array | None] = no_target
    features: Callable[[int], Array] = normal
    options: dict[str, object] = field(default_factory=dict)  # the converter's
    fit: dict[str, object] = field(default_factory=dict)

    def convert(self) -> Converted:
        x = self.features(ROWS)
        np.random.seed(0)  # scikit-learn draws from this generator
        with warnings.catch_warnings(action="ignore"):
            fitted = self.estimator.fit(x, self.target(x), **self.fit)
            file = to_onnx(fitted, x, self.options).SerializeToString()

        onnxruntime.set_default_logger_severity(3)  # it warns of the shapes that converters declare
        session = onnxruntime.InferenceSession(file)
        runs = []
        for rows in TEST_ROWS:
            inputs = {"X": self.features(rows)}
            answers = zip(session.get_outputs(), session.run(None, inputs), strict=True)
            runs.append(Run(inputs, {port.name: as_tensor(answer, fitted) for port, answer in answers}))
        return Converted(file, {"": runs}, TOLERANCE)


def to_onnx(fitted: Any, x: Array, options: dict[str, object]) -> onnx.ModelProto:
    """Convert a model that takes rows like those of x."""
    types = [("X", FloatTensorType([None, x.shape[1]]))]
    if isinstance(fitted, lightgbm.LGBMModel):
        return onnxmltools.convert_lightgbm(fitted, initial_types=types, target_opset=OPSET, **options)
    if isinstance(fitted, xgboost.XGBModel):
        return onnxmltools.convert_xgboost(fitted, initial_types=types, target_opset=OPSET)
    return skl2onnx.to_onnx(fitted, x[:1], options=options or None, target_opset=SKLEARN_OPSETS)


def as_tensor(answer: Any, fitted: Any) -> Array:
    """Turn a list of maps into scores, and names into indices, in the order of the model's classes."""
    if isinstance(answer, list):
        return np.array([[scores[name] for name in fitted.classes_] for scores in answer], np.float32)
    if answer.dtype == object:
        return np.searchsorted(fitted.classes_, answer.astype(str)).astype(np.int64)
    return answer


TENSORS: dict[str, object] = {"zipmap": False}
BOOSTING: dict[str, Any] = {"n_estimators": 20, "n_jobs": 1}
LIGHT: dict[str, Any] = BOOSTING | {"verbose": -1, "min_child_samples": 5, "min_data_per_group": 3}


def forest() -> Any:
    return ensemble.RandomForestClassifier(10)


def logistic() -> Any:
    return linear_model.LogisticRegression()


def columns() -> Any:
    numbers = make_pipeline(impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler())
    categories = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return compose.make_column_transformer((categories, [0, 1]), (numbers, [2, 3, 5]))


def committee() -> list[tuple[str, Any]]:
    return [("forest", forest()), ("linear", logistic()), ("bayes", naive_bayes.GaussianNB())]


TREES = {
    "tree-names": Recipe(tree.DecisionTreeClassifier(), named(3)),
    "tree-binary": Recipe(tree.DecisionTreeClassifier(max_depth=4), classes(2)),
    "tree-integers": Recipe(tree.DecisionTreeRegressor(), amount, counts),
    "tree-leaves": Recipe(tree.DecisionTreeRegressor(max_depth=3), amount, options={"decision_leaf": True}),
    "tree-multilabel": Recipe(tree.DecisionTreeClassifier(max_depth=5), tags, options=TENSORS),
    "forest-numbered": Recipe(forest(), numbered),
    "forest-binary-names": Recipe(forest(), named(2), options=TENSORS),
    "forest-missing": Recipe(forest(), classes(3), gappy),
    "forest-columns": Recipe(forest(), named(3), options={"zipmap": "columns"}),
    "forest-class-labels": Recipe(forest(), named(3), options=TENSORS | {"output_class_labels": True}),
    "forest-two-targets": Recipe(ensemble.RandomForestRegressor(10), amounts),
    "extra-trees": Recipe(ensemble.ExtraTreesClassifier(10), classes(12)),
    "boosting-binary": Recipe(ensemble.GradientBoostingClassifier(n_estimators=20), classes(2)),
    "boosting-names": Recipe(ensemble.GradientBoostingClassifier(n_estimators=10), named(4)),
    "boosting-regressor": Recipe(ensemble.GradientBoostingRegressor(n_estimators=20), amount),
    "histogram-boosting": Recipe(ensemble.HistGradientBoostingClassifier(max_iter=10), classes(2), gappy),
    "histogram-regressor": Recipe(ensemble.HistGradientBoostingRegressor(max_iter=10), amount, gappy),
    "adaboost": Recipe(ensemble.AdaBoostClassifier(n_estimators=5), named(3)),
    "adaboost-regressor": Recipe(ensemble.AdaBoostRegressor(n_estimators=5), amount),
    "bagging": Recipe(ensemble.BaggingClassifier(n_estimators=4, max_features=0.7), named(3)),
    "isolation-forest": Recipe(ensemble.IsolationForest(n_estimators=5)),
    "lightgbm-binary": Recipe(lightgbm.LGBMClassifier(**LIGHT), classes(2), gappy),
    "lightgbm-names": Recipe(lightgbm.LGBMClassifier(**LIGHT), named(3)),
    "lightgbm-categories": Recipe(lightgbm.LGBMRegressor(**LIGHT), amount, mixed, fit={"categorical_feature": [0, 1]}),
    "lightgbm-split-sums": Recipe(lightgbm.LGBMRegressor(**LIGHT), amount, options={"split": 8}),
    "lightgbm-poisson": Recipe(lightgbm.LGBMRegressor(objective="poisson", **LIGHT), classes(9)),
    "lightgbm-forest": Recipe(
        lightgbm.LGBMClassifier(boosting_type="rf", subsample=0.6, subsample_freq=1, **LIGHT), classes(2)
    ),
    "xgboost-binary": Recipe(xgboost.XGBClassifier(**BOOSTING), classes(2), gappy),
    "xgboost-classes": Recipe(xgboost.XGBClassifier(**BOOSTING), classes(4)),
    "xgboost-regressor": Recipe(xgboost.XGBRegressor(max_depth=9, **BOOSTING), amount, gappy),
}

LINEAR = {
    "logistic-names": Recipe(logistic(), named(3)),
    "logistic-binary": Recipe(logistic(), classes(2)),
    "logistic-double": Recipe(logistic(), named(3), doubles, TENSORS),
    "logistic-integers": Recipe(logistic(), numbered, counts),
    "ridge-classifier": Recipe(linear_model.RidgeClassifier(), named(2)),
    "sgd-huber": Recipe(linear_model.SGDClassifier(loss="modified_huber"), named(3)),
    "linear-svc": Recipe(svm.LinearSVC(), numbered),
    "linear-two-targets": Recipe(linear_model.LinearRegression(), amounts),
    "poisson": Recipe(linear_model.PoissonRegressor(), classes(9)),
    "bayesian-ridge": Recipe(linear_model.BayesianRidge(), amount, options={"return_std": True}),
    "discriminant": Recipe(discriminant_analysis.LinearDiscriminantAnalysis(), named(3)),
    "quadratic-discriminant": Recipe(discriminant_analysis.QuadraticDiscriminantAnalysis(), classes(3)),
    "partial-least-squares": Recipe(cross_decomposition.PLSRegression(), amounts),
    "svc-binary": Recipe(svm.SVC(), named(2)),
    "svc-votes": Recipe(svm.SVC(kernel="poly"), classes(4)),
    "svc-platt": Recipe(svm.SVC(probability=True), classes(2)),
    "svc-coupling": Recipe(svm.SVC(probability=True), named(4)),
    "svc-sigmoid": Recipe(svm.NuSVC(kernel="sigmoid", decision_function_shape="ovo"), numbered),
    "svc-unscaled": Recipe(
        svm.SVC(gamma=0.3), classes(3), lambda rows: normal(rows) * np.array([30, 1, 1, 1, 1, 1], np.float32)
    ),
    "svr": Recipe(svm.SVR(), amount),
    "svr-linear": Recipe(svm.SVR(kernel="linear"), amount),
    "one-class-svm": Recipe(svm.OneClassSVM()),
}

OTHERS = {
    "gaussian-bayes": Recipe(naive_bayes.GaussianNB(), named(3)),
    "multinomial-bayes": Recipe(naive_bayes.MultinomialNB(), numbered, counts),
    "bernoulli-bayes": Recipe(naive_bayes.BernoulliNB(), classes(2)),
    "categorical-bayes": Recipe(naive_bayes.CategoricalNB(), classes(3), counts),
    "perceptron-names": Recipe(neural_network.MLPClassifier((16,), max_iter=30), named(3)),
    "perceptron-regressor": Recipe(neural_network.MLPRegressor(hidden_layer_sizes=(16, 8), max_iter=30), amount),
    "neighbours": Recipe(neighbors.KNeighborsClassifier(), named(3)),
    "neighbours-weighted": Recipe(neighbors.KNeighborsRegressor(weights="distance", p=1), amount),
    "neighbours-cdist": Recipe(neighbors.KNeighborsRegressor(), amount, options={"optim": "cdist"}),
    "local-outliers": Recipe(neighbors.LocalOutlierFactor(novelty=True)),
    "gaussian-process": Recipe(gaussian_process.GaussianProcessRegressor(alpha=0.1), amount, doubles),
    "gaussian-process-cdist": Recipe(
        gaussian_process.GaussianProcessRegressor(alpha=0.1), amount, doubles, {"optim": "cdist"}
    ),
    "k-means": Recipe(cluster.KMeans(4)),
    "gaussian-mixture": Recipe(mixture.GaussianMixture(3), options={"score_samples": True}),
    "pca": Recipe(decomposition.PCA(3, whiten=True)),
    "kernel-pca": Recipe(decomposition.KernelPCA(3, kernel="rbf")),
}

TRANSFORMS = {
    "scalers": Recipe(
        make_union(preprocessing.MinMaxScaler(), preprocessing.RobustScaler(), preprocessing.MaxAbsScaler())
    ),
    "normalisers": Recipe(make_union(*map(preprocessing.Normalizer, ("l1", "l2", "max")), preprocessing.Binarizer())),
    "bins": Recipe(preprocessing.KBinsDiscretizer(4, encode="onehot-dense")),
    "one-hot": Recipe(preprocessing.OneHotEncoder(sparse_output=False, drop="first"), features=counts),
    "ordinal": Recipe(preprocessing.OrdinalEncoder(), features=counts),
    "target-encoder": Recipe(preprocessing.TargetEncoder(), amount, counts),
    "power-transform": Recipe(preprocessing.PowerTransformer()),
    "neighbours-imputer": Recipe(impute.KNNImputer(), features=gappy),
}

COMPOSITES = {
    "columns-logistic": Recipe(make_pipeline(columns(), logistic()), named(2), mixed),
    "columns-forest": Recipe(make_pipeline(columns(), forest()), classes(3), mixed),
    "selected-svc": Recipe(
        make_pipeline(preprocessing.StandardScaler(), feature_selection.SelectKBest(k=4), svm.SVC()), classes(2)
    ),
    "polynomial-ridge": Recipe(make_pipeline(preprocessing.PolynomialFeatures(), linear_model.Ridge()), amount),
    "calibrated-sigmoid": Recipe(calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2), named(3)),
    "calibrated-isotonic": Recipe(calibration.CalibratedClassifierCV(forest(), cv=2, method="isotonic"), classes(2)),
    "stacking": Recipe(ensemble.StackingClassifier(committee(), cv=2), named(3)),
    "voting-soft": Recipe(ensemble.VotingClassifier(committee(), voting="soft", flatten_transform=False), named(3)),
    "voting-hard": Recipe(ensemble.VotingClassifier(committee(), flatten_transform=False), numbered),
    "one-against-rest": Recipe(multiclass.OneVsRestClassifier(logistic()), named(3)),
    "one-against-one": Recipe(multiclass.OneVsOneClassifier(svm.LinearSVC()), classes(3), options=TENSORS),
    "multiple-regressors": Recipe(multioutput.MultiOutputRegressor(svm.LinearSVR()), amounts),
}


def recipes() -> Recipes:
    return {f"ml-{name}": r.convert for name, r in (TREES | LINEAR | OTHERS | TRANSFORMS | COMPOSITES).items()}
