package main

import "strings"

// x86Integers multiplies four unsigned by four signed bytes at once with VNNI. Without it, it multiplies pairs of
// 16-bit numbers, since the instruction for pairs of bytes saturates.
type x86Integers struct {
	x86
	target target
}

func (x x86Integers) hasVNNI() bool { return x.target.base != "" }

// The VNNI instructions, for unsigned by signed bytes and for 16-bit numbers.
const dotBytes, dotShorts = "VPDPBUSD", "VPDPWSSD"

// accumulate adds to each sum the products within its lane. Without VNNI they are always of 16-bit numbers.
func (x x86Integers) accumulate(vnni string, sum, inputs, weights, spare vec) {
	switch {
	case !x.hasVNNI():
		x.emit("VPMADDWD %s, %s, %s", x.v(weights), x.v(inputs), x.v(spare))
		x.emit("VPADDD %s, %s, %[2]s", x.v(spare), x.v(sum))
	case x.width == "Y": // Go's assembler knows only the AVX-512 encoding
		x.encode("{vex} %s %%ymm%d, %%ymm%d, %%ymm%d", strings.ToLower(vnni), weights, inputs, sum)
	default:
		x.emit("%s %s, %s, %s", vnni, x.v(weights), x.v(inputs), x.v(sum))
	}
}

func (x x86Integers) dot(sums tile, spare []vec, steps int) {
	vectors, size := len(sums[0]), x.target.lanes*x.target.int8.kr
	weights, product, inputs := spare[:vectors], spare[vectors], spare[vectors+1:]
	for step := range steps {
		for j, w := range weights {
			from := address{base: gemmPanel, offset: (step*vectors + j) * size}
			if x.hasVNNI() {
				x.load(w, from)
			} else {
				x.emit("VPMOVSXBW %s, %s", x.a(from), x.v(w))
			}
		}
		for i, row := range sums {
			input := inputs[i%len(inputs)]
			x.emit("VPBROADCASTD %s, %s", x.a(address{gemmFirstRow + reg(i), gemmK, 4 * step}), x.v(input))
			for j, sum := range row {
				x.accumulate(dotBytes, sum, input, weights[j], product)
			}
		}
	}
}

func (x x86Integers) mulAddChannels(sums tile, spare []vec) {
	lanes, weights, input := x.target.lanes, spare[0], spare[1]
	for j := range sums[0] {
		x.emit("VPMOVZXWD %s, %s", x.a(address{base: gemmPanel, offset: 2 * j * lanes}), x.v(weights))
		for i, row := range sums {
			x.loadBytes(input, address{gemmFirstRow + reg(i), gemmK, j * lanes}, "")
			x.accumulate(dotShorts, row[j], input, weights, input)
		}
	}
}

// eachByte runs an instruction for each byte of a tail, since AVX2 has no mask for bytes.
func (x x86Integers) eachByte(a address, tail field, instruction func(lane int, at string)) {
	done := x.name("bytes")
	for lane := range x.target.lanes - 1 {
		if lane > 0 {
			x.emit("CMPQ %s, $%d", x.s(tail), lane)
			x.emit("JEQ %s", done)
		}
		instruction(lane, x.a(address{a.base, a.index, a.offset + lane}))
	}
	x.label(done)
}

func (x x86Integers) loadBytes(d vec, a address, tail field) {
	switch {
	case tail == "":
		x.emit("VPMOVZXBD %s, %s", x.a(a), x.v(d))
	case x.width == "Z":
		x.emit("VPMOVZXBD.Z %s, K1, %s", x.a(a), x.v(d))
	default:
		x.eachByte(a, tail, func(lane int, at string) { x.emit("VPINSRB $%d, %s, X%d, X%[3]d", lane, at, d) })
		x.emit("VPMOVZXBD X%d, Y%[1]d", d)
	}
}

func (x x86Integers) storeBytes(a address, vs []vec, flip vec, tail field) {
	v, lanes := vs[0], x.target.lanes
	if len(vs) == 1 && x.width == "Z" {
		x.emit("VPMOVSDW %s, Y%d", x.v(v), v)
		x.emit("VPACKUSWB Y%d, Y%[1]d, Y%[1]d", v)
		x.emit("VPERMQ $8, Y%d, Y%[1]d", v)
		x.emit("VXORPS X%d, X%d, X%[2]d", flip, v)
		if tail != "" {
			x.emit("VMOVDQU8 X%d, K1, %s", v, x.a(a))
		} else {
			x.emit("VMOVDQU8 X%d, %s", v, x.a(a))
		}
		return
	}
	for i := 0; i < len(vs); i += 2 {
		x.emit("VPACKSSDW %s, %s, %[2]s", x.v(vs[min(i+1, len(vs)-1)]), x.v(vs[i]))
	}
	if len(vs) == 1 {
		x.emit("VPERMQ $8, %s, %[1]s", x.v(v))
	}
	x.emit("VPACKUSWB %s, %s, %[2]s", x.v(vs[(len(vs)-1)&2]), x.v(v))
	if len(vs) > 1 { // packing works within groups of four lanes
		order := make([]uint32, lanes)
		for i := range order {
			order[i] = uint32(i%(lanes/4)*4 + i/(lanes/4))
		}
		x.emit("VMOVUPS constants<>+%d(SB), %s", x.pool(order...), x.v(vs[1]))
		x.emit("VPERMD %s, %s, %[1]s", x.v(v), x.v(vs[1]))
	}
	x.arithmetic(opXor, v, v, flip)
	if tail != "" {
		x.eachByte(a, tail, func(lane int, at string) { x.emit("VPEXTRB $%d, X%d, %s", lane, v, at) })
		return
	}
	x.emit("%s%d, %s", x86Stores[len(vs)*lanes], v, x.a(a))
}

// x86Stores has the instruction and the register's letter for storing so many bytes.
var x86Stores = map[int]string{8: "VMOVQ X", 16: "VMOVUPS X", 32: "VMOVUPS Y", 64: "VMOVUPS Z"}

func (x x86Integers) loadShorts(d vec, a address) { x.emit("VPMOVZXBW %s, %s", x.a(a), x.v(d)) }

func (x x86Integers) shiftRight(d, s vec, bits int) {
	x.emit("VPSRLD $%d, %s, %s", bits, x.v(s), x.v(d))
}
