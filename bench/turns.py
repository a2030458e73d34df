"""What the timed comparisons share: engines take turns, so that a change in the machine's speed meets them all."""

import argparse
import platform
import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Protocol


class Timed(Protocol):
    def time(self, seconds: float) -> list[float]:
        """Repeat the last run for so long, and return the time of each."""


def turn(engine: Timed, seconds: float) -> float:
    """Return the median milliseconds of a run, without the first, which finds the other engine's data in the caches."""
    times = engine.time(seconds)
    return 1e3 * median(times[1:] or times)


def wait_until_idle() -> None:
    """Wait for this process's threads to sleep. Spinning is part of a peer's speed, so it is left on."""
    tick = 0.02  # seconds; longer than the step of any system's CPU clock
    while True:
        before = time.process_time()
        time.sleep(tick)
        if time.process_time() - before < tick / 20:
            return


def count(text: str) -> int:
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


def counts(text: str) -> list[int]:
    return [count(each) for each in text.split(",")]


def duration(text: str) -> float:
    if not float(text) > 0:
        raise ValueError(text)
    return float(text)


def add_turn_options(parser: argparse.ArgumentParser, threads: Sequence[int] = (1, 2)) -> None:
    parser.add_argument("--threads", type=counts, default=list(threads), help=f"default: {','.join(map(str, threads))}")
    parser.add_argument("--rounds", type=count, default=5, help="turns for each engine (default: 5)")
    parser.add_argument("--seconds", type=duration, default=0.3, help="the length of a turn (default: 0.3)")


def megabytes(process: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())[0]) / 1024


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = re.findall(r"^(.+?)\s*: (.+)$", cpuinfo.read_text() if cpuinfo.exists() else "", re.MULTILINE)
    fields = dict(lines)
    if parts := Counter(value for key, value in lines if key == "CPU part"):  # Arm's cores have numbers, and may differ
        cores = ", ".join(f"{n} of part {part}" for part, n in parts.items())
        return f"{platform.machine()}, implementer {fields['CPU implementer']}, {cores}"
    if "model name" not in fields:
        return platform.processor() or platform.machine()
    # A virtual machine often hides the name, and then only the numbers tell the generation.
    numbers = "".join(f", {key} {fields[key]}" for key in ("cpu family", "model") if key in fields)
    return f"{fields['model name']}{numbers}"
