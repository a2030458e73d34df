"""Draws reports of `speed --json`, or with --scaling of `scaling --json`, as SVG on standard output."""

import argparse
import json
import math
from pathlib import Path
from statistics import geometric_mean
from typing import Any

LEFT, TOP, UNIT, LINE, BAR = 150, 56, 420, 26, 9  # pixels; UNIT is a ratio of 1
COLOURS = ["#1f6fb5", "#e08a1e", "#4a9b4f", "#8a5bb0"]


def text(x: float, y: float, words: str, anchor: str = "start", size: int = 13) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-size="{size}">{words}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>'


def chart(ratios: dict[tuple[str, int], float]) -> str:
    models = list(dict.fromkeys(model for model, _ in ratios))
    colours = dict(zip(sorted({threads for _, threads in ratios}), COLOURS, strict=False))
    pitch = LINE + (len(colours) - 2) * (BAR + 1)
    width, height = LEFT + UNIT * max(1.1, *ratios.values()) + 40, TOP + pitch * len(models) + 6
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height}" width="{width:.0f}">',
        '<rect width="100%" height="100%" fill="white"/><g font-family="sans-serif" fill="#222">',
        text(LEFT, 20, "anylane's time over ONNX Runtime's (shorter is faster)", size=15),
        f'<path d="M{LEFT + UNIT} {TOP - 8}V{height - 6}" stroke="#222" stroke-dasharray="4"/>',
        text(LEFT + UNIT, TOP - 14, "ONNX Runtime", "middle"),
    ]
    for i, (threads, colour) in enumerate(colours.items()):
        x = LEFT + 90 * i
        parts += [bar(x, TOP - 23, BAR, colour), text(x + 14, TOP - 14, f"{threads} thread{'s' * (threads > 1)}")]
        for j, model in enumerate(models):
            if ratio := ratios.get((model, threads)):
                y = TOP + pitch * j + (BAR + 1) * i
                parts.append(bar(LEFT, y, UNIT * ratio, colour))
                parts.append(text(LEFT + UNIT * ratio + 4, y + BAR - 1, f"{ratio:.2f}", size=10))
    parts += [text(LEFT - 8, TOP + pitch * j + pitch / 2, model, "end") for j, model in enumerate(models)]
    return "\n".join([*parts, "</g></svg>"])


def scaling_chart(rows: list[dict[str, Any]]) -> str:
    """Draw each engine's speed over that of ONNX Runtime on the fewest threads, as the geometric mean of all models."""
    left, right, top, bottom = 60, 460, 50, 330
    counts = sorted({row["threads"] for row in rows})

    def mean(engine: str, threads: int) -> float:
        return geometric_mean(row[f"{engine}_ms"] for row in rows if row["threads"] == threads)

    base = mean("onnxruntime", counts[0])
    speeds = {
        name: [base / mean(engine, threads) for threads in counts]
        for name, engine in (("anylane", "anylane"), ("ONNX Runtime", "onnxruntime"))
    }
    highest = max(map(max, speeds.values()))
    xs = [left + (right - left) * math.log(n / counts[0]) / math.log(counts[-1] / counts[0]) for n in counts]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {right + 120} {bottom + 50}" width="{right + 120}">',
        '<rect width="100%" height="100%" fill="white"/><g font-family="sans-serif" fill="#222">',
        text(left - 20, 20, "Speed, where ONNX Runtime on one thread is 1 (higher is faster)", size=15),
        f'<path d="M{left - 20} {bottom}H{right + 20}" stroke="#222"/>',
        *(text(x, bottom + 18, str(n), "middle") for x, n in zip(xs, counts, strict=True)),
        text((left + right) / 2, bottom + 40, "threads", "middle"),
    ]
    for (name, values), colour, offset in zip(speeds.items(), COLOURS, (-9, 16), strict=False):
        ys = [bottom - (bottom - top) * value / highest for value in values]
        points = " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(xs, ys, strict=True))
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="3"/>')
        parts += [text(x, y + offset, f"{v:.1f}", "middle", 11) for x, y, v in zip(xs, ys, values, strict=True)]
        parts.append(text(right + 18, ys[-1] + 4, name))
    return "\n".join([*parts, "</g></svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run chart", description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, metavar="REPORT")
    parser.add_argument(
        "--scaling", action="store_true", help="speed against threads, of which there must be two counts"
    )
    options = parser.parse_args()
    rows = [row for path in options.reports for row in json.loads(path.read_text())["rows"]]
    print(scaling_chart(rows) if options.scaling else chart({(r["model"], r["threads"]): r["ratio"] for r in rows}))


if __name__ == "__main__":
    main()
