"""Folders of Debian packages and wheels, from which qemu-user or a chroot takes its libraries. Nothing is installed."""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from folders import WORK

MIRROR = os.environ.get("ANYLANE_BENCH_MIRROR") or "http://deb.debian.org/debian"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


@dataclass(frozen=True)
class Suite:
    """A release of Debian."""

    name: str
    python: str = ""  # this and glibc_minor choose wheels
    glibc_minor: int = 0


BOOKWORM = Suite("bookworm", "3.11", 36)
TRIXIE = Suite("trixie", "3.13", 41)
SID = Suite("sid")


@dataclass(frozen=True)
class Sysroot:
    name: str
    suite: Suite
    architecture: str  # as Debian calls it
    packages: tuple[str, ...]
    wheels: tuple[str, ...] = ()
    part: str = "arm"  # of the work folder

    def folder(self) -> Path:
        """Return where it is, after fetching it if that is still to do."""
        folder = WORK / self.part / "sysroots" / f"{self.name}-{self.architecture}"
        if folder.exists():
            return folder

        print(f"fetching {folder}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            root = Path(scratch, "root")
            unpack(self.download(Path(scratch, "apt")), root)
            if self.wheels:
                self.add_wheels(root / "usr/lib/python3/dist-packages")
            root.rename(folder)
        return folder

    def download(self, state: Path) -> list[Path]:
        """Fetch the packages and all that they need, with an apt that keeps its state apart from the system's."""
        for folder in ("lists/partial", "archives/partial", "empty"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text(f"deb [signed-by={KEYRING}] {MIRROR} {self.suite.name} main\n")

        settings = {
            "APT::Architecture": self.architecture,
            "APT::Architectures": self.architecture,
            "APT::Sandbox::User": "root",  # apt's own user may not write here; without root this has no effect
            "Dir::Cache": state,
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "empty",
            "Dir::State::Lists": state / "lists",
            "Dir::State::Status": state / "status",
        }
        apt = ["apt-get", "-qq", *(f"--option={key}={value}" for key, value in settings.items())]
        subprocess.run([*apt, "update"], stdout=sys.stderr, check=True)
        install = ["install", "--download-only", "--no-install-recommends", *self.packages]
        subprocess.run([*apt, *install], stdout=sys.stderr, check=True)
        return sorted(state.glob("archives/*.deb"))

    def add_wheels(self, target: Path) -> None:
        machine = "armv7l" if self.architecture == "armhf" else "aarch64"
        oldest_glibc_minor = 17  # of any manylinux wheel for Arm
        platforms = [f"manylinux_2_{n}_{machine}" for n in range(oldest_glibc_minor, self.suite.glibc_minor + 1)]
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary=:all:"]
        pip += [f"--python-version={self.suite.python}", *(f"--platform={platform}" for platform in platforms)]
        subprocess.run([*pip, f"--target={target}", *self.wheels], stdout=sys.stderr, check=True)


def unpack(packages: list[Path], root: Path) -> None:
    """Extract packages, and make the links that Debian's installation scripts would."""
    root.mkdir()
    for package in packages:
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)

    if (root / "lib").exists():
        shutil.copytree(root / "lib", root / "usr/lib", symlinks=True, dirs_exist_ok=True)
        shutil.rmtree(root / "lib")
    (root / "lib").symlink_to("usr/lib")
    if (root / "usr/lib64").exists():
        (root / "lib64").symlink_to("usr/lib64")
    for name in ("blas", "lapack"):
        for library in list(root.glob(f"usr/lib/*/{name}/lib{name}.so.3")):
            (library.parent.parent / library.name).symlink_to(Path(name, library.name))
