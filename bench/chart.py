"""Draws the ratios in reports of `speed --json` as SVG, on standard output."""

import argparse
import json
from pathlib import Path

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


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run chart", description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, metavar="REPORT")
    rows = [row for path in parser.parse_args().reports for row in json.loads(path.read_text())["rows"]]
    print(chart({(row["model"], row["threads"]): row["ratio"] for row in rows}))


if __name__ == "__main__":
    main()
