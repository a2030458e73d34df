"""Timed models in which the less common operators matter: speech synthesis, a detector and a text encoder."""

from collections.abc import Callable
from functools import partial

import numpy as np
from cases import Case, exported, noise, sentences


def phonemes(count: int) -> np.typing.NDArray[np.int64]:
    """Return random ids from the letters' part of both voices' alphabets."""
    return np.random.default_rng(count).integers(43, 69, (1, count))


def kokoro(name: str, tolerance: float) -> Case:
    ids = np.pad(phonemes(30), ((0, 0), (1, 1)))
    inputs = {"input_ids": ids, "style": noise(1, 256) / np.float32(10), "speed": np.ones(1, np.float32)}
    return Case(exported(name), inputs, tolerance=tolerance)


def piper() -> Case:
    """The noise is drawn, but scaled by 0, so that the engines agree."""
    scales = np.array([0, 1, 0], np.float32)
    return Case(exported("piper"), {"input": phonemes(100), "input_lengths": np.array([100]), "scales": scales})


def deberta() -> Case:
    inputs = sentences(128)
    return Case(exported("deberta"), {name: inputs[name] for name in ("input_ids", "attention_mask")})


VARIED: dict[str, Callable[[], Case]] = {
    "kokoro": partial(kokoro, "kokoro", 1e-3),
    "piper": piper,
    "detr": lambda: Case(exported("detr"), {"pixels": noise(1, 3, 480, 640)}),
    "deberta": deberta,
}

VARIED_QUANTISED: dict[str, Callable[[], Case]] = {"kokoro-int8": partial(kokoro, "kokoro-int8", 1e-3)}
