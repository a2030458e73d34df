package asm

import (
	"fmt"
	"slices"
)

// NEONIntegers multiplies 16-bit numbers by a lane, or with an extension four signed bytes by four (dotprod), or 2×8
// unsigned bytes by 8×2 signed ones (i8mm). As many bytes of bfloat16 go the same way (bf16).
type NEONIntegers struct {
	neon
	IntegerSetup
	LoadsPairs bool // of weights, which leaves no register to load ahead into
}

// WithSignedDots returns the machine with SDOT for its multiply-add by a lane.
func (n NEONIntegers) WithSignedDots() Machine { return signedDots{n.neon} }

type signedDots struct{ neon }

func (n signedDots) MulAddLane(d, v, factors Vec, lane int) {
	n.Encode("sdot v%d.4s, v%d.16b, v%d.4b[%d]", d, v, factors, lane)
}

// AlongRows has nothing to add, since a load can have an index.
func (NEONIntegers) AlongRows(_ int, body func()) { body() }

func (n NEONIntegers) Dot(sums [][]Vec, spare []Vec, steps int) {
	inputs, weights := spare[:len(sums)], spare[len(sums):][:2]
	switch n.Extension {
	case "i8mm", "bf16":
		n.dotPairs(sums, inputs, weights, steps)
	case "dotprod":
		n.dotSigned(sums, inputs, weights, steps)
	default:
		n.dotWidened(sums, inputs, weights, steps)
	}
}

func (n NEONIntegers) loadInputs(inputs []Vec, size int) {
	for i, input := range inputs {
		n.LoadPart(input, Address{Base: n.FirstRow + Reg(i), Index: n.K}, size)
	}
	n.Add(n.K, size)
}

// FlipSigns subtracts 128 from the first bytes of the inputs, since SDOT multiplies only signed ones.
func (n NEONIntegers) FlipSigns(inputs []Vec, spare Vec, size int) {
	n.Encode("movi v%d.16b, #128", spare)
	for _, input := range inputs {
		n.ApplyToBytes(Xor, input, spare, max(size, 8))
	}
}

// eachWeight passes the vectors of a panel through two registers: by pairs, or each one use ahead.
func (n NEONIntegers) eachWeight(weights []Vec, count int, begin func(), use func(i int, w Vec)) {
	if !n.LoadsPairs {
		n.Load(weights[0], Address{Base: n.Panel})
	}
	begin()
	for i := range count {
		switch {
		case n.LoadsPairs && i%2 == 0:
			n.LoadPair(weights[0], weights[1], Address{Base: n.Panel, Offset: 16 * i})
		case !n.LoadsPairs && i+1 < count:
			n.Load(weights[(i+1)%2], Address{Base: n.Panel, Offset: 16 * (i + 1)})
		}
		use(i, weights[i%2])
	}
	n.Add(n.Panel, 16*count)
}

func (n NEONIntegers) dotSigned(sums [][]Vec, inputs, weights []Vec, steps int) {
	vectors := len(sums[0])
	n.loadInputs(inputs, 4*steps)
	n.eachWeight(weights, steps*vectors, func() { n.FlipSigns(inputs, weights[1], 4*steps) }, func(i int, w Vec) {
		for r, row := range sums {
			signedDots{n.neon}.MulAddLane(row[i%vectors], w, inputs[r], i/vectors)
		}
	})
}

// dotWidened widens up to eight steps of each row to 16 bits, and then the weights of eight columns at a time. It loads and
// widens those while it multiplies by the ones before.
func (n NEONIntegers) dotWidened(sums [][]Vec, inputs, weights []Vec, steps int) {
	groups := len(sums[0]) / 2
	widen := func(w Vec) { n.Encode("sxtl v%d.8h, v%[1]d.8b", w) }
	n.LoadPart(weights[0], Address{Base: n.Panel}, 8)
	n.Add(n.Panel, 8*steps*groups) // here it shares a cycle with a load
	n.loadInputs(inputs, steps)
	widen(weights[0])
	for _, input := range inputs {
		n.Encode("uxtl v%d.8h, v%[1]d.8b", input)
	}

	for i := range steps * groups {
		w, next, isLast := weights[i%2], weights[(i+1)%2], i+1 == steps*groups
		if !isLast {
			n.LoadPart(next, Address{Base: n.Panel, Offset: 8 * (i + 1 - steps*groups)}, 8)
		}
		for r, row := range sums {
			if r == len(sums)/2 && !isLast {
				widen(next)
			}
			n.Encode("smlal v%d.4s, v%d.4h, v%d.h[%d]", row[i%groups*2], w, inputs[r], i/groups)
			n.Encode("smlal2 v%d.4s, v%d.8h, v%d.h[%d]", row[i%groups*2+1], w, inputs[r], i/groups)
		}
	}
}

var matrixProducts = map[string]string{"i8mm": "usmmla v%d.4s, v%d.16b, v%d.16b", "bf16": "bfmmla v%d.4s, v%d.8h, v%d.8h"}

// dotPairs has the inputs of two rows in a register, and a register for each step.
func (n NEONIntegers) dotPairs(sums [][]Vec, inputs, weights []Vec, steps int) {
	for i := 0; i < len(sums); i += 2 {
		for r, w := range weights {
			n.LoadPart(w, Address{Base: n.FirstRow + Reg(i+r), Index: n.K}, 8*steps)
		}
		for step := range steps {
			n.instruction(fmt.Sprint("zip", 1+step), "2d", inputs[i+step], weights[0], weights[1])
		}
	}
	n.Add(n.K, 8*steps)

	pairs := 2 * len(sums[0])
	n.eachWeight(weights, steps*pairs, func() {}, func(i int, w Vec) {
		for r := 0; r < len(sums); r += 2 {
			n.Encode(matrixProducts[n.Extension], sums[r+i%2][i%pairs/2], inputs[r+i/pairs], w)
		}
	})
}

// unsignedDots has each extension's dot product of unsigned bytes by zeros and ones.
var unsignedDots = map[string]string{"dotprod": "udot", "i8mm": "usdot"}

func (n NEONIntegers) SumRows(sums, spare []Vec, size int) {
	inputs, ones, products := spare[:len(sums)], spare[len(sums)], spare[len(sums)+1:]
	n.Encode("ldr %s%d, [x%d], #%d", neonSizes[size], ones, n.Panel, size)
	n.loadInputs(inputs, size)
	if mnemonic := unsignedDots[n.Extension]; mnemonic != "" {
		for i, sum := range sums {
			n.Encode("%s v%d.4s, v%d.16b, v%d.16b", mnemonic, sum, inputs[i], ones)
		}
		return
	}

	for i, input := range inputs {
		n.Encode("umull v%d.8h, v%d.8b, v%d.8b", products[i], input, ones)
	}
	for i := 0; i < len(inputs) && size > 8; i++ {
		n.Encode("umlal2 v%d.8h, v%d.16b, v%d.16b", products[i], inputs[i], ones)
	}
	for i, sum := range sums {
		n.Encode("uadalp v%d.4s, v%d.8h", sum, products[i])
	}
}

func (n NEONIntegers) AddLanes(v Vec) { n.Encode("addv s%d, v%[1]d.4s", v) }

// DotChannels adds a group of taps to a tile. The registers hold where the taps are, and the weights are as
// matrix.Kernel.ArrangeDepthwise leaves them.
func (n NEONIntegers) DotChannels(sums [][]Vec, spare []Vec, taps []Reg) {
	vectors := len(sums[0])
	magnitudes, signs, inputs, other := spare[:vectors], spare[4:][:vectors], spare[8:12], spare[12:16]
	load := func(row int, to []Vec) {
		for t, tap := range taps {
			n.LoadPart(to[t], Address{Base: n.FirstRow + Reg(row), Index: tap}, 4*vectors)
		}
	}
	load(0, inputs)
	for _, weights := range [][]Vec{magnitudes, signs} {
		n.Encode("ld1 %s, [x%d], #%d", vectorList(weights), n.Panel, 16*vectors)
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
			n.Apply(Xor, inputs[j], inputs[j], signs[j])
		}
		for j, sum := range row {
			n.Encode("udot v%d.4s, v%d.16b, v%d.16b", sum, inputs[j], magnitudes[j])
		}
		inputs, other = other, inputs
	}
}

// MulAddChannels loads each row two ahead of its use, and widens it one ahead.
func (n NEONIntegers) MulAddChannels(sums [][]Vec, spare []Vec) {
	weights := spare[:len(sums[0])/2]
	inputs := func(row int) []Vec { return spare[2+row%3*2:][:len(weights)] }
	load := func(row int) {
		if row < len(sums) {
			n.LoadPart(inputs(row)[0], Address{Base: n.FirstRow + Reg(row), Index: n.K}, 8*len(weights))
		}
	}
	widen := func(row int) {
		if len(weights) > 1 {
			n.Encode("uxtl2 v%d.8h, v%d.16b", inputs(row)[1], inputs(row)[0])
		}
		n.Encode("uxtl v%d.8h, v%[1]d.8b", inputs(row)[0])
	}

	load(0)
	load(1)
	for j, w := range weights {
		n.Load(w, Address{Base: n.Panel, Offset: 16 * j})
	}
	widen(0)
	for i, row := range sums {
		load(i + 2)
		if i+1 < len(sums) {
			widen(i + 1)
		}
		for j, w := range slices.Backward(weights) {
			n.Encode("smlal v%d.4s, v%d.4h, v%d.4h", row[2*j], inputs(i)[j], w)
			n.Encode("smlal2 v%d.4s, v%d.8h, v%d.8h", row[2*j+1], inputs(i)[j], w)
		}
	}
}
