package main

// neonPixels is the pixelMachine of NEON, whose vector is one quad.
type neonPixels struct{ neon }

var (
	neonPixelOps = [...][2]string{
		minBytes: {"umin", "16b"}, maxBytes: {"umax", "16b"}, addBytes: {"add", "16b"}, subBytes: {"sub", "16b"},
		addBytesSaturating: {"uqadd", "16b"}, subBytesSaturating: {"uqsub", "16b"}, orBits: {"orr", "16b"},
		addWords: {"add", "8h"}, subWords: {"sub", "8h"}, maxWords: {"smax", "8h"},
		mulQ15Words: {"sqrdmulh", "8h"}, addInts: {"add", "4s"}, mulInts: {"mul", "4s"},
	}
	neonPixelUnaries = [...][2]string{
		absWords: {"abs", "8h"}, floatsToInts: {"fcvtzs", "4s"},
		shlWords: {"shl", "8h"}, shrWords: {"ushr", "8h"}, sarWords: {"sshr", "8h"},
		shlInts: {"shl", "4s"}, shrInts: {"ushr", "4s"}, sarInts: {"sshr", "4s"},
	}
)

func (n neonPixels) addShifted(d, s reg, bits int) { n.emit("ADD R%d<<%d, R%d", s, bits, d) }

func (n neonPixels) loadShuffle(d vec, bytes func(i int) int) {
	n.encode("ldr q%d, [x14, #%d]", d, n.quadsOf(1, bytes))
}

func (n neonPixels) binaryOp(op pixelOp, d, a, b vec) {
	if op == shuffleBytes {
		n.encode("tbl v%d.16b, {v%d.16b}, v%d.16b", d, a, b)
		return
	}
	n.instruction(neonPixelOps[op][0], neonPixelOps[op][1], d, a, b)
}

func (n neonPixels) unaryOp(op pixelUnary, d, a vec, bits int) {
	name := neonPixelUnaries[op]
	if op >= shlWords {
		n.encode("%s v%d.%s, v%d.%[3]s, #%[5]d", name[0], d, name[1], a, bits)
	} else {
		n.instruction(name[0], name[1], d, a)
	}
}

func (n neonPixels) mulAddWords(d, a, b vec) { n.instruction("mla", "8h", d, a, b) }

func (n neonPixels) loadPairWeights(d []vec, a address) {
	n.point(a)
	n.encode("ld2r {v%d.16b, v%d.16b}, [x15]", d[0], d[1])
}

// pairsAreSigned is true because NEON multiplies only bytes of one signedness.
func (n neonPixels) pairsAreSigned() bool { return true }

func (n neonPixels) mulAddPairs(d []vec, a, b vec, weights []vec, _ vec) {
	for i, v := range []vec{a, b} {
		n.encode("smlal v%d.8h, v%d.8b, v%d.8b", d[0], v, weights[i])
		n.encode("smlal2 v%d.8h, v%d.16b, v%d.16b", d[1], v, weights[i])
	}
}

func (n neonPixels) narrowQuads(d, b vec) { n.narrow(d, b, 0, 2) }
func (n neonPixels) addPairwise(d, _ vec) { n.encode("uaddlp v%d.8h, v%[1]d.16b", d) }

func (n neonPixels) mulHighWords(d, by, spare vec) {
	n.encode("umull v%d.4s, v%d.4h, v%d.4h", spare, d, by)
	n.encode("umull2 v%d.4s, v%[1]d.8h, v%d.8h", d, by)
	n.instruction("uzp2", "8h", d, spare, d)
}

func (n neonPixels) loadWidened(d []vec, a address, width int) {
	double := func(low, high vec, to, half, whole string) {
		n.encode("uxtl2 v%d.%s, v%d.%s", high, to, low, whole)
		n.encode("uxtl v%d.%s, v%[1]d.%[3]s", low, to, half)
	}
	for ; len(d) > 0; d, a.offset = d[width:], a.offset+16 {
		n.load(d[0], a)
		double(d[0], d[width/2], "8h", "8b", "16b")
		if width == 4 {
			double(d[0], d[1], "4s", "4h", "8h")
			double(d[2], d[3], "4s", "4h", "8h")
		}
	}
}

func (n neonPixels) loadWidenedOne(d vec, a address) {
	n.encode("ldr d%d, %s", d, n.a(a, 8))
	n.encode("uxtl v%d.8h, v%[1]d.8b", d)
}

func (n neonPixels) narrow(d, b, _ vec, width int) {
	mnemonic, half, whole, from := "sqxtun", "8b", "16b", "8h"
	if width == 4 {
		mnemonic, half, whole, from = "sqxtn", "4h", "8h", "4s"
	}
	n.encode("%s v%d.%s, v%[2]d.%[4]s", mnemonic, d, half, from)
	n.encode("%s2 v%d.%s, v%d.%s", mnemonic, d, whole, b, from)
}

func (n neonPixels) planes(mnemonic string, planes []vec, at reg) {
	n.encode("%s%d {v%d.16b-v%d.16b}, [x%d]", mnemonic, len(planes), planes[0], planes[len(planes)-1], at)
}

func (n neonPixels) loadDeinterleaved(planes []vec, from reg, _ []vec) { n.planes("ld", planes, from) }
func (n neonPixels) storeInterleaved(to reg, planes []vec, _ []vec)    { n.planes("st", planes, to) }

func (n neonPixels) gather(d vec, base reg, offsets, _ vec) {
	for lane := range 4 {
		n.encode("umov w15, v%d.s[%d]", offsets, lane)
		n.emit("ADD R%d, R15", base)
		n.encode("ld1 {v%d.s}[%d], [x15]", d, lane)
	}
}
