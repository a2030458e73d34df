package asm

// A ByteTableMachine replaces bytes with their entries in a table of 256. 32-bit NEON is not one, since it lacks the registers.
type ByteTableMachine interface {
	// IsTableDifferenced reports whether each 16 entries in memory must be XORed with the 16 before them in their half.
	IsTableDifferenced() bool
	// ByteTableVectors returns how many consecutive registers the next two methods hold.
	ByteTableVectors() int
	HoldByteTable(held []Vec, table Reg)
	// LookUpBytes sets each result from a vector of bytes in memory. It needs as many spare registers.
	LookUpBytes(results, spare, held []Vec, from Address, table Reg)
}

func (x86) IsTableDifferenced() bool { return true }

// ByteTableVectors counts two constants, a piece of the table and its result.
func (x86) ByteTableVectors() int { return 4 }

func (x x86) HoldByteTable(held []Vec, _ Reg) {
	x.Constant(held[0], 0x10101010)
	x.Constant(held[1], 0x80808080)
}

// LookUpBytes shuffles 16 entries at a time, and a shuffle gives 0 for a negative index. Taking 16 off each index in turn, with
// saturation, lets it see the pieces up to its own, whose differences add up to its entry. The upper half of the table is
// the same with the signs of the indices flipped.
func (x x86) LookUpBytes(results, indices, held []Vec, from Address, table Reg) {
	sixteen, signs, piece, found := held[0], held[1], held[2], held[3]
	broadcast := "VBROADCASTI128"
	if x.width == "Z" {
		broadcast = "VBROADCASTI32X4"
	}

	for number := range 16 {
		x.Emit("%s %s, %s", broadcast, x.a(Address{Base: table, Offset: 16 * number}), x.v(piece))
		for i, index := range indices {
			bytes := from
			bytes.Offset += 4 * x.lanes() * i
			switch number {
			case 0:
				x.Load(index, bytes)
				x.Emit("VPSHUFB %s, %s, %s", x.v(index), x.v(piece), x.v(results[i]))
				continue
			case 8:
				x.ApplyFrom(Xor, index, signs, bytes, found)
			default:
				x.Emit("VPSUBSB %s, %s, %[2]s", x.v(sixteen), x.v(index))
			}
			x.Emit("VPSHUFB %s, %s, %s", x.v(index), x.v(piece), x.v(found))
			x.arithmetic(Xor, results[i], results[i], found)
		}
	}
}

func (neon) IsTableDifferenced() bool { return false }

// ByteTableVectors counts the table, and the size of a quarter of it.
func (neon) ByteTableVectors() int { return 17 }

func (n neon) HoldByteTable(held []Vec, table Reg) {
	for i, v := range held[:16] {
		n.Load(v, Address{Base: table, Offset: 16 * i})
	}
	n.Constant(held[16], 0x40404040)
}

// LookUpBytes takes a quarter of the table at a time. TBX leaves the lanes whose index is beyond that.
func (n neon) LookUpBytes(results, indices, held []Vec, from Address, _ Reg) {
	for quarter := range 4 {
		for i, index := range indices {
			mnemonic := "tbx"
			if quarter == 0 {
				mnemonic = "tbl"
				n.Load(index, Address{Base: from.Base, Offset: from.Offset + 16*i})
			} else {
				n.instruction("sub", "16b", index, index, held[16])
			}
			n.Encode("%s v%d.16b, %s, v%d.16b", mnemonic, results[i], vectorList(held[4*quarter:][:4]), index)
		}
	}
}
