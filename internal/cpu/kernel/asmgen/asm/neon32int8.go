package asm

// This file has the rest of NEON32's NEONByteMachine. It widens both operands of a product to 16 bits in registers.

import (
	"fmt"
	"math"
	"strings"
)

// AlongRows moves the rows to K, so that each load can move its own row on, and afterwards moves them back.
func (n neon32Integers) AlongRows(rows int, body func()) {
	each := func(mnemonic string) {
		for i := range Reg(rows) {
			n.Emit("%s R%d, R%d", mnemonic, n.r(n.K), n.r(n.FirstRow+i))
		}
	}
	each("ADD")
	body()
	each("SUB")
}

// firstOf names the first bytes of a vector as the type and the list of a VLD1 or a VST1.
func (neon32Integers) firstOf(v Vec, size int) string {
	if size >= 8 {
		return fmt.Sprintf("8 {%s}", firstBytes(v, size))
	}
	return fmt.Sprintf("%d {%s}", 8*size, lane(v, size, 0))
}

// loadNext loads the first bytes of a vector, and moves the address past them.
func (n neon32Integers) loadNext(d Vec, size int, from Reg) {
	n.Encode("vld1.%s, [r%d]!", n.firstOf(d, size), n.r(from))
}

func (n neon32Integers) loadInputs(inputs []Vec, size int) {
	for i, input := range inputs {
		n.loadNext(input, size, n.FirstRow+Reg(i))
	}
	n.Add(n.K, size)
}

// Dot has up to eight steps of each row in a register. It loads the weights of two steps at a time, and widens them while
// it multiplies by the two before.
func (n neon32Integers) Dot(sums [][]Vec, spare []Vec, steps int) {
	inputs, weights := spare[:len(sums)], spare[len(spare)-4:]
	load := func(step int) { n.loadNext(weights[step%4], 8*min(2, steps-step), n.Panel) }
	widen := func(step int) {
		w := weights[step%4]
		if step+1 < steps {
			n.Encode("vmovl.s8 q%d, d%d", weights[step%4+1], 2*w+1)
		}
		n.Encode("vmovl.s8 q%d, d%d", w, 2*w)
	}

	load(0)
	n.loadInputs(inputs, steps)
	widen(0)
	for _, input := range inputs {
		n.Encode("vmovl.u8 q%d, d%d", input, 2*input)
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
				n.Encode("vmlal.s16 q%d, d%d, %s", sum, 2*int(weights[step%4])+j, lane(inputs[i], 2, step))
			}
		}
	}
}

func (n neon32Integers) SumRows(sums, spare []Vec, size int) {
	inputs, ones, products := spare[:len(sums)], spare[len(sums)], spare[len(sums)+1:]
	if size < 8 {
		n.Constant(ones, 0)
	}
	n.loadNext(ones, size, n.Panel)
	n.loadInputs(inputs, size)

	for i, input := range inputs {
		n.Encode("vmull.u8 q%d, d%d, d%d", products[i], 2*input, 2*ones)
	}
	for i := 0; i < len(inputs) && size > 8; i++ {
		n.Encode("vmlal.u8 q%d, d%d, d%d", products[i], 2*inputs[i]+1, 2*ones+1)
	}
	for i, sum := range sums {
		n.instruction("vpadal.u16", sum, products[i])
	}
}

func (n neon32Integers) AddLanes(v Vec) {
	n.Encode("vadd.i32 d%d, d%[1]d, d%d", 2*v, 2*v+1)
	n.Encode("vpadd.i32 d%d, d%[1]d, d%[1]d", 2*v)
}

func (n neon32Integers) MulAddChannels(sums [][]Vec, spare []Vec) {
	halves := len(sums[0]) / 2
	weights, inputs := spare[:halves], spare[2:]
	for i := range sums {
		n.LoadPart(inputs[2*i], Address{Base: n.FirstRow + Reg(i), Index: n.K}, 8*halves)
	}
	n.LoadVectors(weights, n.Panel)
	for i := range sums {
		for half := halves - 1; half >= 0; half-- {
			n.Encode("vmovl.u8 q%d, d%d", inputs[2*i+half], 2*int(inputs[2*i])+half)
		}
	}

	for i, row := range sums {
		for j, sum := range row {
			n.Encode("vmlal.s16 q%d, d%d, d%d", sum, 2*int(inputs[2*i+j/2])+j%2, 2*int(weights[j/2])+j%2)
		}
	}
}

func (n neon32Integers) JumpIfClear(r Reg, bit any, to string) {
	n.Emit("TST $(1<<%v), R%d", bit, n.r(r))
	n.Emit("BEQ %s", to)
}

// LoadVectors takes an instruction for each two.
func (n neon32Integers) LoadVectors(vs []Vec, from Reg) {
	for first := 0; first < len(vs); first += 2 {
		var halves []string
		for _, v := range vs[first:min(first+2, len(vs))] {
			halves = append(halves, firstBytes(v, 16))
		}
		n.transfer("vld1.32", strings.Join(halves, ", "), Address{Base: from, Offset: 16 * first}, 16*len(halves))
	}
}

func (n neon32Integers) LoadRow(d Vec, size int, from, pitch Reg) {
	n.Encode("vld1.%s, [r%d], r%d", n.firstOf(d, size), n.r(from), n.r(pitch))
}

func (n neon32Integers) StoreRow(s Vec, size int, to, pitch Reg) {
	n.Encode("vst1.%s, [r%d], r%d", n.firstOf(s, size), n.r(to), n.r(pitch))
}

func (n neon32Integers) SplatRow(d Vec, from, pitch Reg) {
	n.Encode("vld1.32 {%s}, [r%d], r%d", everyLane(d), n.r(from), n.r(pitch))
}

func (n neon32Integers) Rotate(v Vec, bytes int) {
	n.Encode("vext.8 q%d, q%[1]d, q%[1]d, #%d", v, bytes)
}

var neon32ByteMnemonics = map[Opcode]string{Max: "vmax.u8", Min: "vmin.u8", Xor: "veor"}

func (n neon32Integers) ApplyToBytes(op Opcode, d, s Vec, size int) {
	mnemonic := neon32ByteMnemonics[op]
	if size == 8 {
		n.Encode("%s d%d, d%[2]d, d%d", mnemonic, 2*d, 2*s)
		return
	}
	n.instruction(mnemonic, d, d, s)
}

func (n neon32Integers) SubtractProduct(d, a, b Vec) { n.instruction("vmls.i32", d, a, b) }

// PrepareRounding loads the RoundingOffset, since this NEON's conversions only truncate.
func (n neon32Integers) PrepareRounding(helper Vec) {
	n.Constant(helper, math.Float32bits(RoundingOffset))
}

func (n neon32Integers) Round(ds, ss []Vec, helper Vec) {
	for i, d := range ds {
		n.Apply(Add, d, ss[i], helper)
	}
	for _, d := range ds {
		n.Apply(Sub, d, d, helper)
	}
}

// RoundToInt reads the integer from the bits of RoundingOffset − v. Those fall as v grows, and are highest for a NaN.
func (n neon32Integers) RoundToInt(vs []Vec, helper Vec) {
	for _, mnemonic := range []string{"vsub.f32", "vqsub.s32"} {
		for _, v := range vs {
			n.instruction(mnemonic, v, helper, v)
		}
	}
}

func (n neon32Integers) Narrow(t [][]Vec) {
	for j := range t[0] {
		for _, row := range t {
			n.Encode("vqmovn.s32 d%d, q%d", 2*int(row[j&2])+j%2, row[j])
		}
	}
	for j := 0; j < len(t[0]); j += 2 {
		for _, row := range t {
			n.Encode("vqmovun.s16 d%d, q%d", 2*int(row[0])+j/2, row[j])
		}
	}
}

func (n neon32Integers) Widen(row []Vec, bytes Vec) {
	for j := 0; j < len(row); j += 2 {
		n.Encode("vmovl.u8 q%d, d%d", row[j], 2*int(bytes)+j/2)
	}
	for j := 0; j < len(row); j += 2 {
		n.Encode("vmovl.u16 q%d, d%d", row[j+1], 2*row[j]+1)
		n.Encode("vmovl.u16 q%d, d%d", row[j], 2*row[j])
	}
}
