"""OpenCL programs, and what their source says of them."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from folders import ROOT

DEFAULT_OPTIONS = "-cl-std=CL1.2 -w"


@dataclass(frozen=True)
class Program:
    """The source of one kernel. Its first line is a comment that holds the build options."""

    text: str

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    @cached_property
    def kernel(self) -> str:
        found = re.search(r"^[^/\n]*kernel\b[^;{]*?\bvoid\s+(\w+)\s*\(", self.text, re.MULTILINE)
        return found[1] if found else "unknown"

    @property
    def name(self) -> str:
        return f"{self.kernel}-{self.digest[:6]}"

    @cached_property
    def macros(self) -> dict[str, str]:
        """Return those that the options define, and those with which the source starts."""
        options, _, source = self.text.partition("\n")
        macros = dict(re.findall(r"-D ?(\w+)=(\S+)", options))
        for line in source.splitlines():
            found = re.fullmatch(r"#define (\w+) ?(.*)", line)
            if not found:
                break
            macros[found[1]] = found[2]
        return macros

    @cached_property
    def operands(self) -> dict[str, str]:
        """Return the type in memory of each operand, by its role."""
        pairs = re.findall(r"^typedef (\w+) ([A-Z][A-Z\d_]*);\ntypedef \w+4 ", self.text, re.MULTILINE)
        return {role: "half" if f"#define {role}_WIDEN widen" in self.text else stored for stored, role in pairs}

    @cached_property
    def epilogue(self) -> str:
        """Return the element-wise chain in short: for each link its outermost function, or else its operators."""
        formula = re.search(r" formula\(.*\) \{\n((?:    .* = .*\n)*)", self.text)
        links = re.findall(r" = (.*);", formula[1]) if formula else []
        return ",".join(link.partition("(")[0].replace(" ", "") or "expression" for link in links)


def read_program(path: Path) -> Program:
    text = path.read_text()
    return Program(text if text.startswith("// -") else f"// {DEFAULT_OPTIONS}\n{text}")


def control(rows: int, columns: int) -> Program:
    """Return the plain product for a block."""
    return Program(f"// {DEFAULT_OPTIONS} -DM0={rows} -DN0={columns}\n" + (ROOT / "bench" / "control.cl").read_text())
