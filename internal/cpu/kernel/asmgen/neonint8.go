package main

import (
	"fmt"
	"slices"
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

// unsignedDots has each extension's dot product of unsigned bytes by zeros and ones.
var unsignedDots = map[string]string{"dotprod": "udot", "i8mm": "usdot"}

func (n neonIntegers) sumRows(sums, spare []vec, size int) {
	inputs, ones, products := spare[:len(sums)], spare[len(sums)], spare[len(sums)+1:]
	n.encode("ldr %s%d, [x%d], #%d", neonSizes[size], ones, gemmPanel, size)
	n.loadInputs(inputs, size)
	if mnemonic := unsignedDots[n.extension]; mnemonic != "" {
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
