package main

import "fmt"

// The general registers of neon32. R0 holds the argument, R10 is Go's goroutine, and R11 is the machine's scratch. Go's
// assembler also uses R11, for a constant that does not fit its instruction. That leaves eleven for a kernel, whose
// twelfth is in the frame.
var neon32Registers = [...]int{1: 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 14}

const framedReg = reg(len(neon32Registers))

// The frame. Having one also makes the assembler save R14, the link register.
const (
	neon32FrameSize = 8
	framedSlot      = "twelfth-4(SP)"
	tailSlot        = "tail-8(SP)"
)

// r returns the number of the register with a value, which is R11 after loading it from the frame.
func (n neon32) r(r reg) int {
	if r != framedReg {
		return neon32Registers[r]
	}
	n.emit("MOVW %s, R11", framedSlot)
	return 11
}

// place returns an operand of MOVW.
func (n neon32) place(s scalar) string {
	switch s := s.(type) {
	case reg:
		if s == framedReg {
			return framedSlot
		}
		return fmt.Sprint("R", neon32Registers[s])
	case field:
		return fmt.Sprintf("%s(R0)", s)
	}
	return fmt.Sprintf("$%d", s)
}

// define has write compute a value in the register of the given number, and leaves it in d.
func (n neon32) define(d reg, write func(number int)) {
	if d != framedReg {
		write(neon32Registers[d])
		return
	}
	write(11)
	n.emit("MOVW R11, %s", framedSlot)
}

// negations has the instructions that take the opposite of an operand. Go's assembler would put a negative one in R11.
var negations = map[string]string{"ADD": "SUB", "CMP": "CMN"}

// operate emits an instruction on the register of the given number and an operand. One that has to be loaded goes to
// R11, or if that is taken to R0, which is then loaded again. None of these moves changes the flags.
func (n neon32) operate(mnemonic string, s scalar, number int) {
	inPlace := false
	switch operand := s.(type) {
	case int:
		if operand < 0 && negations[mnemonic] != "" {
			mnemonic, operand = negations[mnemonic], -operand
		}
		s, inPlace = operand, number != 11 || operand>>8 == 0
	case reg:
		inPlace = operand != framedReg
	}

	switch {
	case inPlace:
		n.emit("%s %s, R%d", mnemonic, n.place(s), number)
	case number != 11:
		n.emit("MOVW %s, R11", n.place(s))
		n.emit("%s R11, R%d", mnemonic, number)
	default:
		n.emit("MOVW %s, R0", n.place(s))
		n.emit("%s R0, R11", mnemonic)
		n.enter()
	}
}

func (n neon32) enter() { n.emit("MOVW p+0(FP), R0") }

func (n neon32) leave() {
	n.emit("RET")
	n.finishKernel()
}

func (n neon32) set(d reg, s scalar) {
	n.define(d, func(number int) { n.emit("MOVW %s, R%d", n.place(s), number) })
}

func (n neon32) add(d reg, s scalar) {
	n.define(d, func(int) { n.operate("ADD", s, n.r(d)) })
}

func (n neon32) save(d field, s reg) { n.emit("MOVW R%d, %s(R0)", n.r(s), d) }

func (n neon32) fetch(d, base reg, at address) { n.fetchScaled(d, base, at, 0) }

func (n neon32) element(d, base reg, at address) { n.fetchScaled(d, base, at, 2) }

// fetchScaled sets d to base plus the int at an address, shifted left.
func (n neon32) fetchScaled(d, base reg, at address, shift int) {
	n.define(d, func(number int) {
		n.emit("MOVW %d(R%d), R%d", at.offset, n.r(at.base), number)
		switch {
		case base == 0:
		case shift == 0:
			n.operate("ADD", base, number)
		default:
			n.emit("ADD R%d<<%d, R%d, R%[1]d", number, shift, n.r(base))
		}
	})
}

func (n neon32) jump(to string) { n.emit("B %s", to) }

func (n neon32) jumpIf(a reg, c condition, b scalar, to string) {
	n.operate("CMP", b, n.r(a))
	n.emit("B%s %s", c, to)
}

func (n neon32) setTail(count field) {
	n.emit("MOVW %s(R0), R11", count)
	n.emit("MOVW R11, %s", tailSlot)
}

// prefetch has no choice of cache.
func (n neon32) prefetch(a address, _ cacheLevel) {
	if a.index != 0 {
		n.point(a)
		n.encode("pld [r11]")
		return
	}
	n.encode("pld [r%d, #%d]", n.r(a.base), a.offset)
}
