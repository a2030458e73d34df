package asm

// A ComplexMachine has what arithmetic on complex numbers needs besides a Machine or a TypedMachine. Its exchanges stay within
// each 16 bytes, which hold one or two complex numbers as they are in memory.
type ComplexMachine interface {
	// MulSub subtracts from d the product of a and b.
	MulSub(d, a, b Vec)
	// Unzip leaves the even lanes of u and then v in u, and their odd lanes in v. Zip undoes that.
	Unzip(u, v, spare Vec)
	Zip(u, v, spare Vec)
	// SwapHalves exchanges the first 8 bytes with the last 8.
	SwapHalves(v Vec)
}

// A ComplexProvider is a Machine that has a ComplexMachine for each size of floating-point lane that it has.
type ComplexProvider interface {
	Complex(laneSize int) ComplexMachine
}

type x86Complex struct {
	x      x86
	letter string // of a lane's size
}

func (x x86) Complex(laneSize int) ComplexMachine { return x86Complex{x, x86FloatLetters[laneSize]} }

func (c x86Complex) MulSub(d, a, b Vec) {
	c.x.Emit("VFNMADD231P%s %s, %s, %s", c.letter, c.x.v(b), c.x.v(a), c.x.v(d))
}

// exchange replaces two vectors by the results of a pair of permutations.
func (c x86Complex) exchange(first, second string, u, v, spare Vec) {
	c.x.Emit("%s %s, %s, %s", second, c.x.v(v), c.x.v(u), c.x.v(spare))
	c.x.Emit("%s %s, %s, %[3]s", first, c.x.v(v), c.x.v(u))
	c.x.arithmetic(Move, v, spare)
}

func (c x86Complex) Unzip(u, v, spare Vec) {
	if c.letter == "D" {
		c.Zip(u, v, spare)
		return
	}
	c.exchange("VSHUFPS $0x88,", "VSHUFPS $0xdd,", u, v, spare)
}

func (c x86Complex) Zip(u, v, spare Vec) {
	c.exchange("VUNPCKLP"+c.letter, "VUNPCKHP"+c.letter, u, v, spare)
}

func (c x86Complex) SwapHalves(v Vec) { c.x.Emit("VPERMILPS $0x4e, %s, %[1]s", c.x.v(v)) }

type neonComplex struct{ n neonTyped }

func (n neon) Complex(laneSize int) ComplexMachine { return neonComplex{neonTyped{n, laneSize}} }

func (c neonComplex) MulSub(d, a, b Vec)    { c.n.inLanes("fmls", d, a, b) }
func (c neonComplex) Unzip(u, v, spare Vec) { c.exchange("uzp", u, v, spare) }
func (c neonComplex) Zip(u, v, spare Vec)   { c.exchange("zip", u, v, spare) }

func (c neonComplex) exchange(stem string, u, v, spare Vec) {
	c.n.inLanes(stem+"2", spare, u, v)
	c.n.inLanes(stem+"1", u, u, v)
	c.n.Apply(Move, v, spare)
}

func (c neonComplex) SwapHalves(v Vec) { c.n.Encode("ext v%d.16b, v%[1]d.16b, v%[1]d.16b, #8", v) }

type neon32Complex struct{ n NEON32 }

func (n NEON32) Complex(int) ComplexMachine { return neon32Complex{n} }

func (c neon32Complex) MulSub(d, a, b Vec) { c.n.instruction("vmls.f32", d, a, b) }
func (c neon32Complex) Unzip(u, v, _ Vec)  { c.n.instruction("vuzp.32", u, v) }
func (c neon32Complex) Zip(u, v, _ Vec)    { c.n.instruction("vzip.32", u, v) }
func (c neon32Complex) SwapHalves(v Vec)   { c.n.Encode("vswp d%d, d%d", 2*v, 2*v+1) }
