"""The steps of `anylane filter`, as OpenCV and Pillow do them."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[Any]
Function = Callable[[Pixels, Any], Pixels]  # of an image, and None or an earlier result to reuse

BORDERS = {"replicate": cv2.BORDER_REPLICATE, "reflect": cv2.BORDER_REFLECT_101, "constant": cv2.BORDER_CONSTANT}
RULES = {
    "binary": cv2.THRESH_BINARY,
    "inverted": cv2.THRESH_BINARY_INV,
    "truncate": cv2.THRESH_TRUNC,
    "zero": cv2.THRESH_TOZERO,
    "zero-inverted": cv2.THRESH_TOZERO_INV,
}
METHODS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "area": cv2.INTER_AREA}
PILLOW_METHODS = {"antialiased": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}
TURNS = {"90": cv2.ROTATE_90_CLOCKWISE, "180": cv2.ROTATE_180, "270": cv2.ROTATE_90_COUNTERCLOCKWISE}
# The steps, and the methods of resizing and warping, that must give the very same levels.
EXACT = {"median", "erode", "dilate", "threshold", "rotate", "mirror", "box", "nearest", *PILLOW_METHODS}
EXACT |= {"sobel", "scharr"}


@dataclass(frozen=True)
class Case:
    step: str
    format: str
    border: str = "replicate"

    @property
    def name(self) -> str:
        return self.step.split(":")[0]


def numbers(text: str) -> Pixels:
    return np.array([float(Fraction(each)) for each in text.split(",")])


def size(text: str) -> tuple[int, int]:
    width, height = text.split("x")
    return int(width), int(height)


def sobel(along: str, side: int, border: int) -> Function:
    def gradient(x: Pixels, axis: str) -> Pixels:
        depth = cv2.CV_32F if side > 5 else cv2.CV_16S
        return cv2.convertScaleAbs(cv2.Sobel(x, depth, int(axis == "x"), int(axis == "y"), None, side, 1, 0, border))

    return lambda x, _: cv2.add(gradient(x, "x"), gradient(x, "y")) if along == "xy" else gradient(x, along)


def median(side: int, border: int) -> Function:
    if border == cv2.BORDER_REPLICATE:
        return lambda x, into: cv2.medianBlur(x, side, into)
    r = side // 2  # OpenCV's median knows no other border
    return lambda x, _: cv2.medianBlur(cv2.copyMakeBorder(x, r, r, r, r, border), side)[r:-r, r:-r]


def pillow(to: tuple[int, int], method: Image.Resampling) -> Function:
    return lambda x, _: np.dstack([np.asarray(Image.fromarray(p).resize(to, method)) for p in cv2.split(x)])


def function(case: Case) -> Function:
    """Return the peer's way to do a step, on an image of three axes. A constant border is 0 in every channel."""
    border = BORDERS[case.border]
    match case.step.split(":"):
        case ["gaussian", n, *sigma]:
            square, s = (int(n), int(n)), float(sigma[0]) if sigma else 0
            return lambda x, into: cv2.GaussianBlur(x, square, s, into, s, border)
        case ["box", n]:
            return lambda x, into: cv2.blur(x, (int(n), int(n)), into, borderType=border)
        case ["median", n]:
            return median(int(n), border)
        case ["erode" | "dilate", n]:
            morph, ones = getattr(cv2, case.name), np.ones((int(n), int(n)), np.uint8)
            return lambda x, into: morph(x, ones, into, borderType=border, borderValue=(0, 0, 0, 0))
        case ["sobel", along, n]:
            return sobel(along, int(n), border)
        case ["scharr", along]:
            return sobel(along, cv2.FILTER_SCHARR, border)
        case ["convolve", shape, weights, offset]:
            kernel = numbers(weights).reshape(size(shape)[::-1])
            return lambda x, into: cv2.filter2D(x, -1, kernel, into, delta=float(offset), borderType=border)
        case ["threshold", level, rule]:
            return lambda x, into: cv2.threshold(x, int(level), 255, RULES[rule], into)[1]
        case ["resize", shape, method] if method in PILLOW_METHODS:
            return pillow(size(shape), PILLOW_METHODS[method])
        case ["resize", shape, method]:
            to = size(shape)
            return lambda x, into: cv2.resize(x, to, into, interpolation=METHODS[method])
        case ["rotate", degrees]:
            return lambda x, into: cv2.rotate(x, TURNS[degrees], into)
        case ["mirror"]:
            return lambda x, into: cv2.flip(x, 1, into)
        case ["warp", shape, matrix, method]:
            m, to = numbers(matrix).reshape(2, 3), size(shape)
            return lambda x, into: cv2.warpAffine(x, m, to, into, METHODS[method], border)
        case ["convert", target]:
            source = case.format.upper().replace("NRGBA", "RGBA")
            name = f"YUV2{target.upper()}_{source}" if source.startswith("NV") else f"{source}2{target.upper()}"
            code = getattr(cv2, f"COLOR_{name}")
            return lambda x, into: cv2.cvtColor(x, code, into)
    raise ValueError(f"no peer does {case.step}")


def timed(case: Case) -> list[Function]:
    """Return the ways of which the fastest counts. Sobel's leave out the absolute value, which anylane takes too."""
    if case.name not in ("sobel", "scharr"):
        return [function(case)]
    x, side = int(case.step.split(":")[1] == "x"), 3 if case.name == "sobel" else cv2.FILTER_SCHARR
    return [
        lambda image, into: cv2.Sobel(image, cv2.CV_16S, x, 1 - x, into, side, borderType=BORDERS[case.border]),
        lambda image, into: cv2.Sobel(image, cv2.CV_8U, x, 1 - x, into, side, borderType=BORDERS[case.border]),
    ]
