"""Reads a program's figures from what Mesa prints for it: statistics, and the code for Adreno, Bifrost or Valhall."""

import re
from dataclasses import dataclass, field

# Floating-point multiply-adds, and dot products of bytes.
MULTIPLY_ADD = re.compile(r"FMA\.(f32|v2f16)|IDP|mad\.f(16|32)|dp[24]acc")
STORE = re.compile(r"STORE|stg")
MIN_PRODUCT_MULTIPLY_ADDS = 8


@dataclass(frozen=True)
class Tally:
    """Counts for a line of code or for a loop. The instructions include the others."""

    instructions: int
    nops: int
    multiply_adds: int

    @property
    def share(self) -> float:
        return self.multiply_adds / self.instructions

    @property
    def share_without_nops(self) -> float:
        return self.multiply_adds / (self.instructions - self.nops)


@dataclass(frozen=True)
class Figures:
    instructions: int
    registers: int  # of 32 bits, for each work-item
    private: int  # loads and stores of private memory, which include spills and fills
    loop: Tally | None


@dataclass
class Code:
    lines: list[Tally] = field(default_factory=list)
    loops: dict[int, int] = field(default_factory=dict)  # from the first line of each to the line after its last
    stores: set[int] = field(default_factory=set)  # the lines that write memory

    def add(self, operation: str, issues: int = 1, delay: int = 0) -> None:
        nops = issues if operation == "nop" else 0
        multiply_adds = issues if MULTIPLY_ADD.match(operation) else 0
        if STORE.match(operation):
            self.stores.add(len(self.lines))
        self.lines.append(Tally(issues + delay, nops + delay, multiply_adds))

    def branch(self, target: int | None) -> None:
        """Note where the last line goes. None stands for a label that is still to come."""
        if target is not None and target < len(self.lines):
            self.loops[target] = len(self.lines)

    def tally(self, span: range) -> Tally:
        lines = [self.lines[i] for i in span]
        return Tally(
            sum(t.instructions for t in lines), sum(t.nops for t in lines), sum(t.multiply_adds for t in lines)
        )

    def hot_loop(self) -> Tally | None:
        """Return the loop with the most multiply-adds outside its inner loops, or else the longest innermost one.

        A product's loop stores nothing, and comes before that of its epilogue, whose polynomials may have more.
        """
        loops = [range(start, end) for start, end in self.loops.items()]

        def heat(loop: range) -> tuple[bool, int, bool, int]:
            inner = {i for other in loops if loop.start < other.start < loop.stop for i in other}
            multiply_adds = sum(self.lines[i].multiply_adds for i in loop if i not in inner)
            product = multiply_adds >= MIN_PRODUCT_MULTIPLY_ADDS and self.stores.isdisjoint(loop)
            return product, multiply_adds, not inner, len(loop)

        return self.tally(max(loops, key=heat)) if loops else None


def number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if not found:
        raise ValueError(f"Mesa's statistics have nothing like {pattern!r}")
    return int(found[1])


def adreno_code(text: str) -> Code:
    """(rptN) issues an instruction N + 1 times, and (nopN) idles N cycles after it."""
    code = Code()
    labels: dict[str, int] = {}
    # Mesa leaves out the preamble, which runs once for a whole launch, and the padding after the end.
    body = text.rpartition("shpe\n")[2].partition("; CL: outputs")[0]
    for line in re.sub(r"(\nnop)+\s*$", "", body).splitlines():
        if label := re.fullmatch(r"(\w+):", line):
            labels[label[1]] = len(code.lines)
        elif found := re.match(r"((?:\(\w+\) ?)*)([a-z][\w.]*)", line):
            flags = dict(re.findall(r"(rpt|nop)(\d)", found[1]))
            code.add(found[2], 1 + int(flags.get("rpt", 0)), int(flags.get("nop", 0)))
            if target := re.search(r"#(l\d+)", line):
                code.branch(labels.get(target[1]))
    return code


def bifrost_code(text: str) -> Code:
    """An instruction goes to one of two units, * or +. Mesa does not count the NOP that stands for an idle one."""
    code = Code()
    labels: dict[str, int] = {}
    for line in text[text.index("\nclause_0:") :].splitlines():
        if label := re.fullmatch(r"(clause_\d+):", line):
            labels[label[1]] = len(code.lines)
        elif found := re.match(r" +[*+](?!NOP)(\S+)", line):
            code.add(found[1])
            if target := re.search(r"clause_\d+", line):
                code.branch(labels.get(target[0]))
    return code


def valhall_code(text: str) -> Code:
    """The code follows the compiler's own listing. A branch counts its offset from the next instruction."""
    code = Code()
    for operation, operands in re.findall(r"^   ([A-Z]\S*)(.*)", text.rpartition("\n}")[2], re.MULTILINE):
        code.add(operation)
        if operation.startswith("BRANCH") and "offset:" in operands:
            code.branch(len(code.lines) + number(r"offset:(-?\d+)", operands))
    return code


def adreno_figures(output: str) -> Figures:
    text = output.replace("MESA: info: ", "").rpartition("Native code")[2].partition("\n")[2]
    private = len(re.findall(r"\b(?:ldp|stp)\.", text))
    registers = 4 * number(r"(\d+) full,", text)
    return Figures(number(r"(\d+) instr,", text), registers, private, adreno_code(text).hot_loop())


def mali_figures(output: str) -> Figures:
    text = output.rpartition("shader: MESA_SHADER_KERNEL")[2]
    code = bifrost_code(text) if "\nclause_0:" in text else valhall_code(text)
    # The statistics count spills and fills, but not a private array. The last listing marks both as thread-local.
    listing = text.rpartition("block0 {")[2].partition("\nclause_0:")[0]
    spills_and_fills = number(r"(\d+):\d+ spills:fills", text) + number(r"(\d+) spills:fills", text)
    private = max(spills_and_fills, len(re.findall(r"\b(?:LOAD|STORE)\S*\.tl\b", listing)))
    return Figures(number(r"(\d+) instrs,", text), number(r"(\d+) registers used", text), private, code.hot_loop())


def figures(output: str) -> Figures:
    """Rusticl compiles a kernel twice. These are for the second, which serves launches that have no offset."""
    return adreno_figures(output) if "Native code" in output else mali_figures(output)
