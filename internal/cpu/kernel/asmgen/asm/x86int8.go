package asm

import (
	"slices"
	"strings"
)

// x86Integers multiplies four unsigned by four signed bytes at once with VNNI. Without it, it multiplies pairs of
// 16-bit numbers, since the instruction for pairs of bytes saturates unless the weights are small.
type x86Integers struct {
	x86
	IntegerSetup
}

func (x x86Integers) hasVNNI() bool { return x.Extension != "" }

// The VNNI instructions, for unsigned by signed bytes and for 16-bit numbers.
const dotBytes, dotShorts = "VPDPBUSD", "VPDPWSSD"

// accumulate adds to each sum the products within its lane. Without VNNI they are always of 16-bit numbers.
func (x x86Integers) accumulate(vnni string, sum, inputs, weights, spare Vec) {
	switch {
	case !x.hasVNNI():
		x.Emit("VPMADDWD %s, %s, %s", x.v(weights), x.v(inputs), x.v(spare))
		x.Emit("VPADDD %s, %s, %[2]s", x.v(spare), x.v(sum))
	case x.width == "Y": // Go's assembler knows only the AVX-512 encoding
		x.Encode("{vex} %s %%ymm%d, %%ymm%d, %%ymm%d", strings.ToLower(vnni), weights, inputs, sum)
	default:
		x.Emit("%s %s, %s, %s", vnni, x.v(weights), x.v(inputs), x.v(sum))
	}
}

// accumulateSmall is accumulate for bytes, by way of sums of pairs in 16 bits.
func (x x86Integers) accumulateSmall(sum, inputs, weights, spare Vec) {
	ones := x.pool(slices.Repeat([]uint32{0x00010001}, x.lanes())...)
	x.Emit("VPMADDUBSW %s, %s, %s", x.v(weights), x.v(inputs), x.v(spare))
	x.Emit("VPMADDWD constants<>+%d(SB), %s, %[2]s", ones, x.v(spare))
	x.Emit("VPADDD %s, %s, %[2]s", x.v(spare), x.v(sum))
}

func (x x86Integers) Dot(sums [][]Vec, spare []Vec, steps int) {
	vectors, size := len(sums[0]), 4*x.lanes()
	widens := !x.hasVNNI() && !x.HasSmallWeights // the weights, as they are loaded
	if widens {
		size /= 2
	}

	weights, product, inputs := spare[:vectors], spare[vectors], spare[vectors+1:]
	for step := range steps {
		for j, w := range weights {
			from := Address{Base: x.Panel, Offset: (step*vectors + j) * size}
			if widens {
				x.Emit("VPMOVSXBW %s, %s", x.a(from), x.v(w))
			} else {
				x.Load(w, from)
			}
		}
		for i, row := range sums {
			input := inputs[i%len(inputs)]
			x.Emit("VPBROADCASTD %s, %s", x.a(Address{x.FirstRow + Reg(i), x.K, 4 * step}), x.v(input))
			for j, sum := range row {
				if x.HasSmallWeights {
					x.accumulateSmall(sum, input, weights[j], product)
				} else {
					x.accumulate(dotBytes, sum, input, weights[j], product)
				}
			}
		}
	}
}

func (x x86Integers) MulAddChannels(sums [][]Vec, spare []Vec) {
	lanes, weights, input := x.lanes(), spare[0], spare[1]
	for j := range sums[0] {
		x.Emit("VPMOVZXWD %s, %s", x.a(Address{Base: x.Panel, Offset: 2 * j * lanes}), x.v(weights))
		for i, row := range sums {
			x.LoadBytes(input, Address{x.FirstRow + Reg(i), x.K, j * lanes}, "")
			x.accumulate(dotShorts, row[j], input, weights, input)
		}
	}
}

// eachByte runs an instruction for each byte of a tail, since AVX2 has no mask for bytes.
func (x x86Integers) eachByte(a Address, tail Field, instruction func(lane int, at string)) {
	done := x.NewLabel("bytes")
	for lane := range x.lanes() - 1 {
		if lane > 0 {
			x.Emit("CMPQ %s, $%d", x.s(tail), lane)
			x.Emit("JEQ %s", done)
		}
		instruction(lane, x.a(Address{a.Base, a.Index, a.Offset + lane}))
	}
	x.Label(done)
}

func (x x86Integers) LoadBytes(d Vec, a Address, tail Field) {
	switch {
	case tail == "":
		x.Emit("VPMOVZXBD %s, %s", x.a(a), x.v(d))
	case x.width == "Z":
		x.Emit("VPMOVZXBD.Z %s, K1, %s", x.a(a), x.v(d))
	default:
		x.eachByte(a, tail, func(lane int, at string) { x.Emit("VPINSRB $%d, %s, X%d, X%[3]d", lane, at, d) })
		x.Emit("VPMOVZXBD X%d, Y%[1]d", d)
	}
}

func (x x86Integers) StoreBytes(a Address, vs []Vec, flip Vec, tail Field) {
	v, lanes := vs[0], x.lanes()
	if len(vs) == 1 && x.width == "Z" {
		x.Emit("VPMOVSDW %s, Y%d", x.v(v), v)
		x.Emit("VPACKUSWB Y%d, Y%[1]d, Y%[1]d", v)
		x.Emit("VPERMQ $8, Y%d, Y%[1]d", v)
		x.Emit("VXORPS X%d, X%d, X%[2]d", flip, v)
		if tail != "" {
			x.Emit("VMOVDQU8 X%d, K1, %s", v, x.a(a))
		} else {
			x.Emit("VMOVDQU8 X%d, %s", v, x.a(a))
		}
		return
	}
	for i := 0; i < len(vs); i += 2 {
		x.Emit("VPACKSSDW %s, %s, %[2]s", x.v(vs[min(i+1, len(vs)-1)]), x.v(vs[i]))
	}
	if len(vs) == 1 {
		x.Emit("VPERMQ $8, %s, %[1]s", x.v(v))
	}
	x.Emit("VPACKUSWB %s, %s, %[2]s", x.v(vs[(len(vs)-1)&2]), x.v(v))
	if len(vs) > 1 { // packing works within groups of four lanes
		order := make([]uint32, lanes)
		for i := range order {
			order[i] = uint32(i%(lanes/4)*4 + i/(lanes/4))
		}
		x.Emit("VMOVUPS constants<>+%d(SB), %s", x.pool(order...), x.v(vs[1]))
		x.Emit("VPERMD %s, %s, %[1]s", x.v(v), x.v(vs[1]))
	}
	x.arithmetic(Xor, v, v, flip)
	if tail != "" {
		x.eachByte(a, tail, func(lane int, at string) { x.Emit("VPEXTRB $%d, X%d, %s", lane, v, at) })
		return
	}
	x.Emit("%s%d, %s", x86Stores[len(vs)*lanes], v, x.a(a))
}

// x86Stores has the instruction and the register's letter for storing so many bytes.
var x86Stores = map[int]string{8: "VMOVQ X", 16: "VMOVUPS X", 32: "VMOVUPS Y", 64: "VMOVUPS Z"}

func (x x86Integers) LoadShorts(d Vec, a Address) { x.Emit("VPMOVZXBW %s, %s", x.a(a), x.v(d)) }

func (x x86Integers) ShiftRight(d, s Vec, bits int) {
	x.Emit("VPSRLD $%d, %s, %s", bits, x.v(s), x.v(d))
}
