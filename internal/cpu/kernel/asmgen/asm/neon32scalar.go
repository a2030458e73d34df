package asm

import "fmt"

// The general registers of NEON32. R0 holds the argument, R10 is Go's goroutine, and R11 is the machine's scratch. Go's
// assembler also uses R11, for a constant that does not fit its instruction. That leaves eleven for a kernel, whose
// twelfth is in the frame.
var neon32Registers = [...]int{1: 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 14}

const framedReg = Reg(len(neon32Registers))

// The frame. Having one also makes the assembler save R14, the link register.
const (
	NEON32FrameSize = 8
	framedSlot      = "twelfth-4(SP)"
	tailSlot        = "tail-8(SP)"
)

// r returns the number of the register with a value, which is R11 after loading it from the frame.
func (n NEON32) r(r Reg) int {
	if r != framedReg {
		return neon32Registers[r]
	}
	n.Emit("MOVW %s, R11", framedSlot)
	return 11
}

// place returns an operand of MOVW.
func (n NEON32) place(s Scalar) string {
	switch s := s.(type) {
	case Reg:
		if s == framedReg {
			return framedSlot
		}
		return fmt.Sprint("R", neon32Registers[s])
	case Field:
		return fmt.Sprintf("%s(R0)", s)
	}
	return fmt.Sprintf("$%d", s)
}

// define has write compute a value in the register of the given number, and leaves it in d.
func (n NEON32) define(d Reg, write func(number int)) {
	if d != framedReg {
		write(neon32Registers[d])
		return
	}
	write(11)
	n.Emit("MOVW R11, %s", framedSlot)
}

// negations has the instructions that take the opposite of an operand. Go's assembler would put a negative one in R11.
var negations = map[string]string{"ADD": "SUB", "CMP": "CMN"}

// operate emits an instruction on the register of the given number and an operand. One that has to be loaded goes to
// R11, or if that is taken to R0, which is then loaded again. None of these moves changes the flags.
func (n NEON32) operate(mnemonic string, s Scalar, number int) {
	inPlace := false
	switch operand := s.(type) {
	case int:
		if operand < 0 && negations[mnemonic] != "" {
			mnemonic, operand = negations[mnemonic], -operand
		}
		s, inPlace = operand, number != 11 || operand>>8 == 0
	case Reg:
		inPlace = operand != framedReg
	}

	switch {
	case inPlace:
		n.Emit("%s %s, R%d", mnemonic, n.place(s), number)
	case number != 11:
		n.Emit("MOVW %s, R11", n.place(s))
		n.Emit("%s R11, R%d", mnemonic, number)
	default:
		n.Emit("MOVW %s, R0", n.place(s))
		n.Emit("%s R0, R11", mnemonic)
		n.Enter()
	}
}

func (n NEON32) Enter() { n.Emit("MOVW p+0(FP), R0") }

func (n NEON32) Leave() {
	n.Emit("RET")
	n.finishKernel()
}

func (n NEON32) Set(d Reg, s Scalar) {
	n.define(d, func(number int) { n.Emit("MOVW %s, R%d", n.place(s), number) })
}

func (n NEON32) Add(d Reg, s Scalar) {
	n.define(d, func(int) { n.operate("ADD", s, n.r(d)) })
}

func (n NEON32) Save(d Field, s Reg) { n.Emit("MOVW R%d, %s(R0)", n.r(s), d) }

func (n NEON32) Fetch(d, base Reg, at Address) { n.fetchScaled(d, base, at, 0) }

func (n NEON32) Element(d, base Reg, at Address) { n.fetchScaled(d, base, at, 2) }

// fetchScaled sets d to base plus the int at an address, shifted left.
func (n NEON32) fetchScaled(d, base Reg, at Address, shift int) {
	n.define(d, func(number int) {
		n.Emit("MOVW %d(R%d), R%d", at.Offset, n.r(at.Base), number)
		switch {
		case base == 0:
		case shift == 0:
			n.operate("ADD", base, number)
		default:
			n.Emit("ADD R%d<<%d, R%d, R%[1]d", number, shift, n.r(base))
		}
	})
}

func (n NEON32) Jump(to string) { n.Emit("B %s", to) }

func (n NEON32) JumpIf(a Reg, c Condition, b Scalar, to string) {
	n.operate("CMP", b, n.r(a))
	n.Emit("B%s %s", c, to)
}

func (n NEON32) SetTail(count Field) {
	n.Emit("MOVW %s(R0), R11", count)
	n.Emit("MOVW R11, %s", tailSlot)
}

// Prefetch has no choice of cache.
func (n NEON32) Prefetch(a Address, _ CacheLevel) {
	if a.Index != 0 {
		n.point(a)
		n.Encode("pld [r11]")
		return
	}
	n.Encode("pld [r%d, #%d]", n.r(a.Base), a.Offset)
}
