"""Texts and speech for bench/run tasks, made from seeds."""

import random
from pathlib import Path

import numpy as np
from folders import WORK
from numpy.typing import NDArray

SUBJECTS = [
    *("the old baker", "my neighbour", "a tired engineer", "the museum", "our teacher", "the night train"),
    *("a small company", "her brother", "the city council", "every visitor", "the young doctor", "a famous painter"),
]
VERBS = [
    *("described", "repaired", "forgot about", "asked for", "paid for", "photographed", "wrote about", "found"),
    *("complained about", "recommended", "waited for", "lost"),
]
OBJECTS = [
    *("a wooden bridge", "the annual report", "two red bicycles", "the garden behind the school", "a cup of coffee"),
    *(
        "the broken window",
        "a letter from the bank",
        "the road to the harbour",
        "a wonderful dinner",
        "the new library",
    ),
]
TIMES = [
    *("yesterday", "before the storm", "on Monday morning", "after a long discussion", "without any warning"),
    *("during the summer", "for the third time", "just before midnight"),
]
JOINS = [", and ", ", but ", " because ", ", although ", " while "]
UNUSUAL = ["", "Café déjà vu, naïve façade.", "東京は日本の首都です。", "  spaces\tand\nlines  ", "Good! 😀👍🏽"]

VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def sentences(count: int, most_clauses: int) -> list[str]:
    """Return sentences of which most are short and a few are long."""
    rng = random.Random(1)

    def clause() -> str:
        return " ".join(rng.choice(words) for words in (SUBJECTS, VERBS, OBJECTS, TIMES))

    def sentence() -> str:
        clauses = min(1 + int(rng.expovariate(0.6)), most_clauses)
        text = clause() + "".join(rng.choice(JOINS) + clause() for _ in range(clauses - 1))
        return f"{text[0].upper()}{text[1:]}."

    return [sentence() for _ in range(count)]


def resampled(samples: NDArray[np.float32], source: int, target: int) -> NDArray[np.float32]:
    """Resample by the Fourier transform of the whole, which shares nothing with anylane's method."""
    length = len(samples) * target // source
    return (np.fft.irfft(np.fft.rfft(samples), length) * target / source).astype(np.float32)


def recordings(count: int) -> tuple[Path, Path]:
    """Return so many spoken sentences as 16 kHz mono and as 44.1 kHz stereo."""
    import soundfile
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    mono, stereo = (WORK / "speech" / f"{count}-{kind}.wav" for kind in ("mono", "stereo"))
    if stereo.exists():
        return mono, stereo
    repository, name = VOICE
    voice = PiperVoice.load(hf_hub_download(repository, name), hf_hub_download(repository, f"{name}.json"))
    rate = voice.config.sample_rate
    chunks = [chunk.audio_float_array for text in sentences(count, 3) for chunk in voice.synthesize(text)]
    samples = 0.8 * np.concatenate([np.pad(chunk, (0, rate // 3)) for chunk in chunks])
    samples = np.pad(samples, (0, -len(samples) % rate))  # whole seconds resample exactly

    mono.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(mono, resampled(samples, rate, 16000), 16000)
    soundfile.write(stereo, np.outer(resampled(samples, rate, 44100), [1.1, 0.9]), 44100)
    return mono, stereo
