package asm

// A MovementMachine moves elements of 1, 2, 4 or 8 bytes, whatever they mean.
type MovementMachine interface {
	// LoadRepeated sets every element of d to the one at an address.
	LoadRepeated(d Vec, a Address, size int)
	// Zip interleaves the elements of a and b within each quad. Its results are the three registers in some order.
	Zip(a, b, spare Vec, size int) (low, high, free Vec)
}

// x86Zips has the letters that end an unpacking instruction, by the size of an element.
var x86Zips = map[int]string{1: "BW", 2: "WD", 4: "DQ", 8: "QDQ"}

func (x x86) LoadRepeated(d Vec, a Address, size int) {
	x.Emit("VPBROADCAST%s %s, %s", x86IntegerLetters[size], x.a(a), x.v(d))
}

func (x x86) Zip(a, b, spare Vec, size int) (low, high, free Vec) {
	x.Emit("VPUNPCKL%s %s, %s, %s", x86Zips[size], x.v(b), x.v(a), x.v(spare))
	x.Emit("VPUNPCKH%s %s, %s, %[3]s", x86Zips[size], x.v(b), x.v(a))
	return spare, a, b
}

func (n neon) LoadRepeated(d Vec, a Address, size int) { n.Typed(size).LoadOne(d, a) }

func (n neon) Zip(a, b, spare Vec, size int) (low, high, free Vec) {
	n.instruction("zip1", arrangement(16, size), spare, a, b)
	n.instruction("zip2", arrangement(16, size), a, a, b)
	return spare, a, b
}

func (n NEON32) LoadRepeated(d Vec, a Address, size int) {
	if size == 8 {
		n.LoadPart(d, a, size)
		n.Encode("vmov %s, %s", dRegister(d, 1), dRegister(d, 0))
		return
	}
	n.point(a)
	n.Encode("vld1.%d {%s}, [r11]", 8*size, everyLane(d))
}

func (n NEON32) Zip(a, b, spare Vec, size int) (low, high, free Vec) {
	if size == 8 {
		n.Encode("vswp %s, %s", dRegister(a, 1), dRegister(b, 0))
	} else {
		n.Encode("vzip.%d q%d, q%d", 8*size, a, b)
	}
	return a, b, spare
}
