"""Trains one of the tree ensembles that speed times, and saves it in the work folder as ONNX, without a ZipMap."""

import argparse
from typing import Any

import lightgbm
import numpy as np
import onnx
import xgboost
from cases import noise
from classical_models import to_onnx
from sklearn.ensemble import RandomForestClassifier
from tree_cases import MODELS, path_of

ROWS = 5000

ESTIMATORS: dict[str, Any] = {
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=500, n_jobs=1, verbose=-1),
    "lightgbm-wide": lightgbm.LGBMClassifier(n_estimators=500, num_leaves=127, n_jobs=1, verbose=-1),
    "lightgbm-10-classes": lightgbm.LGBMClassifier(n_estimators=100, n_jobs=1, verbose=-1),
    "xgboost": xgboost.XGBClassifier(n_estimators=500, learning_rate=0.05, n_jobs=1),
    "random-forest": RandomForestClassifier(random_state=0),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run trees", description=__doc__)
    parser.add_argument("models", nargs="+", choices=MODELS)
    for name in parser.parse_args().models:
        features, classes = MODELS[name]
        x, random = noise(ROWS, features), np.random.default_rng(0)
        # Every feature matters, and noise keeps the trees from running out of things to learn.
        hidden = np.tanh(x @ random.standard_normal((features, 16)) / np.sqrt(features))
        y = (hidden @ random.standard_normal((16, classes)) + random.standard_normal((ROWS, classes))).argmax(axis=1)
        model = to_onnx(ESTIMATORS[name].fit(x, y), x, {"zipmap": False})
        # LightGBM's converter declares one label, and ONNX Runtime then refuses to bind more.
        for output in model.graph.output:
            output.type.tensor_type.shape.dim[0].Clear()
        if name == "random-forest":  # its votes often tie, and ONNX Runtime's label then depends on the threads
            del model.graph.output[0]
        path_of(name).parent.mkdir(parents=True, exist_ok=True)
        onnx.save(model, path_of(name))


if __name__ == "__main__":
    main()
