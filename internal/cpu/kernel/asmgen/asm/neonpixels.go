package asm

// neonPixels is the PixelMachine of NEON, whose vector is one quad.
type neonPixels struct{ neon }

var (
	neonPixelOps = [...][2]string{
		MinBytes: {"umin", "16b"}, MaxBytes: {"umax", "16b"}, AddBytes: {"add", "16b"}, SubBytes: {"sub", "16b"},
		AddBytesSaturating: {"uqadd", "16b"}, SubBytesSaturating: {"uqsub", "16b"}, OrBits: {"orr", "16b"},
		AddWords: {"add", "8h"}, SubWords: {"sub", "8h"}, MaxWords: {"smax", "8h"},
		MulQ15Words: {"sqrdmulh", "8h"}, AddInts: {"add", "4s"}, MulInts: {"mul", "4s"},
	}
	neonPixelUnaries = [...][2]string{
		AbsWords: {"abs", "8h"}, FloatsToInts: {"fcvtzs", "4s"},
		ShlWords: {"shl", "8h"}, ShrWords: {"ushr", "8h"}, SarWords: {"sshr", "8h"},
		ShlInts: {"shl", "4s"}, ShrInts: {"ushr", "4s"}, SarInts: {"sshr", "4s"},
	}
)

func (n neonPixels) AddShifted(d, s Reg, bits int) { n.Emit("ADD R%d<<%d, R%d", s, bits, d) }

func (n neonPixels) LoadShuffle(d Vec, bytes func(i int) int) {
	n.Encode("ldr q%d, [x14, #%d]", d, n.quadsOf(1, bytes))
}

func (n neonPixels) BinaryOp(op PixelOp, d, a, b Vec) {
	if op == ShuffleBytes {
		n.Encode("tbl v%d.16b, {v%d.16b}, v%d.16b", d, a, b)
		return
	}
	n.instruction(neonPixelOps[op][0], neonPixelOps[op][1], d, a, b)
}

func (n neonPixels) UnaryOp(op PixelUnary, d, a Vec, bits int) {
	name := neonPixelUnaries[op]
	if op >= ShlWords {
		n.Encode("%s v%d.%s, v%d.%[3]s, #%[5]d", name[0], d, name[1], a, bits)
	} else {
		n.instruction(name[0], name[1], d, a)
	}
}

func (n neonPixels) MulAddWords(d, a, b Vec) { n.instruction("mla", "8h", d, a, b) }

func (n neonPixels) LoadPairWeights(d []Vec, a Address) {
	n.point(a)
	n.Encode("ld2r {v%d.16b, v%d.16b}, [x15]", d[0], d[1])
}

// PairsAreSigned is true because NEON multiplies only bytes of one signedness.
func (n neonPixels) PairsAreSigned() bool { return true }

func (n neonPixels) MulAddPairs(d []Vec, a, b Vec, weights []Vec, _ Vec) {
	for i, v := range []Vec{a, b} {
		n.Encode("smlal v%d.8h, v%d.8b, v%d.8b", d[0], v, weights[i])
		n.Encode("smlal2 v%d.8h, v%d.16b, v%d.16b", d[1], v, weights[i])
	}
}

func (n neonPixels) NarrowQuads(d, b Vec) { n.Narrow(d, b, 0, 2) }
func (n neonPixels) AddPairwise(d, _ Vec) { n.Encode("uaddlp v%d.8h, v%[1]d.16b", d) }

func (n neonPixels) MulHighWords(d, by, spare Vec) {
	n.Encode("umull v%d.4s, v%d.4h, v%d.4h", spare, d, by)
	n.Encode("umull2 v%d.4s, v%[1]d.8h, v%d.8h", d, by)
	n.instruction("uzp2", "8h", d, spare, d)
}

func (n neonPixels) LoadWidened(d []Vec, a Address, width int) {
	double := func(low, high Vec, to, half, whole string) {
		n.Encode("uxtl2 v%d.%s, v%d.%s", high, to, low, whole)
		n.Encode("uxtl v%d.%s, v%[1]d.%[3]s", low, to, half)
	}
	for ; len(d) > 0; d, a.Offset = d[width:], a.Offset+16 {
		n.Load(d[0], a)
		double(d[0], d[width/2], "8h", "8b", "16b")
		if width == 4 {
			double(d[0], d[1], "4s", "4h", "8h")
			double(d[2], d[3], "4s", "4h", "8h")
		}
	}
}

func (n neonPixels) LoadWidenedOne(d Vec, a Address) {
	n.Encode("ldr d%d, %s", d, n.a(a, 8))
	n.Encode("uxtl v%d.8h, v%[1]d.8b", d)
}

func (n neonPixels) Narrow(d, b, _ Vec, width int) {
	mnemonic, half, whole, from := "sqxtun", "8b", "16b", "8h"
	if width == 4 {
		mnemonic, half, whole, from = "sqxtn", "4h", "8h", "4s"
	}
	n.Encode("%s v%d.%s, v%[2]d.%[4]s", mnemonic, d, half, from)
	n.Encode("%s2 v%d.%s, v%d.%s", mnemonic, d, whole, b, from)
}

func (n neonPixels) planes(mnemonic string, planes []Vec, at Reg) {
	n.Encode("%s%d {v%d.16b-v%d.16b}, [x%d]", mnemonic, len(planes), planes[0], planes[len(planes)-1], at)
}

func (n neonPixels) LoadDeinterleaved(planes []Vec, from Reg, _ []Vec) { n.planes("ld", planes, from) }
func (n neonPixels) StoreInterleaved(to Reg, planes []Vec, _ []Vec)    { n.planes("st", planes, to) }

func (n neonPixels) Gather(d Vec, base Reg, offsets, _ Vec, _ Reg) {
	for lane := range 4 {
		n.Encode("umov w15, v%d.s[%d]", offsets, lane)
		n.Emit("ADD R%d, R15", base)
		n.Encode("ld1 {v%d.s}[%d], [x15]", d, lane)
	}
}
