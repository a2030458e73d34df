"""The rule by which two engines' outputs agree."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

TOLERANCE = 1e-3
HALF_TOLERANCE = 0.02  # where a device stores 16 bits


class Disagreement(Exception):
    """An output is not the peer's."""


def compare(got: Arrays, want: Arrays, classifier: bool = False, tolerance: float = TOLERANCE) -> float:
    """Hold each output to ‖got − want‖ ≤ tolerance·‖want‖ + 10⁻⁶·√n, and return the worst relative error."""
    worst = 0.0
    for name, theirs in want.items():
        if name not in got:
            raise Disagreement(f"{name} is missing")
        ours = got[name]
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            raise Disagreement(f"{name} is {ours.dtype}{list(ours.shape)}, want {theirs.dtype}{list(theirs.shape)}")
        error = float(np.linalg.norm(ours.astype(np.float64) - theirs))
        norm = float(np.linalg.norm(theirs.astype(np.float64)))
        floor = 1e-6 * math.sqrt(theirs.size)
        if not error <= tolerance * norm + floor:  # written so that NaN fails
            raise Disagreement(f"{name} is off by {error:.3g} in a norm of {norm:.3g}")
        if classifier and not np.array_equal(top(ours), top(theirs)):
            raise Disagreement(f"{name} has the top classes {top(ours)}, want {top(theirs)}")
        if error > 0:
            worst = max(worst, error / (norm + floor / TOLERANCE))
    return worst


def top(scores: NDArray[Any]) -> NDArray[np.intp]:
    return np.asarray(scores.reshape(len(scores), -1).argmax(axis=1))
