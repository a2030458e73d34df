package asm

// An IndexMachine follows tables of small indices, and finds set bits. Its general registers have 64 bits.
type IndexMachine interface {
	// FetchUint16 sets d to the number at an address.
	FetchUint16(d Reg, a Address)
	StoreUint16(a Address, s Reg)
	// FetchWord sets d to the 64 bits at an address, which need not be aligned.
	FetchWord(d Reg, a Address)
	ShiftLeft(d Reg, bits int)
	// TrailingZeros counts those of d, which is not 0.
	TrailingZeros(d Reg)
}

func (x x86) FetchUint16(d Reg, a Address) { x.Emit("MOVWQZX %s, %s", x.a(a), x.s(d)) }
func (x x86) StoreUint16(a Address, s Reg) { x.Emit("MOVW %s, %s", x.s(s), x.a(a)) }
func (x x86) FetchWord(d Reg, a Address)   { x.Fetch(d, 0, a) }
func (x x86) ShiftLeft(d Reg, bits int)    { x.Emit("SHLQ $%d, %s", bits, x.s(d)) }

// TrailingZeros needs no BMI1: without it the instruction is a BSF, which differs only for 0.
func (x x86) TrailingZeros(d Reg) { x.Emit("TZCNTQ %s, %[1]s", x.s(d)) }

func (n neon) FetchUint16(d Reg, a Address) { n.Encode("ldrh w%d, %s", d, n.a(a, 2)) }
func (n neon) StoreUint16(a Address, s Reg) { n.Encode("strh w%d, %s", s, n.a(a, 2)) }
func (n neon) FetchWord(d Reg, a Address)   { n.Encode("ldr x%d, %s", d, n.a(a, 8)) }
func (n neon) ShiftLeft(d Reg, bits int)    { n.Emit("LSL $%d, R%d", bits, d) }

func (n neon) TrailingZeros(d Reg) {
	n.Emit("RBIT R%d, R%[1]d", d)
	n.Emit("CLZ R%d, R%[1]d", d)
}
