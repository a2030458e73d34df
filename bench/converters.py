"""Checks that anylane gives LiteRT's or ONNX Runtime's answers on small models from the newest converters."""

import argparse
import hashlib
import importlib
import shutil
import sys
from pathlib import Path

from agreement import Disagreement, compare
from converted import Converted, Recipes
from folders import ROOT, WORK
from ours import Driver, Refusal

# Each of these modules has a function recipes(). One is imported only if its models have not been made yet.
SOURCES = ["keras_models", "tensorflow_models", "classical_models"]


def convert(source: str, again: list[str]) -> list[Path]:
    """Return the folders of a module's models, after making those that are missing or named in again."""
    home = WORK / "converters" / source
    listing = home / f"{hashlib.sha256((ROOT / 'bench' / f'{source}.py').read_bytes()).hexdigest()[:16]}.txt"
    for name in again:
        shutil.rmtree(home / name, ignore_errors=True)
    if listing.exists():
        folders = [home / name for name in listing.read_text().split()]
        if all(map(Converted.is_saved, folders)):
            return folders

    recipes: Recipes = importlib.import_module(source).recipes()
    for name, make in recipes.items():
        if not Converted.is_saved(home / name):
            print(f"converting {name}", file=sys.stderr, flush=True)
            make().save(home / name)
    listing.write_text("\n".join(recipes))
    return [home / name for name in recipes]


def check(driver: Driver, folder: Path) -> list[float]:
    """Return the error of each run."""
    case, errors = Converted.read(folder), []
    for signature, runs in case.runs.items():
        with driver.load(Converted.path(folder), signature=signature) as ours:
            for index, run in enumerate(runs):
                try:
                    errors.append(compare(ours.run(run.inputs), run.outputs, tolerance=case.tolerance))
                except (Disagreement, Refusal) as failure:
                    raise type(failure)(f"{signature} run {index}: {failure}".strip()) from failure
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run converters", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="default: all")
    parser.add_argument("--source", choices=SOURCES, action="append", help="take only the models of this module")
    parser.add_argument("--again", action="store_true", help="convert the named models again")
    parser.add_argument("--device", default="cpu", help="anylane's device: cpu, gpu or opencl:N")
    options = parser.parse_args()
    again = options.models if options.again else []
    folders = {folder.name: folder for source in options.source or SOURCES for folder in convert(source, again)}
    if unknown := [name for name in options.models if name not in folders]:
        parser.error(f"no model is called {', '.join(unknown)}; there are {', '.join(folders)}")

    driver, names, failures = Driver(options.device), options.models or list(folders), 0
    for name in names:
        try:
            errors = check(driver, folders[name])
            print(f"{name:<32} ok: {len(errors)} runs, error {max(errors):.0e}", flush=True)
        except (Disagreement, Refusal) as failure:
            print(f"{name:<32} FAILED: {failure}", flush=True)
            failures += 1
    print(f"{len(names) - failures} of {len(names)} models agree")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
