package main

// neonPixels is the pixelMachine of NEON, whose vector is one quad.
type neonPixels struct{ neon }

var (
	neonPixelOps = [...][2]string{
		minBytes: {"umin", "16b"}, maxBytes: {"umax", "16b"}, addBytes: {"add", "16b"}, subBytes: {"sub", "16b"},
		addBytesClamped: {"uqadd", "16b"}, subBytesClamped: {"uqsub", "16b"}, orBits: {"orr", "16b"},
		addWords: {"add", "8h"}, subWords: {"sub", "8h"}, maxWords: {"smax", "8h"},
		scaleWords: {"sqrdmulh", "8h"}, addInts: {"add", "4s"}, mulInts: {"mul", "4s"},
	}
	neonPixelUnaries = [...][2]string{
		absWords: {"abs", "8h"}, floatsToInts: {"fcvtzs", "4s"},
		leftWords: {"shl", "8h"}, rightWords: {"ushr", "8h"}, rightSignedWords: {"sshr", "8h"},
		leftInts: {"shl", "4s"}, rightInts: {"ushr", "4s"}, rightSignedInts: {"sshr", "4s"},
	}
)

func (n neonPixels) addShifted(d, s reg, bits int) { n.emit("ADD R%d<<%d, R%d", s, bits, d) }

func (n neonPixels) pattern(d vec, bytes func(i int) int) {
	n.encode("ldr q%d, [x14, #%d]", d, n.quadsOf(1, bytes))
}

func (n neonPixels) do(op pixelOp, d, a, b vec) {
	if op == pickBytes {
		n.encode("tbl v%d.16b, {v%d.16b}, v%d.16b", d, a, b)
		return
	}
	n.instruction(neonPixelOps[op][0], neonPixelOps[op][1], d, a, b)
}

func (n neonPixels) change(op pixelUnary, d, a vec, bits int) {
	if name := neonPixelUnaries[op]; op >= leftWords {
		n.encode("%s v%d.%s, v%d.%[3]s, #%[5]d", name[0], d, name[1], a, bits)
	} else {
		n.instruction(name[0], name[1], d, a)
	}
}

func (n neonPixels) mulAddWords(d, a, b vec) { n.instruction("mla", "8h", d, a, b) }

func (n neonPixels) mulAddPairs(d []vec, a, b, weights vec, spare []vec) {
	weight, wide := spare[0], spare[1]
	for i, v := range []vec{a, b} {
		n.encode("dup v%d.8b, v%d.b[%d]", weight, weights, i)
		n.encode("sxtl v%d.8h, v%[1]d.8b", weight)
		n.encode("uxtl v%d.8h, v%d.8b", wide, v)
		n.encode("uxtl2 v%d.8h, v%[1]d.16b", v)
		n.mulAddWords(d[0], wide, weight)
		n.mulAddWords(d[1], v, weight)
	}
}

func (n neonPixels) contractQuads(d, b vec) { n.contract(d, b, 0, 2) }
func (n neonPixels) addNeighbours(d, _ vec) { n.encode("uaddlp v%d.8h, v%[1]d.16b", d) }

func (n neonPixels) highWords(d, by, spare vec) {
	n.encode("umull v%d.4s, v%d.4h, v%d.4h", spare, d, by)
	n.encode("umull2 v%d.4s, v%[1]d.8h, v%d.8h", d, by)
	n.instruction("uzp2", "8h", d, spare, d)
}

func (n neonPixels) expand(d []vec, a address, width int) {
	double := func(low, high vec, to, half, whole string) {
		n.encode("uxtl2 v%d.%s, v%d.%s", high, to, low, whole)
		n.encode("uxtl v%d.%s, v%[1]d.%[3]s", low, to, half)
	}
	for ; len(d) > 0; d, a.offset = d[width:], a.offset+16 {
		n.load(d[0], a)
		if double(d[0], d[width/2], "8h", "8b", "16b"); width == 4 {
			double(d[0], d[1], "4s", "4h", "8h")
			double(d[2], d[3], "4s", "4h", "8h")
		}
	}
}

func (n neonPixels) expandOne(d vec, a address) {
	n.encode("ldr d%d, %s", d, n.a(a, 8))
	n.encode("uxtl v%d.8h, v%[1]d.8b", d)
}

func (n neonPixels) contract(d, b, _ vec, width int) {
	form := map[int][4]string{2: {"sqxtun", "8b", "16b", "8h"}, 4: {"sqxtn", "4h", "8h", "4s"}}[width]
	n.encode("%s v%d.%s, v%[2]d.%[4]s", form[0], d, form[1], form[3])
	n.encode("%s2 v%d.%s, v%d.%s", form[0], d, form[2], b, form[3])
}

func (n neonPixels) planes(mnemonic string, planes []vec, at reg) {
	n.encode("%s%d {v%d.16b-v%d.16b}, [x%d]", mnemonic, len(planes), planes[0], planes[len(planes)-1], at)
}

func (n neonPixels) loadPlanes(planes []vec, from reg, _ []vec) { n.planes("ld", planes, from) }
func (n neonPixels) storePlanes(to reg, planes []vec, _ []vec)  { n.planes("st", planes, to) }

func (n neonPixels) gather(d vec, base reg, offsets, _ vec) {
	for lane := range 4 {
		n.encode("umov w15, v%d.s[%d]", offsets, lane)
		n.emit("ADD R%d, R15", base)
		n.encode("ld1 {v%d.s}[%d], [x15]", d, lane)
	}
}
