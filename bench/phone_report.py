"""The table of one GPU's programs, and the limits that they break."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import disassembly
import phone_limits
from disassembly import Figures
from mesa import Compiler
from programs import Program

HEADER = ("Program", "Instr.", "Regs", "Private", "Loop", "FMA", "No nops", "Control", "Macros, operands; epilogue")
LINE = "{:<28} {:>6} {:>4} {:>7} {:>5} {:>4} {:>7} {:>7}  {}"


@dataclass
class Uses:
    """The models that build a program, and the precisions in which any of them does."""

    models: set[str] = field(default_factory=set)
    settings: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        first, *others = sorted(self.models)
        models = f"{first} and {len(others)} more" if others else first
        return f"{models} ({'; '.join(sorted(self.settings))})".removesuffix(" ()")


class Report:
    def __init__(self, compiler: Compiler, uses: dict[Program, Uses]) -> None:
        self.compiler, self.uses = compiler, uses
        self.title = f"{compiler.gpu.name}, Mesa {compiler.version}"
        self.controls = {p: control for p in uses if (control := phone_limits.control_for(p, uses[p].models))}
        self.programs = sorted([*uses, *dict.fromkeys(self.controls.values())], key=lambda program: program.kernel)
        self.figures: dict[Program, Figures] = {}  # of those that build
        self.errors: dict[Program, str] = {}  # of the others

    def compile(self) -> Self:
        self.compiler.compile(self.programs)
        for program in self.programs:
            build = self.compiler.result(program)
            if build.succeeded:
                self.figures[program] = disassembly.figures(build.output)
            else:
                self.errors[program] = " ".join(line for line in build.output.splitlines() if "error" in line)
        return self

    def ratio(self, program: Program) -> float | None:
        """Return a program's length over its control's, if it has one."""
        control = self.controls.get(program)
        if control not in self.figures:
            return None
        return self.figures[program].instructions / self.figures[control].instructions

    def description(self, program: Program) -> str:
        """Return the block, and whichever other macros and operands tell a program from those of the same kernel."""
        siblings = [p.macros | p.operands for p in self.programs if p.kernel == program.kernel]
        words = []
        for name, value in (program.macros | program.operands).items():
            differs = any(sibling.get(name, value) != value for sibling in siblings)
            if name in ("M0", "N0") or (differs and value not in ("0", "float")):
                words.append(f"{name}={value}")
        return "; ".join(filter(None, [" ".join(words), program.epilogue]))

    def row(self, program: Program) -> str:
        if program in self.errors:
            return LINE.format(program.name, "failed", *[""] * 6, self.description(program)).rstrip()

        figures, ratio = self.figures[program], self.ratio(program)
        cells = [str(figures.instructions), str(figures.registers), str(figures.private)]
        if loop := figures.loop:
            cells += [str(loop.instructions), f"{loop.share:.0%}", f"{loop.share_without_nops:.0%}"]
        else:
            cells += [""] * 3
        return LINE.format(program.name, *cells, f"{ratio:.2f}" if ratio else "", self.description(program)).rstrip()

    def table(self) -> str:
        return "\n".join([self.title, LINE.format(*HEADER), *map(self.row, self.programs), ""])

    def failures(self, check: bool) -> list[str]:
        """Return a line for each program that does not build, and with check for each that breaks a limit."""
        lines = []
        for program in self.programs:
            uses = self.uses.get(program)
            faults = []
            if program in self.errors:
                faults = [f"does not build: {self.errors[program]}"]
            elif check and uses:
                figures, gpu = self.figures[program], self.compiler.gpu.name
                faults = phone_limits.breaches(program, uses.models, figures, self.ratio(program), gpu)
            if faults:
                lines.append(f"{self.compiler.gpu.name}: {program.name} of {uses or 'the check'}: {'; '.join(faults)}")
        return lines

    def save(self, folder: Path) -> None:
        """Write each program's source, and all that the compiler printed for it."""
        folder /= self.compiler.gpu.name
        folder.mkdir(parents=True, exist_ok=True)
        for program in self.programs:
            (folder / f"{program.name}.cl").write_text(program.text)
            (folder / f"{program.name}.txt").write_text(self.compiler.result(program).output)
