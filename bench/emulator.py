"""Arm cores under qemu-user, with a count of the instructions that a guest runs between two marks."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from folders import ROOT, WORK
from sysroots import Sysroot


@dataclass(frozen=True)
class Core:
    name: str  # as qemu calls it
    architecture: str  # as Debian calls it
    part: int  # Arm's number for it
    features: str  # as Linux lists them

    @property
    def has_halves(self) -> bool:
        return "asimdhp" in self.features

    def cpuinfo(self) -> str:
        """Return /proc/cpuinfo, from which the peers learn what they run on. qemu 7 would show them the host's."""
        fields = {
            "Features": self.features,
            "CPU implementer": "0x41",
            "CPU architecture": "7" if self.architecture == "armhf" else "8",
            "CPU variant": "0x0",
            "CPU part": hex(self.part),
            "CPU revision": "0",
        }
        description = "".join(f"{key}\t: {value}\n" for key, value in fields.items())
        return "".join(f"processor\t: {n}\n{description}\n" for n in range(os.cpu_count() or 1))


ARMV8 = "fp asimd aes pmull sha1 sha2 crc32 cpuid"
CORES = {
    core.name: core
    for core in (
        Core("cortex-a15", "armhf", 0xC0F, "half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt vfpd32 lpae"),
        Core("cortex-a53", "arm64", 0xD03, ARMV8),
        Core("cortex-a76", "arm64", 0xD0B, f"{ARMV8} atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"),
    )
}

# Go's monitor thread wakes by the clock, and so far more often in an emulated run than in a real one. It and the
# runtime's other threads stay below this many instructions.
HOUSEKEEPING = 2_000_000


@cache
def plugin() -> Path:
    source, built = ROOT / "bench" / "counter.c", WORK / "arm" / "counter.so"
    if not built.exists() or built.stat().st_mtime < source.stat().st_mtime:
        built.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", built, source], check=True)
    return built


class Emulator:
    """A core with a sysroot, for one run of one guest."""

    def __init__(self, core: Core, sysroot: Sysroot) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.root = Path(self.scratch.name)  # qemu looks here first for each file that the guest opens
        self.marks = self.root / "marks"
        for name in ("lib", "usr"):
            (self.root / name).symlink_to(sysroot.folder() / name)
        (self.root / "proc").mkdir()
        (self.root / "proc" / "cpuinfo").write_text(core.cpuinfo())

        program = "qemu-arm" if core.architecture == "armhf" else "qemu-aarch64"
        self.command = [program, "-cpu", core.name, "-L", str(self.root), "-plugin", f"{plugin()},marks={self.marks}"]

    def instructions(self) -> int:
        """Return those between the last two marks: of the thread that made them, or of all if others worked too."""
        own_before, all_before, own_after, all_after = map(int, self.marks.read_text().split()[-4:])
        own, total = own_after - own_before, all_after - all_before
        return own if total - own < HOUSEKEEPING else total
