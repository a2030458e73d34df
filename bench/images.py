"""Checks package vision against OpenCV and Pillow, and times it beside OpenCV. A ratio is our time over theirs."""

import argparse
import base64
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from statistics import geometric_mean, median

import cv2
import image_peers as peers
import numpy as np
import PIL
from image_peers import Case, Function, Pixels
from ours import Anylane, Driver
from turns import add_turn_options, processor, turn

CHANNELS = {"Gray": 1, "RGB": 3, "NRGBA": 4}
SIZES = [(1, 1), (2, 3), (7, 1), (1, 7), (4097, 3), (3, 300), (37, 19), (262, 94)]
FRAME = (1920, 1080)

# The six that the headline figure covers, and others.
SIZES_TIMED = ["1280x720", "960x540", "640x360", "224x224", "2560x1440"]
HEADLINE = ["gaussian:3", "gaussian:5", "sobel:x:3", "sobel:y:3", "median:3", "erode:3"]
HEADLINE += [f"resize:{size}:bilinear" for size in SIZES_TIMED]
OTHERS = ["gaussian:9", "box:5", "median:5", "dilate:9", "threshold:128:binary", "rotate:90"]
OTHERS += ["convolve:3x3:0,-1,0,-1,5,-1,0,-1,0:0", "resize:800x450:area", "resize:1280x720:nearest"]
OTHERS += ["scharr:x", "warp:1920x1080:0.9,0.1,3,-0.1,0.9,50:bilinear"]


class Ours(Anylane):
    """A pipeline in the driver."""

    def __init__(self, driver: subprocess.Popen[str]) -> None:
        self.driver = driver

    def apply(self, case: Case, image: Pixels, threads: int = 0) -> Pixels:
        height = image.shape[0] * 2 // 3 if case.format.startswith("NV") else image.shape[0]
        request = {"Format": case.format, "Width": image.shape[1], "Height": height, "Border": case.border}
        request |= {"Data": base64.b64encode(image.tobytes()).decode(), "Steps": [case.step], "Threads": threads}
        result = self.call("Filter", request)["Outputs"]["image"]
        return np.frombuffer(base64.b64decode(result["Data"]), np.uint8).reshape(result["Shape"])


class Theirs:
    """A function of OpenCV that writes into its last result."""

    def __init__(self, function: Function, image: Pixels) -> None:
        self.function, self.image, self.result = function, image, function(image, None)

    def time(self, seconds: float) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            self.function(self.image, self.result)
            times.append(time.perf_counter() - start)
        return times


def noise(case: Case, width: int, height: int) -> Pixels:
    """Return random levels, of which a third are black or white."""
    shape = (height, width, CHANNELS.get(case.format, 1))
    if case.format.startswith("NV"):  # OpenCV takes only even sides
        shape = ((height + 1) // 2 * 3, width + width % 2, 1)
    return np.random.default_rng([width, height]).integers(-64, 320, shape).clip(0, 255).astype(np.uint8)


def checked() -> Iterator[Case]:
    random = np.random.default_rng(1)
    filters = [f"{name}:{n}" for name in ("gaussian", "box", "median", "erode", "dilate") for n in (3, 5, 7, 9)]
    filters += ["gaussian:3:0.6", "gaussian:7:1.1", "gaussian:9:3.5"]
    filters += [f"sobel:{along}:{n}" for along in ("x", "y", "xy") for n in (3, 5, 7)]
    filters += [f"scharr:{along}" for along in ("x", "y", "xy")]
    for kernel in (random.normal(0, 0.1, (9, 9)), random.normal(0, 0.3, (3, 5)), np.outer([1, -2, 4], [0.1] * 7)):
        filters.append(f"convolve:{kernel.shape[1]}x{kernel.shape[0]}:{','.join(map(str, kernel.flat))}:60")
    # No place is halfway between two pixels, where OpenCV's own code and its IPP code take different ones.
    for method in ("nearest", "bilinear"):
        filters += [f"warp:90x50:{m}:{method}" for m in ("1/2,-1/4,5.01,1/4,3/8,1.52", "-4,0,70.25,0,2,3.25")]
    filters += ["warp:300x90:0.93,0.21,-7.3,-0.17,1.09,11.2:bilinear"]
    others = [f"threshold:{level}:{rule}" for rule in peers.RULES for level in (0, 100, 255)]
    others += [f"rotate:{degrees}" for degrees in peers.TURNS] + ["mirror"]
    for method in (*peers.METHODS, *peers.PILLOW_METHODS):
        others += [f"resize:{size}:{method}" for size in ("1x1", "131x47", "29x10", "500x200", "100x2")]
    for form in CHANNELS:
        yield from (Case(step, form, border) for step in filters for border in peers.BORDERS)
        yield from (Case(step, form) for step in others)
    for form in (*CHANNELS, "NV21", "NV12"):
        yield from (Case(f"convert:{to}", form) for to in ("gray", "rgb", "rgba") if not form.lower().endswith(to))


def difference(case: Case, got: Pixels, want: Pixels) -> int:
    want = want.reshape(*want.shape[:2], -1)
    if got.shape != want.shape:
        return 255
    # Some steps make their result opaque, and a constant border is opaque black.
    is_opaque = case.name in ("sobel", "scharr", "threshold", "convolve") or case.border == "constant"
    if case.format == "NRGBA" and is_opaque:
        got, want = got[..., :3], want[..., :3]
    return int(np.abs(got.astype(int) - want).max())


def agrees(case: Case, off: int) -> bool:
    return off <= (0 if peers.EXACT & set(case.step.split(":")) or case.step in ("gaussian:3", "gaussian:5") else 1)


def check(ours: Ours, wanted: list[str]) -> bool:
    differences, passed = defaultdict(list), True
    for case in checked():
        for width, height in SIZES if not wanted or case.name in wanted else []:
            image = noise(case, width, height)
            off = difference(case, ours.apply(case, image), peers.function(case)(image, None))
            differences[case.name].append(off)
            if not agrees(case, off):
                print(f"{case.step[:50]}, {case.format}, {case.border}, {width}×{height}: {off} levels off")
                passed = False
    print("| step | images | largest difference |\n|---|--:|--:|")
    for name, found in differences.items():
        print(f"| {name} | {len(found)} | {max(found)} |")
    return passed


def measure(ours: Ours, case: Case, threads: int, options: argparse.Namespace) -> float:
    image = noise(case, *FRAME)
    if not agrees(case, off := difference(case, ours.apply(case, image, threads), peers.function(case)(image, None))):
        sys.exit(f"{case.step}, {case.format}: {off} levels off")
    theirs = [Theirs(function, image) for function in peers.timed(case)]
    rounds = [
        (turn(ours, options.seconds), min(turn(each, options.seconds) for each in theirs))
        for _ in range(options.rounds)
    ]
    us, them = (median(times) for times in zip(*rounds, strict=True))
    ratios = [a / b for a, b in rounds]
    print(
        f"| {case.step[:26]} | {case.format} | {threads} | {us:.3f} | {them:.3f} | {us / them:.2f} "
        f"| {min(ratios):.2f}–{max(ratios):.2f} |",
        flush=True,
    )
    return us / them


def race(ours: Ours, threads: int, options: argparse.Namespace) -> None:
    cv2.setNumThreads(threads)
    headline = [Case(step, form) for step in HEADLINE for form in CHANNELS] + [Case("convert:rgb", "NV21")]
    others = [Case(step, form) for step in OTHERS for form in ("Gray", "RGB")] + [Case("convert:gray", "RGB")]
    print("\n| step | format | threads | anylane ms | OpenCV ms | ratio | by round |\n|---|---|--:|--:|--:|--:|---|")
    ratios = defaultdict(list)
    for case in headline + (others if options.all else []):
        if not options.steps or case.name in options.steps:
            ratio = measure(ours, case, threads, options)
            if case in headline:
                ratios[case.name].append(ratio)
    if ratios:
        means = {name: geometric_mean(each) for name, each in ratios.items()}
        print("\n" + ", ".join(f"{name} {mean:.2f}" for name, mean in means.items()))
        print(f"geometric mean {geometric_mean(means.values()):.2f}, highest {max(map(max, ratios.values())):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run images", description=__doc__)
    names = sorted({case.name for case in checked()})
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"default: all of {', '.join(names)}")
    parser.add_argument("--only", choices=["agreement", "speed"])
    parser.add_argument("--all", action="store_true", help="time more than the six functions of the geometric mean")
    parser.add_argument("--device", default="cpu", help="cpu, gpu or opencl:N; OpenCV stays on the CPU")
    add_turn_options(parser)
    parser.set_defaults(threads=[1], seconds=0.05)
    options = parser.parse_args()
    if unknown := set(options.steps) - set(names):
        parser.error(f"there is no step {min(unknown)}")
    print(f"OpenCV {cv2.__version__}, Pillow {PIL.__version__}, {processor()}\n")
    driver = Driver(options.device, strict=True)
    with subprocess.Popen(driver.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        ours = Ours(process)
        if options.only != "speed" and not check(ours, options.steps):
            sys.exit(1)
        for threads in options.threads if options.only != "agreement" else []:
            race(ours, threads, options)


if __name__ == "__main__":
    main()
