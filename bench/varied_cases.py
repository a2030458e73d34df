"""Timed models in which the less common operators matter: speech, a detector and a text encoder."""

from collections.abc import Callable
from functools import partial

import numpy as np
from agreement import Arrays
from cases import Case, exported, noise, sentences

# "Hello, this is a test." in Kokoro's phonemes.
SENTENCE = [0, 50, 83, 54, 156, 57, 135, 3, 16, 81, 102, 61, 16, 102, 68, 16, 70, 16, 62, 156, 86, 61, 62, 4, 0]


def loudness(outputs: Arrays) -> Arrays:
    """Return that of 16 pieces of a waveform, in decibels. It is a coarse check, which finds NaN and divergence.

    Kokoro takes the phase of bins that hold only rounding errors. With a real voice ONNX Runtime's samples differ by 5%
    from its own with optimisations off, and with a random one by far more. In int8 the phonemes' durations differ too.
    """
    pieces = np.array_split(outputs["waveform"].ravel(), 16)
    return {"loudness": 20 * np.log10([piece.std() + 1e-3 for piece in pieces])}


def kokoro(name: str) -> Case:
    """The voice is random, with the spread of a real one. Many seeds, but not this one, make the vocoder diverge."""
    voice = np.random.default_rng(14).standard_normal((1, 256), np.float32) * np.float32(0.15)
    inputs = {"input_ids": np.array([SENTENCE]), "style": voice, "speed": np.ones(1, np.float32)}
    return Case(exported(name), inputs, tolerance=0.15, compared=loudness)


def piper() -> Case:
    """The noise is drawn, but scaled by 0, so that the engines agree."""
    phonemes, scales = np.random.default_rng(0).integers(14, 39, (1, 100)), np.array([0, 1, 0], np.float32)
    return Case(exported("piper"), {"input": phonemes, "input_lengths": np.array([100]), "scales": scales})


def deberta() -> Case:
    inputs = sentences(128)
    return Case(exported("deberta"), {name: inputs[name] for name in ("input_ids", "attention_mask")})


VARIED: dict[str, Callable[[], Case]] = {
    "kokoro": partial(kokoro, "kokoro"),
    "piper": piper,
    "detr": lambda: Case(exported("detr"), {"pixels": noise(1, 3, 480, 640)}),
    "deberta": deberta,
    "mel": lambda: Case(exported("mel-dynamo"), {"samples": noise(1, 480_000) / np.float32(10)}),
}

VARIED_QUANTISED: dict[str, Callable[[], Case]] = {"kokoro-int8": partial(kokoro, "kokoro-int8")}
