"""Times goroutines that share one model against one thread, and the CPU time of an idle model. It needs Linux."""

import argparse
import os
import time
from pathlib import Path
from statistics import median

from cases import TIMED, add_models, chosen
from ours import Driver
from turns import count, duration, processor


def cpu_seconds(process: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process}/task").glob("*/schedstat")) / 1e9


LINE = "{:<20} {:>16} {:>13} {:>6} {:>15}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run crowd", description=__doc__)
    add_models(parser)
    parser.add_argument("--goroutines", type=count, default=8, help="default: 8")
    parser.add_argument("--rounds", type=count, default=3, help="turns for each (default: 3)")
    parser.add_argument("--seconds", type=duration, default=0.5, help="the length of a turn (default: 0.5)")
    options = parser.parse_args()
    driver = Driver("cpu")
    print(LINE.format("model", "1 thread: runs/s", "crowd: runs/s", "ratio", "idle: CPU ms/s"))
    for name in chosen(parser, options):
        case = TIMED[name]()
        with driver.load(case.model, threads=1) as single, driver.load(case.model) as shared:
            crowds = [(single, 1), (shared, options.goroutines)]
            for engine, size in crowds:
                engine.run(case.inputs)
                engine.throughput(size, options.seconds / 2)  # each run in progress gets its memory
            rounds = [[e.throughput(size, options.seconds) for e, size in crowds] for _ in range(options.rounds)]
            shared.time(options.seconds / 2)  # a caller who is alone has helpers, which must then fall asleep
            before = cpu_seconds(shared.driver.pid)
            time.sleep(options.seconds)
            idle = (cpu_seconds(shared.driver.pid) - before) / options.seconds
        alone, crowd = (median(rates) for rates in zip(*rounds, strict=True))
        print(
            LINE.format(name, f"{alone:.1f}", f"{crowd:.1f}", f"{crowd / alone:.2f}", f"{1e3 * idle:.2f}"), flush=True
        )
    print(f"processor: {processor()}; cores: {os.cpu_count()}")


if __name__ == "__main__":
    main()
