package main

// This file has the rest of neon32's neonByteMachine. It widens both operands of a product to 16 bits in registers.

import (
	"fmt"
	"math"
	"strings"
)

// alongRows moves the rows to gemmK, so that each load can move its own row on, and afterwards moves them back.
func (n neon32Integers) alongRows(rows int, body func()) {
	each := func(mnemonic string) {
		for i := range reg(rows) {
			n.emit("%s R%d, R%d", mnemonic, n.r(gemmK), n.r(gemmFirstRow+i))
		}
	}
	each("ADD")
	body()
	each("SUB")
}

// firstOf names the first bytes of a vector as the type and the list of a VLD1 or a VST1.
func (neon32Integers) firstOf(v vec, size int) string {
	if size >= 8 {
		return fmt.Sprintf("8 {%s}", firstBytes(v, size))
	}
	return fmt.Sprintf("%d {%s}", 8*size, lane(v, size, 0))
}

// loadNext loads the first bytes of a vector, and moves the address past them.
func (n neon32Integers) loadNext(d vec, size int, from reg) {
	n.encode("vld1.%s, [r%d]!", n.firstOf(d, size), n.r(from))
}

func (n neon32Integers) loadInputs(inputs []vec, size int) {
	for i, input := range inputs {
		n.loadNext(input, size, gemmFirstRow+reg(i))
	}
	n.add(gemmK, size)
}

// dot has up to eight steps of each row in a register. It loads the weights of two steps at a time, and widens them while
// it multiplies by the two before.
func (n neon32Integers) dot(sums tile, spare []vec, steps int) {
	inputs, weights := spare[:len(sums)], spare[len(spare)-4:]
	load := func(step int) { n.loadNext(weights[step%4], 8*min(2, steps-step), gemmPanel) }
	widen := func(step int) {
		w := weights[step%4]
		if step+1 < steps {
			n.encode("vmovl.s8 q%d, d%d", weights[step%4+1], 2*w+1)
		}
		n.encode("vmovl.s8 q%d, d%d", w, 2*w)
	}

	load(0)
	n.loadInputs(inputs, steps)
	widen(0)
	for _, input := range inputs {
		n.encode("vmovl.u8 q%d, d%d", input, 2*input)
	}

	for step := range steps {
		if step%2 == 0 && step+2 < steps {
			load(step + 2)
		}
		if step%2 == 1 && step+1 < steps {
			widen(step + 1)
		}
		for i, row := range sums {
			for j, sum := range row {
				n.encode("vmlal.s16 q%d, d%d, %s", sum, 2*int(weights[step%4])+j, lane(inputs[i], 2, step))
			}
		}
	}
}

func (n neon32Integers) sumRows(sums, spare []vec, size int) {
	inputs, ones, products := spare[:len(sums)], spare[len(sums)], spare[len(sums)+1:]
	if size < 8 {
		n.constant(ones, 0)
	}
	n.loadNext(ones, size, gemmPanel)
	n.loadInputs(inputs, size)

	for i, input := range inputs {
		n.encode("vmull.u8 q%d, d%d, d%d", products[i], 2*input, 2*ones)
	}
	for i := 0; i < len(inputs) && size > 8; i++ {
		n.encode("vmlal.u8 q%d, d%d, d%d", products[i], 2*inputs[i]+1, 2*ones+1)
	}
	for i, sum := range sums {
		n.instruction("vpadal.u16", sum, products[i])
	}
}

func (n neon32Integers) addLanes(v vec) {
	n.encode("vadd.i32 d%d, d%[1]d, d%d", 2*v, 2*v+1)
	n.encode("vpadd.i32 d%d, d%[1]d, d%[1]d", 2*v)
}

func (n neon32Integers) mulAddChannels(sums tile, spare []vec) {
	halves := len(sums[0]) / 2
	weights, inputs := spare[:halves], spare[2:]
	for i := range sums {
		n.loadPart(inputs[2*i], address{base: gemmFirstRow + reg(i), index: gemmK}, 8*halves)
	}
	n.loadVectors(weights, gemmPanel)
	for i := range sums {
		for half := halves - 1; half >= 0; half-- {
			n.encode("vmovl.u8 q%d, d%d", inputs[2*i+half], 2*int(inputs[2*i])+half)
		}
	}

	for i, row := range sums {
		for j, sum := range row {
			n.encode("vmlal.s16 q%d, d%d, d%d", sum, 2*int(inputs[2*i+j/2])+j%2, 2*int(weights[j/2])+j%2)
		}
	}
}

func (n neon32Integers) jumpIfClear(r reg, bit any, to string) {
	n.emit("TST $(1<<%v), R%d", bit, n.r(r))
	n.emit("BEQ %s", to)
}

// loadVectors takes an instruction for each two.
func (n neon32Integers) loadVectors(vs []vec, from reg) {
	for first := 0; first < len(vs); first += 2 {
		var halves []string
		for _, v := range vs[first:min(first+2, len(vs))] {
			halves = append(halves, firstBytes(v, 16))
		}
		n.transfer("vld1.32", strings.Join(halves, ", "), address{base: from, offset: 16 * first}, 16*len(halves))
	}
}

func (n neon32Integers) loadRow(d vec, size int, from, pitch reg) {
	n.encode("vld1.%s, [r%d], r%d", n.firstOf(d, size), n.r(from), n.r(pitch))
}

func (n neon32Integers) storeRow(s vec, size int, to, pitch reg) {
	n.encode("vst1.%s, [r%d], r%d", n.firstOf(s, size), n.r(to), n.r(pitch))
}

func (n neon32Integers) splatRow(d vec, from, pitch reg) {
	n.encode("vld1.32 {%s}, [r%d], r%d", everyLane(d), n.r(from), n.r(pitch))
}

func (n neon32Integers) rotate(v vec, bytes int) {
	n.encode("vext.8 q%d, q%[1]d, q%[1]d, #%d", v, bytes)
}

var neon32ByteMnemonics = map[opcode]string{opMax: "vmax.u8", opMin: "vmin.u8", opXor: "veor"}

func (n neon32Integers) applyToBytes(op opcode, d, s vec, size int) {
	mnemonic := neon32ByteMnemonics[op]
	if size == 8 {
		n.encode("%s d%d, d%[2]d, d%d", mnemonic, 2*d, 2*s)
		return
	}
	n.instruction(mnemonic, d, d, s)
}

func (n neon32Integers) subtractProduct(d, a, b vec) { n.instruction("vmls.i32", d, a, b) }

// prepareRounding loads the roundingOffset, since this NEON's conversions only truncate.
func (n neon32Integers) prepareRounding(helper vec) {
	n.constant(helper, math.Float32bits(roundingOffset))
}

func (n neon32Integers) round(ds, ss []vec, helper vec) {
	for i, d := range ds {
		n.apply(opAdd, d, ss[i], helper)
	}
	for _, d := range ds {
		n.apply(opSub, d, d, helper)
	}
}

// roundToInt reads the integer from the bits of roundingOffset − v. Those fall as v grows, and are highest for a NaN.
func (n neon32Integers) roundToInt(vs []vec, helper vec) {
	for _, mnemonic := range []string{"vsub.f32", "vqsub.s32"} {
		for _, v := range vs {
			n.instruction(mnemonic, v, helper, v)
		}
	}
}

func (n neon32Integers) narrow(t tile) {
	for j := range t[0] {
		for _, row := range t {
			n.encode("vqmovn.s32 d%d, q%d", 2*int(row[j&2])+j%2, row[j])
		}
	}
	for j := 0; j < len(t[0]); j += 2 {
		for _, row := range t {
			n.encode("vqmovun.s16 d%d, q%d", 2*int(row[0])+j/2, row[j])
		}
	}
}

func (n neon32Integers) widen(row []vec, bytes vec) {
	for j := 0; j < len(row); j += 2 {
		n.encode("vmovl.u8 q%d, d%d", row[j], 2*int(bytes)+j/2)
	}
	for j := 0; j < len(row); j += 2 {
		n.encode("vmovl.u16 q%d, d%d", row[j+1], 2*row[j]+1)
		n.encode("vmovl.u16 q%d, d%d", row[j], 2*row[j])
	}
}
