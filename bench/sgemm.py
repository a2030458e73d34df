"""Times a float32 matrix product in anylane's package graph and in OpenBLAS. A ratio is our time over theirs."""

import argparse
import sys
import time
from statistics import median

import numpy as np
from agreement import compare
from cases import noise
from ours import Driver
from threadpoolctl import threadpool_info, threadpool_limits
from turns import add_turn_options, processor, turn, wait_until_idle


class OpenBlas:
    """The library in NumPy's wheels, whose matmul is one call of cblas_sgemm."""

    def __init__(self, side: int) -> None:
        self.a, self.b = noise(2, side, side)
        self.c = self.a @ self.b

    def time(self, seconds: float) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            np.matmul(self.a, self.b, out=self.c)
            times.append(time.perf_counter() - start)
        wait_until_idle()
        return times


LINE = "{:>5} {:>7} {:>10} {:>11} {:>6} {:>11} {:>15}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run sgemm", description=__doc__)
    parser.add_argument("sides", nargs="*", type=int, default=[256, 1024, 2048], help="default: 256 1024 2048")
    add_turn_options(parser)
    options = parser.parse_args()
    library = next((pool for pool in threadpool_info() if pool["internal_api"] == "openblas"), None)
    if library is None:
        sys.exit("this NumPy is not linked with OpenBLAS")
    driver = Driver("cpu")
    print(LINE.format("side", "threads", "anylane ms", "OpenBLAS ms", "ratio", "by round", "anylane GFLOP/s"))
    for side in options.sides:
        for threads in options.threads:
            with driver.load(side, threads) as ours, threadpool_limits(threads):
                theirs = OpenBlas(side)
                compare(ours.run({"a": theirs.a, "b": theirs.b}), {"c": theirs.c}, tolerance=1e-5)
                wait_until_idle()
                rounds = [(turn(ours, options.seconds), turn(theirs, options.seconds)) for _ in range(options.rounds)]
            our_ms, their_ms = (median(times) for times in zip(*rounds, strict=True))
            ratios = sorted(a / b for a, b in rounds)
            figures = (
                f"{our_ms:.4g}",
                f"{their_ms:.4g}",
                f"{our_ms / their_ms:.2f}",
                f"{ratios[0]:.2f}-{ratios[-1]:.2f}",
            )
            print(LINE.format(side, threads, *figures, f"{2e-6 * side**3 / our_ms:.0f}"), flush=True)
    print(f"processor: {processor()}; device: {ours.device}; OpenBLAS: {library['version']}, {library['architecture']}")


if __name__ == "__main__":
    main()
