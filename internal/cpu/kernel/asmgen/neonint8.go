package main

import (
	"fmt"
	"slices"
	"strings"
)

// neonIntegers multiplies 16-bit numbers by a lane, or with an extension four signed bytes by four (dotprod), or 2×8
// unsigned bytes by 8×2 signed ones (i8mm).
type neonIntegers struct {
	neon
	extension  string
	loadsPairs bool // of weights, which leaves no register to load ahead into
}

// signedDots is neon with SDOT for its multiply-add by a lane.
type signedDots struct{ neon }

func (n signedDots) mulAddLane(d, v, factors vec, lane int) {
	n.encode("sdot v%d.4s, v%d.16b, v%d.4b[%d]", d, v, factors, lane)
}

// alongRows has nothing to add, since a load can have an index.
func (neonIntegers) alongRows(_ int, body func()) { body() }

func (n neonIntegers) dot(sums tile, spare []vec, steps int) {
	inputs, weights := spare[:len(sums)], spare[len(sums):][:2]
	switch n.extension {
	case "i8mm":
		n.dotPairs(sums, inputs, weights, steps)
	case "dotprod":
		n.dotSigned(sums, inputs, weights, steps)
	default:
		n.dotWidened(sums, inputs, weights, steps)
	}
}

func (n neonIntegers) loadInputs(inputs []vec, size int) {
	for i, input := range inputs {
		n.loadPart(input, address{base: gemmFirstRow + reg(i), index: gemmK}, size)
	}
	n.add(gemmK, size)
}

// flipSigns subtracts 128 from the first bytes of the inputs, since SDOT multiplies only signed ones.
func (n neonIntegers) flipSigns(inputs []vec, spare vec, size int) {
	n.encode("movi v%d.16b, #128", spare)
	for _, input := range inputs {
		n.applyToBytes(opXor, input, spare, max(size, 8))
	}
}

// eachWeight passes the vectors of a panel through two registers: by pairs, or each one use ahead.
func (n neonIntegers) eachWeight(weights []vec, count int, begin func(), use func(i int, w vec)) {
	if !n.loadsPairs {
		n.load(weights[0], address{base: gemmPanel})
	}
	begin()
	for i := range count {
		switch {
		case n.loadsPairs && i%2 == 0:
			n.loadPair(weights[0], weights[1], address{base: gemmPanel, offset: 16 * i})
		case !n.loadsPairs && i+1 < count:
			n.load(weights[(i+1)%2], address{base: gemmPanel, offset: 16 * (i + 1)})
		}
		use(i, weights[i%2])
	}
	n.add(gemmPanel, 16*count)
}

func (n neonIntegers) dotSigned(sums tile, inputs, weights []vec, steps int) {
	vectors := len(sums[0])
	n.loadInputs(inputs, 4*steps)
	n.eachWeight(weights, steps*vectors, func() { n.flipSigns(inputs, weights[1], 4*steps) }, func(i int, w vec) {
		for r, row := range sums {
			signedDots{n.neon}.mulAddLane(row[i%vectors], w, inputs[r], i/vectors)
		}
	})
}

// dotWidened widens up to eight steps of each row to 16 bits, and then the weights of eight columns at a time. It loads and
// widens those while it multiplies by the ones before.
func (n neonIntegers) dotWidened(sums tile, inputs, weights []vec, steps int) {
	groups := len(sums[0]) / 2
	widen := func(w vec) { n.encode("sxtl v%d.8h, v%[1]d.8b", w) }
	n.loadPart(weights[0], address{base: gemmPanel}, 8)
	n.add(gemmPanel, 8*steps*groups) // here it shares a cycle with a load
	n.loadInputs(inputs, steps)
	widen(weights[0])
	for _, input := range inputs {
		n.encode("uxtl v%d.8h, v%[1]d.8b", input)
	}

	for i := range steps * groups {
		w, next, isLast := weights[i%2], weights[(i+1)%2], i+1 == steps*groups
		if !isLast {
			n.loadPart(next, address{base: gemmPanel, offset: 8 * (i + 1 - steps*groups)}, 8)
		}
		for r, row := range sums {
			if r == len(sums)/2 && !isLast {
				widen(next)
			}
			n.encode("smlal v%d.4s, v%d.4h, v%d.h[%d]", row[i%groups*2], w, inputs[r], i/groups)
			n.encode("smlal2 v%d.4s, v%d.8h, v%d.h[%d]", row[i%groups*2+1], w, inputs[r], i/groups)
		}
	}
}

// dotPairs has the inputs of two rows in a register, and a register for each step.
func (n neonIntegers) dotPairs(sums tile, inputs, weights []vec, steps int) {
	for i := 0; i < len(sums); i += 2 {
		for r, w := range weights {
			n.loadPart(w, address{base: gemmFirstRow + reg(i+r), index: gemmK}, 8*steps)
		}
		for step := range steps {
			n.instruction(fmt.Sprint("zip", 1+step), "2d", inputs[i+step], weights[0], weights[1])
		}
	}
	n.add(gemmK, 8*steps)

	pairs := 2 * len(sums[0])
	n.eachWeight(weights, steps*pairs, nothing, func(i int, w vec) {
		for r := 0; r < len(sums); r += 2 {
			n.encode("usmmla v%d.4s, v%d.16b, v%d.16b", sums[r+i%2][i%pairs/2], inputs[r+i/pairs], w)
		}
	})
}

func (n neonIntegers) sumRows(sums, spare []vec, size int) {
	inputs, ones, products := spare[:len(sums)], spare[len(sums)], spare[len(sums)+1:]
	n.encode("ldr %s%d, [x%d], #%d", neonSizes[size], ones, gemmPanel, size)
	n.loadInputs(inputs, size)
	if mnemonic := map[string]string{"dotprod": "udot", "i8mm": "usdot"}[n.extension]; mnemonic != "" {
		for i, sum := range sums {
			n.encode("%s v%d.4s, v%d.16b, v%d.16b", mnemonic, sum, inputs[i], ones)
		}
		return
	}

	for i, input := range inputs {
		n.encode("umull v%d.8h, v%d.8b, v%d.8b", products[i], input, ones)
	}
	for i := 0; i < len(inputs) && size > 8; i++ {
		n.encode("umlal2 v%d.8h, v%d.16b, v%d.16b", products[i], inputs[i], ones)
	}
	for i, sum := range sums {
		n.encode("uadalp v%d.4s, v%d.8h", sum, products[i])
	}
}

func (n neonIntegers) addLanes(v vec) { n.encode("addv s%d, v%[1]d.4s", v) }

// dotChannels adds a group of taps to a tile. The registers hold where the taps are, and the weights are as
// matrix.Kernel.ArrangeDepthwise leaves them.
func (n neonIntegers) dotChannels(sums tile, spare []vec, taps []reg) {
	vectors := len(sums[0])
	magnitudes, signs, inputs, other := spare[:vectors], spare[4:][:vectors], spare[8:12], spare[12:16]
	load := func(row int, to []vec) {
		for t, tap := range taps {
			n.loadPart(to[t], address{base: gemmFirstRow + reg(row), index: tap}, 4*vectors)
		}
	}
	load(0, inputs)
	for _, weights := range [][]vec{magnitudes, signs} {
		n.encode("ld1 %s, [x%d], #%d", vectorList(weights), gemmPanel, 16*vectors)
	}

	for i, row := range sums {
		// Two rounds of interleaving bring the four taps of each channel into one lane.
		for j := range vectors {
			n.instruction(fmt.Sprint("zip", 1+j/2), "16b", other[j], inputs[j%2*2], inputs[j%2*2+1])
		}
		for j := range vectors {
			n.instruction(fmt.Sprint("zip", 1+j%2), "8h", inputs[j], other[j&2], other[j&2+1])
		}
		if i+1 < len(sums) {
			load(i+1, other)
		}

		for j := range row {
			n.apply(opXor, inputs[j], inputs[j], signs[j])
		}
		for j, sum := range row {
			n.encode("udot v%d.4s, v%d.16b, v%d.16b", sum, inputs[j], magnitudes[j])
		}
		inputs, other = other, inputs
	}
}

// mulAddChannels loads each row two ahead of its use, and widens it one ahead.
func (n neonIntegers) mulAddChannels(sums tile, spare []vec) {
	weights := spare[:len(sums[0])/2]
	inputs := func(row int) []vec { return spare[2+row%3*2:][:len(weights)] }
	load := func(row int) {
		if row < len(sums) {
			n.loadPart(inputs(row)[0], address{base: gemmFirstRow + reg(row), index: gemmK}, 8*len(weights))
		}
	}
	widen := func(row int) {
		if len(weights) > 1 {
			n.encode("uxtl2 v%d.8h, v%d.16b", inputs(row)[1], inputs(row)[0])
		}
		n.encode("uxtl v%d.8h, v%[1]d.8b", inputs(row)[0])
	}

	load(0)
	load(1)
	for j, w := range weights {
		n.load(w, address{base: gemmPanel, offset: 16 * j})
	}
	widen(0)
	for i, row := range sums {
		load(i + 2)
		if i+1 < len(sums) {
			widen(i + 1)
		}
		for j, w := range slices.Backward(weights) {
			n.encode("smlal v%d.4s, v%d.4h, v%d.4h", row[2*j], inputs(i)[j], w)
			n.encode("smlal2 v%d.4s, v%d.8h, v%d.8h", row[2*j+1], inputs(i)[j], w)
		}
	}
}

func (n neonIntegers) loadBytes(d vec, a address, tail field) {
	if tail != "" {
		n.lanes("ld1", 1, d, a)
	} else {
		n.loadPart(d, a, 4)
	}
	n.encode("uxtl v%d.8h, v%[1]d.8b", d)
	n.encode("uxtl v%d.4s, v%[1]d.4h", d)
}

func (n neonIntegers) storeBytes(a address, vs []vec, flip vec, tail field) {
	for i, v := range vs {
		if i%2 == 0 {
			n.encode("sqxtun v%d.4h, v%d.4s", vs[i&2], v)
		} else {
			n.encode("sqxtun2 v%d.8h, v%d.4s", vs[i&2], v)
		}
	}
	n.instruction("uzp1", "16b", vs[0], vs[0], vs[(len(vs)-1)&2])
	n.apply(opXor, vs[0], vs[0], flip)
	if tail != "" {
		n.lanes("st1", 1, vs[0], a)
		return
	}
	n.encode("str %s%d, %s", neonSizes[4*len(vs)], vs[0], n.a(a, 4*len(vs)))
}

func (n neonIntegers) loadShorts(d vec, a address) {
	n.loadPart(d, a, 8)
	n.encode("uxtl v%d.8h, v%[1]d.8b", d)
}

func (n neonIntegers) shiftRight(d, s vec, bits int) {
	n.encode("ushr v%d.4s, v%d.4s, #%d", d, s, bits)
}

// vectorList names consecutive registers.
func vectorList(vs []vec) string {
	names := make([]string, len(vs))
	for i, v := range vs {
		names[i] = fmt.Sprintf("v%d.16b", v)
	}
	return "{" + strings.Join(names, ", ") + "}"
}

func (n neonIntegers) jumpIfClear(r reg, bit any, to string) { n.emit("TBZ $%v, R%d, %s", bit, r, to) }

func (n neonIntegers) loadVectors(vs []vec, from reg) {
	n.encode("ld1 %s, [x%d]", vectorList(vs), from)
}

// firstOf names the first bytes of a vector, for LD1 and ST1.
func (neonIntegers) firstOf(v vec, size int) string {
	if size >= 8 {
		return fmt.Sprintf("{v%d.%db}", v, size)
	}
	return fmt.Sprintf("{v%d.%s}[0]", v, neonSizes[size])
}

func (n neonIntegers) loadRow(d vec, size int, from, pitch reg) {
	n.encode("ld1 %s, [x%d], x%d", n.firstOf(d, size), from, pitch)
}

func (n neonIntegers) storeRow(s vec, size int, to, pitch reg) {
	n.encode("st1 %s, [x%d], x%d", n.firstOf(s, size), to, pitch)
}

func (n neonIntegers) splatRow(d vec, from, pitch reg) {
	n.encode("ld1r {v%d.4s}, [x%d], x%d", d, from, pitch)
}

func (n neonIntegers) rotate(v vec, bytes int) {
	n.encode("ext v%d.16b, v%[1]d.16b, v%[1]d.16b, #%d", v, bytes)
}

func (n neonIntegers) applyToBytes(op opcode, d, s vec, size int) {
	mnemonic := map[opcode]string{opMax: "umax", opMin: "umin", opXor: "eor"}[op]
	n.instruction(mnemonic, fmt.Sprint(size, "b"), d, d, s)
}

func (n neonIntegers) subtractProduct(d, a, b vec) { n.instruction("mls", "4s", d, a, b) }

func (neonIntegers) prepareRounding(vec) {}

func (n neonIntegers) round(ds, ss []vec, _ vec) {
	for i, d := range ds {
		n.apply(opRound, d, ss[i])
	}
}

func (n neonIntegers) roundToInt(vs []vec, _ vec) {
	for _, v := range vs {
		n.apply(opToInt, v, v)
	}
}

// narrow fills the low halves of all the rows before the high ones, each of which waits for its low one.
func (n neonIntegers) narrow(t tile) {
	for j := range t[0] {
		for _, row := range t {
			n.encode([]string{"sqxtn v%d.4h, v%d.4s", "sqxtn2 v%d.8h, v%d.4s"}[j%2], row[j&2], row[j])
		}
	}
	for j := 0; j < len(t[0]); j += 2 {
		for _, row := range t {
			n.encode([]string{"sqxtun v%d.8b, v%d.8h", "sqxtun2 v%d.16b, v%d.8h"}[j/2], row[0], row[j])
		}
	}
}

func (n neonIntegers) widen(row []vec, bytes vec) {
	n.encode("uxtl v%d.8h, v%d.8b", row[0], bytes)
	if len(row) > 2 {
		n.encode("uxtl2 v%d.8h, v%d.16b", row[2], bytes)
	}
	for j := 0; j < len(row); j += 2 {
		n.encode("uxtl2 v%d.4s, v%d.8h", row[j+1], row[j])
		n.encode("uxtl v%d.4s, v%[1]d.4h", row[j])
	}
}
