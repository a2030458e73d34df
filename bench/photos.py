"""Inputs made from a photo."""

from collections.abc import Iterator

import numpy as np
from agreement import Arrays
from folders import ROOT
from PIL import Image


def photos(*sizes: tuple[int, int, int], name: str = "x", low: float = -1, high: float = 1) -> Iterator[Arrays]:
    """Yield a batch for each (batch, height, width): one photo, turned a different way each time."""
    photo = Image.open(ROOT / "cmd" / "anylane" / "demo" / "coffee.png").convert("RGB")
    for batch, height, width in sizes:
        pixels = np.array([photo.rotate(40 * i).resize((width, height)) for i in range(batch)], np.float32)
        yield {name: np.ascontiguousarray(pixels.transpose(0, 3, 1, 2)) * ((high - low) / 255) + low}
