"""Where things are kept."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = Path(os.environ.get("ANYLANE_BENCH_WORK") or ROOT / "bench" / "work").resolve()
SHARED = Path(os.environ.get("ANYLANE_TEST_SHARED") or ROOT.parent / "shared").resolve()
TOOLS = Path(os.environ.get("ANYLANE_TEST_TOOLS") or "/opt/anylane-tools").resolve()
