"""Mesa's compilers for Mali and Adreno, on devices that run nothing."""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from folders import ROOT, WORK
from programs import Program
from sysroots import SID, Sysroot

# Debian builds Panfrost's stand-in for the kernel's driver only for Arm. The qemu of the first root is static, and so
# runs inside the second.
NATIVE = Sysroot("mesa", SID, "amd64", ("mesa-opencl-icd", "mesa-drm-shim", "qemu-user"), part="phones")
EMULATED = Sysroot("mesa", SID, "arm64", ("mesa-opencl-icd", "mesa-drm-shim"), part="phones")


def version(sysroot: Sysroot) -> str:
    """Return that of Debian's package."""
    with gzip.open(sysroot.folder() / "usr/share/doc/mesa-opencl-icd/changelog.Debian.gz", "rt") as changes:
        return changes.readline().split()[1].strip("()")


def chroot(sysroot: Sysroot, folders: dict[str, Path]) -> list[str]:
    """Return the start of a command that runs in a sysroot, and sees some folders by those names at its top.

    Mesa finds its built-in functions by an absolute path. The mounts are the command's own, and end with it.
    """
    root = sysroot.folder()
    mounts = []
    for name, folder in ({name: Path("/", name) for name in ("dev", "proc", "sys")} | folders).items():
        (root / name).mkdir(exist_ok=True)
        mounts += [str(folder), str(root / name)]

    script = 'while [ "$1" != -- ]; do mount --rbind "$1" "$2"; shift 2; done; shift; exec unshare --root="$0" "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, str(root), *mounts, "--"]


@dataclass(frozen=True)
class Driver:
    """One of Mesa's, with the variables that choose its GPU and make it print what it compiles."""

    name: str
    sysroot: Sysroot
    triplet: str
    gpu_variable: str
    debug_variable: str
    debug_flags: str

    def install_builder(self, folder: Path) -> list[str]:
        """Put clbuild in a folder, and return its command for a chroot that sees the folder as /job."""
        libraries = self.sysroot.folder() / "usr/lib" / self.triplet
        command = [f"{self.triplet}-gcc", "-o", str(folder / "clbuild"), str(ROOT / "bench" / "clbuild.c")]
        # The shim replaces functions of the C library, and so has to come before it.
        command += ["-Wl,--no-as-needed,--allow-shlib-undefined,--unresolved-symbols=ignore-in-shared-libs"]
        command += [f"-L{libraries}", f"-l:lib{self.name}_noop_drm_shim.so", "-l:libOpenCL.so.1"]
        subprocess.run(command, check=True)
        if self.sysroot is NATIVE:
            return ["/job/clbuild"]

        shutil.copy(NATIVE.folder() / "usr/bin/qemu-aarch64", folder)
        return ["/job/qemu-aarch64", "-cpu", "cortex-a76", "/job/clbuild"]


PANFROST = Driver(
    "panfrost", EMULATED, "aarch64-linux-gnu", "PAN_GPU_ID", "BIFROST_MESA_DEBUG", "shaders,shaderdb,novalidate"
)
FREEDRENO = Driver("freedreno", NATIVE, "x86_64-linux-gnu", "FD_GPU_ID", "IR3_SHADER_DEBUG", "cs")


@dataclass(frozen=True)
class Gpu:
    name: str
    device_name: str  # as its vendor's driver gives it
    driver: Driver
    number: str  # by which Mesa knows it


GPUS = {
    gpu.name: gpu
    for gpu in (
        Gpu("mali-g52", "Mali-G52", PANFROST, "7212"),
        Gpu("mali-g57", "Mali-G57", PANFROST, "9093"),
        Gpu("mali-g610", "Mali-G610", PANFROST, "a867"),
        *(Gpu(f"adreno-{n}", f"QUALCOMM Adreno(TM) {n}", FREEDRENO, n) for n in ("660", "740", "830")),
    )
}


@dataclass(frozen=True)
class Build:
    succeeded: bool
    output: str  # of the compiler


class Compiler:
    """The compiler for a GPU. What it printed for each program that built is kept in the work folder."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.mesa_cache = f"cache-{gpu.name}"  # at the top of the sysroot
        self.failures: dict[Program, str] = {}  # not kept, since the cause may be a lack of memory

    @cached_property
    def version(self) -> str:
        return version(self.gpu.driver.sysroot)

    def path(self, program: Program) -> Path:
        return WORK / "phones" / "builds" / self.version / self.gpu.name / f"{program.digest}.gz"

    def missing(self, programs: Collection[Program]) -> list[Program]:
        return [p for p in dict.fromkeys(programs) if p not in self.failures and not self.path(p).exists()]

    def result(self, program: Program) -> Build:
        """Return the outcome for a program that compile has had."""
        if program in self.failures:
            return Build(False, self.failures[program])
        return Build(True, gzip.decompress(self.path(program).read_bytes()).decode())

    def compile(self, programs: Collection[Program]) -> None:
        """Compile those that are new, in one process unless it crashes."""
        if self.missing(programs) and not (self.gpu.driver.sysroot.folder() / self.mesa_cache).exists():
            list(self.run([]))  # fills that cache, as clbuild.c describes

        while batch := self.missing(programs):
            print(f"{self.gpu.name}: compiling {len(batch)}", file=sys.stderr)
            for build, program in zip(self.run(batch), batch, strict=False):
                self.keep(program, build)

    def keep(self, program: Program, build: Build) -> None:
        if not build.succeeded:
            self.failures[program] = build.output
            return

        path = self.path(program)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(gzip.compress(build.output.encode(), compresslevel=1))
        Path(file.name).rename(path)

    def run(self, batch: list[Program]) -> Iterator[Build]:
        """Yield a build for each program, up to the first on which the compiler crashes."""
        driver = self.gpu.driver
        settings = {"RUSTICL_ENABLE": driver.name, "MESA_SHADER_CACHE_DIR": self.mesa_cache}
        settings |= {driver.gpu_variable: self.gpu.number, driver.debug_variable: driver.debug_flags}
        with tempfile.TemporaryDirectory() as job:
            command = chroot(driver.sysroot, {"job": Path(job)}) + driver.install_builder(Path(job))
            for number, program in enumerate(batch):
                Path(job, f"{number}.cl").write_text(program.text)
                command.append(f"/job/{number}.cl")

            with subprocess.Popen(
                command,
                env={"PATH": os.environ["PATH"]} | settings,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            ) as process:
                yield from builds(process)


def builds(process: subprocess.Popen[str]) -> Iterator[Build]:
    """Cut the output of clbuild at its marks."""
    assert process.stdout
    lines: list[str] = []
    ready = False
    for line in process.stdout:
        if not line.startswith("@@ "):
            lines.append(line)
            continue
        if ready:
            yield Build(line == "@@ built\n", "".join(lines))
        lines, ready = [], True

    status = process.wait()
    if not ready:
        sys.exit(f"Mesa did not start:\n{''.join(lines)}")
    if status != 0:
        yield Build(False, f"{''.join(lines)}\nerror: the compiler ended with status {status}")
