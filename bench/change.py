"""Times this checkout and another build of anylane in turn. A ratio is this checkout's time over the other's."""

import argparse
from statistics import geometric_mean, median

from agreement import compare
from cases import Case, add_models, chosen
from ours import PRECISIONS, Driver
from speed import CASES
from turns import add_turn_options, count, turn

LINE = "{:<26} {:>7} {:>10} {:>10} {:>6}"


def rounds(drivers: list[Driver], case: Case, threads: int, options: argparse.Namespace) -> list[tuple[float, float]]:
    """Load the model in both builds, and return their milliseconds in each round."""
    with drivers[0].load(case.model, threads) as new, drivers[1].load(case.model, threads) as old:
        compare(new.run(case.inputs), old.run(case.inputs), case.classifier, options.tolerance or case.tolerance)
        return [(turn(new, options.seconds), turn(old, options.seconds)) for _ in range(options.rounds)]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run change", description=__doc__)
    parser.add_argument("other", help="a build of bench/driver from another commit")
    add_models(parser, CASES)
    add_turn_options(parser)
    parser.add_argument("--loads", type=count, default=3, help="fresh processes, whose memory differs (default: 3)")
    parser.add_argument("--device", default="cpu", help="cpu, gpu or opencl:N")
    parser.add_argument("--precision", choices=PRECISIONS, default="f32")
    parser.add_argument("--tolerance", type=float, help="for the outputs, in place of each model's own")
    options = parser.parse_args()
    options.models = chosen(parser, options, CASES)
    return options


def main() -> None:
    options = arguments()
    drivers = [Driver(options.device, options.precision, program=program) for program in (None, options.other)]
    ratios = []
    print(LINE.format("model", "threads", "this ms", "other ms", "ratio"))
    for name in options.models:
        case = CASES[name]()
        for threads in options.threads:
            times = [pair for _ in range(options.loads) for pair in rounds(drivers, case, threads, options)]
            ratios.append(median(new / old for new, old in times))
            new_ms, old_ms = (f"{median(column):.4g}" for column in zip(*times, strict=True))
            print(LINE.format(name, threads, new_ms, old_ms, f"{ratios[-1]:.3f}"), flush=True)
    print(LINE.format("geometric mean", "", "", "", f"{geometric_mean(ratios):.3f}"))


if __name__ == "__main__":
    main()
