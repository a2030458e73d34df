package asm

import "fmt"

// A Word is the address base + 8·index + offset. An index of 0 is none.
type Word Address

// An IndexMachine follows tables of indices, and finds set bits. Its general registers have 64 bits.
type IndexMachine interface {
	FetchUint16(d Reg, a Address)
	StoreUint16(a Address, s Reg)
	// FetchUnaligned sets d to the 64 bits at an address.
	FetchUnaligned(d Reg, a Address)
	ShiftLeft(d Reg, bits int)
	// TrailingZeros counts those of d, which is not 0.
	TrailingZeros(d Reg)

	FetchWord(d Reg, w Word)
	StoreWord(w Word, s Reg)
	FetchUint32(d Reg, w Word)
	// OrUint32 sets the bits of d that the 32 bits at w have.
	OrUint32(d Reg, w Word)
	// FetchSuccessor is FetchUint32, plus 1 if the key is above the cut. Both are unsigned words.
	FetchSuccessor(d Reg, w Word, key Reg, cut Word)
}

func (x x86) w(w Word) string {
	if w.Index == 0 {
		return x.a(Address(w))
	}
	return fmt.Sprintf("%d(%s)(%s*8)", w.Offset, x.s(w.Base), x.s(w.Index))
}

func (x x86) FetchUint16(d Reg, a Address)    { x.Emit("MOVWQZX %s, %s", x.a(a), x.s(d)) }
func (x x86) StoreUint16(a Address, s Reg)    { x.Emit("MOVW %s, %s", x.s(s), x.a(a)) }
func (x x86) FetchUnaligned(d Reg, a Address) { x.Fetch(d, 0, a) }
func (x x86) ShiftLeft(d Reg, bits int)       { x.Emit("SHLQ $%d, %s", bits, x.s(d)) }
func (x x86) FetchWord(d Reg, w Word)         { x.Emit("MOVQ %s, %s", x.w(w), x.s(d)) }
func (x x86) StoreWord(w Word, s Reg)         { x.Emit("MOVQ %s, %s", x.s(s), x.w(w)) }
func (x x86) FetchUint32(d Reg, w Word)       { x.Emit("MOVL %s, %s", x.w(w), x.s(d)) }
func (x x86) OrUint32(d Reg, w Word)          { x.Emit("ORL %s, %s", x.w(w), x.s(d)) }

// TrailingZeros needs no BMI1: without it the instruction is a BSF, which differs only for 0.
func (x x86) TrailingZeros(d Reg) { x.Emit("TZCNTQ %s, %[1]s", x.s(d)) }

func (x x86) FetchSuccessor(d Reg, w Word, key Reg, cut Word) {
	x.Emit("CMPQ %s, %s", x.w(cut), x.s(key))
	x.FetchUint32(d, w)
	x.Emit("ADCL $0, %s", x.s(d))
}

// w returns the address of a word, or of a part of one. It may use R15.
func (n neon) w(w Word) string {
	switch {
	case w.Index == 0:
		return fmt.Sprintf("[x%d, #%d]", w.Base, w.Offset)
	case w.Offset == 0:
		return fmt.Sprintf("[x%d, x%d, lsl #3]", w.Base, w.Index)
	}
	n.Emit("ADD R%d<<3, R%d, R15", w.Index, w.Base)
	return fmt.Sprintf("[x15, #%d]", w.Offset)
}

func (n neon) FetchUint16(d Reg, a Address)    { n.Encode("ldrh w%d, %s", d, n.a(a, 2)) }
func (n neon) StoreUint16(a Address, s Reg)    { n.Encode("strh w%d, %s", s, n.a(a, 2)) }
func (n neon) FetchUnaligned(d Reg, a Address) { n.Encode("ldr x%d, %s", d, n.a(a, 8)) }
func (n neon) ShiftLeft(d Reg, bits int)       { n.Emit("LSL $%d, R%d", bits, d) }
func (n neon) FetchWord(d Reg, w Word)         { n.Encode("ldr x%d, %s", d, n.w(w)) }
func (n neon) StoreWord(w Word, s Reg)         { n.Encode("str x%d, %s", s, n.w(w)) }
func (n neon) FetchUint32(d Reg, w Word)       { n.Encode("ldr w%d, %s", d, n.w(w)) }

func (n neon) TrailingZeros(d Reg) {
	n.Emit("RBIT R%d, R%[1]d", d)
	n.Emit("CLZ R%d, R%[1]d", d)
}

func (n neon) OrUint32(d Reg, w Word) {
	n.Encode("ldr w15, %s", n.w(w))
	n.Emit("ORR R15, R%d", d)
}

func (n neon) FetchSuccessor(d Reg, w Word, key Reg, cut Word) {
	n.Encode("ldr x15, %s", n.w(cut))
	n.Emit("CMP R15, R%d", key)
	n.FetchUint32(d, w)
	n.Emit("CINC HI, R%d, R%[1]d", d)
}
