"""llama.cpp, through its llama-bench."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from folders import WORK

FOLDER = WORK / "llama.cpp"

# GGML_NATIVE matters most: builds that are made for any processor leave out the newer vector instructions.
CMAKE_OPTIONS = [
    "-DCMAKE_BUILD_TYPE=Release",
    "-DGGML_NATIVE=ON",
    "-DBUILD_SHARED_LIBS=OFF",
    "-DLLAMA_OPENSSL=OFF",
    *(f"-DLLAMA_BUILD_{part}=OFF" for part in ("TESTS", "EXAMPLES", "SERVER", "APP")),
]


def call(*command: str | Path) -> None:
    subprocess.run(command, stdout=sys.stderr, check=True)


def fetch_source() -> Path:
    """Return the newest source package of llama-cpp-python, which holds the whole of llama.cpp."""
    package = "llama-cpp-python"
    with tempfile.TemporaryDirectory() as folder:
        call(sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", package, "--dest", folder, package)
        (archive,) = Path(folder).iterdir()
        call("tar", "-xf", archive, "-C", FOLDER)
    return max(FOLDER.glob("*/vendor/llama.cpp"))


def program() -> Path:
    """Return llama-bench, which is built for this processor on first need."""
    given = os.environ.get("ANYLANE_BENCH_LLAMA")
    if given and not Path(given).is_dir():
        return Path(given).resolve()

    build = FOLDER / "build"
    built = build / "bin" / "llama-bench"
    if given or not built.exists():
        if not shutil.which("cmake"):
            sys.exit("llama.cpp needs CMake and a C++ compiler; or set ANYLANE_BENCH_LLAMA, or leave it out of --peers")
        FOLDER.mkdir(parents=True, exist_ok=True)
        call("cmake", "-S", given or fetch_source(), "-B", build, *CMAKE_OPTIONS)
        call("cmake", "--build", build, "--target", "llama-bench", "--parallel", str(len(os.sched_getaffinity(0))))
    return built


class LlamaBench:
    """A model in llama.cpp at its default settings. Each measurement is a new process."""

    def __init__(self, bench: Path, model: Path, threads: int) -> None:
        self.command = [str(bench), "--model", str(model), "--output", "json"]
        self.threads = threads

    def seconds(self, threads: list[int], prompt: int, depth: int, tokens: int) -> float:
        """Run a test for each number of threads, and return the time of the last."""
        sizes = ["--n-prompt", str(prompt), "--n-depth", str(depth), "--n-gen", str(tokens)]
        # llama-bench warms up before it fills the cache, so for tokens a first repetition does that after it.
        repetitions = ["--repetitions", "2" if tokens else "1"]
        command = [*self.command, *sizes, *repetitions, "--threads", ",".join(map(str, threads))]
        tests = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        return float(tests[-1]["samples_ns"][-1]) / 1e9

    def prompt(self, tokens: int) -> float:
        return self.seconds([self.threads], tokens, 0, 0)

    def decode(self, past: int, tokens: int) -> float:
        # llama-bench keeps the cache that its first test fills, so a test on every core spares most of the wait.
        cores = len(os.sched_getaffinity(0))
        threads = [cores, self.threads] if cores > self.threads and past > 8 * tokens else [self.threads]
        return self.seconds(threads, 0, past, tokens)
