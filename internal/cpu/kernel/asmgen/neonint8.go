package main

import "fmt"

// neonIntegers multiplies 16-bit numbers by a lane, or with an extension four signed bytes by four (dotprod), or 2×8
// unsigned bytes by 8×2 signed ones (i8mm).
type neonIntegers struct {
	neon
	extension string
}

// shuffleTile gives each register two columns of two rows, for i8mm.
func (n neonIntegers) shuffleTile(sums tile, spare []vec) {
	for i := 0; i < len(sums) && n.extension == "i8mm"; i += 2 {
		for j, upper := range sums[i] {
			lower := sums[i+1][j]
			n.instruction("zip1", "2d", spare[0], upper, lower)
			n.instruction("zip2", "2d", lower, upper, lower)
			n.apply(opMove, upper, spare[0])
		}
	}
}

func (n neonIntegers) dot(sums tile, spare []vec, steps int) {
	inputs, weights := spare[:len(sums)], spare[len(sums):][:2]
	if n.extension == "i8mm" {
		n.dotPairs(sums, inputs, weights, steps)
		return
	}

	for i, input := range inputs {
		n.loadPart(input, address{base: gemmFirstRow + reg(i), index: gemmK}, 4*steps)
	}
	if n.extension == "dotprod" {
		n.dotSigned(sums, inputs, weights, steps)
	} else {
		n.dotWidened(sums, inputs, weights, steps)
	}
}

// dotSigned subtracts 128 from the inputs, since SDOT multiplies only signed bytes.
func (n neonIntegers) dotSigned(sums tile, inputs, weights []vec, steps int) {
	vectors := len(sums[0])
	n.load(weights[0], address{base: gemmPanel})
	n.encode("movi v%d.16b, #128", weights[1])
	for _, input := range inputs {
		n.apply(opXor, input, input, weights[1])
	}
	for i := range steps * vectors {
		if i+1 < steps*vectors {
			n.load(weights[(i+1)%2], address{base: gemmPanel, offset: 16 * (i + 1)})
		}
		for r, row := range sums {
			n.encode("sdot v%d.4s, v%d.16b, v%d.4b[%d]", row[i%vectors], weights[i%2], inputs[r], i/vectors)
		}
	}
}

// dotWidened has 16-bit inputs. It sign-extends the odd and the even weights of eight columns at a time.
func (n neonIntegers) dotWidened(sums tile, inputs, weights []vec, steps int) {
	vectors := len(sums[0])
	for i := 0; i < steps*vectors; i += 2 {
		n.load(weights[0], address{base: gemmPanel, offset: 8 * i})
		n.encode("sshr v%d.8h, v%d.8h, #8", weights[1], weights[0])
		n.encode("shl v%d.8h, v%[1]d.8h, #8", weights[0])
		n.encode("sshr v%d.8h, v%[1]d.8h, #8", weights[0])
		for _, odd := range []int{1, 0} {
			for r, row := range sums {
				lane := i/vectors*2 + odd
				n.encode("smlal v%d.4s, v%d.4h, v%d.h[%d]", row[i%vectors], weights[odd], inputs[r], lane)
				n.encode("smlal2 v%d.4s, v%d.8h, v%d.h[%d]", row[i%vectors+1], weights[odd], inputs[r], lane)
			}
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
	pairs := 2 * len(sums[0])
	n.load(weights[0], address{base: gemmPanel})
	for i := range steps * pairs {
		if i+1 < steps*pairs {
			n.load(weights[(i+1)%2], address{base: gemmPanel, offset: 16 * (i + 1)})
		}
		for r := 0; r < len(sums); r += 2 {
			n.encode("usmmla v%d.4s, v%d.16b, v%d.16b", sums[r+i%2][i%pairs/2], inputs[r+i/pairs], weights[i%2])
		}
	}
}

func (n neonIntegers) mulAddChannels(sums tile, spare []vec) {
	weights, halves := spare[:len(sums[0])/2], spare[2:]
	for j, w := range weights {
		n.load(w, address{base: gemmPanel, offset: 16 * j})
	}
	for i, row := range sums {
		inputs := halves[i%3*2:][:len(weights)]
		n.loadPart(inputs[0], address{base: gemmFirstRow + reg(i), index: gemmK}, 4*len(row))
		if len(inputs) > 1 {
			n.encode("uxtl2 v%d.8h, v%d.16b", inputs[1], inputs[0])
		}
		n.encode("uxtl v%d.8h, v%[1]d.8b", inputs[0])
		for j, w := range weights {
			n.encode("smlal v%d.4s, v%d.4h, v%d.4h", row[2*j], inputs[j], w)
			n.encode("smlal2 v%d.4s, v%d.8h, v%d.8h", row[2*j+1], inputs[j], w)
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
