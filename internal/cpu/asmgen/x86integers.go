package main

import "fmt"

// x86Integers multiplies four unsigned by four signed bytes at once with VNNI. Without it, it multiplies pairs of
// 16-bit numbers, since the instruction for pairs of bytes saturates.
type x86Integers struct {
	x86
	target target
}

func (x x86Integers) hasVNNI() bool { return x.target.base != "" }

func (x x86Integers) shape() dotShape {
	if x.hasVNNI() {
		return dotShape{group: 4, step: 4, unit: 1}
	}
	return dotShape{group: 2, step: 4, unit: 1}
}

func (x x86Integers) place(d, base reg, n address) {
	if x.emit("MOVQ %s, %s", x.a(n), x.s(d)); base != 0 {
		x.add(d, base)
	}
}

func (x86Integers) turn(tile, []vec) {}

// accumulate adds to each sum the products within its lane, of bytes or else of 16-bit numbers.
func (x x86Integers) accumulate(bytes bool, sum, factors, weights, spare vec) {
	switch {
	case !x.hasVNNI():
		x.emit("VPMADDWD %s, %s, %s", x.v(weights), x.v(factors), x.v(spare))
		x.emit("VPADDD %s, %s, %[2]s", x.v(spare), x.v(sum))
	case x.width == "Y": // Go's assembler knows only the AVX-512 encoding
		x.encode("{vex} %s %%ymm%d, %%ymm%d, %%ymm%d", map[bool]string{true: "vpdpbusd", false: "vpdpwssd"}[bytes],
			weights, factors, sum)
	default:
		x.emit("%s %s, %s, %s", map[bool]string{true: "VPDPBUSD", false: "VPDPWSSD"}[bytes], x.v(weights), x.v(factors),
			x.v(sum))
	}
}

func (x x86Integers) dot(sums tile, spare []vec, firstRow, k, panel reg, steps int) {
	vectors, size := len(sums[0]), x.target.lanes*x.shape().group
	weights, product, factors := spare[:vectors], spare[vectors], spare[vectors+1:]
	for step := range steps {
		for j, w := range weights {
			if from := (address{base: panel, offset: (step*vectors + j) * size}); x.hasVNNI() {
				x.load(w, from)
			} else {
				x.emit("VPMOVSXBW %s, %s", x.a(from), x.v(w))
			}
		}
		for i, row := range sums {
			factor := factors[i%len(factors)]
			x.emit("VPBROADCASTD %s, %s", x.a(address{firstRow + reg(i), k, 4 * step}), x.v(factor))
			for j, sum := range row {
				x.accumulate(true, sum, factor, weights[j], product)
			}
		}
	}
}

func (x x86Integers) weigh(sums tile, spare []vec, firstRow, k, panel reg) {
	lanes, weights, factor := x.target.lanes, spare[0], spare[1]
	for j := range sums[0] {
		x.emit("VPMOVZXWD %s, %s", x.a(address{base: panel, offset: 2 * j * lanes}), x.v(weights))
		for i, row := range sums {
			x.loadBytes(factor, address{firstRow + reg(i), k, j * lanes}, "")
			x.accumulate(false, row[j], factor, weights, factor)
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
		x.emit("VMOVDQU8 X%d, %s%s", v, map[bool]string{true: "K1, "}[tail != ""], x.a(a))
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
	if x.arithmetic(opXor, v, v, flip); tail != "" {
		x.eachByte(a, tail, func(lane int, at string) { x.emit("VPEXTRB $%d, X%d, %s", lane, v, at) })
		return
	}
	store := map[int]string{8: "VMOVQ X", 16: "VMOVUPS X", 32: "VMOVUPS Y", 64: "VMOVUPS Z"}[len(vs)*lanes]
	x.emit("%s, %s", fmt.Sprint(store, v), x.a(a))
}

func (x x86Integers) loadShorts(d vec, a address) { x.emit("VPMOVZXBW %s, %s", x.a(a), x.v(d)) }

func (x x86Integers) shiftRight(d, s vec, bits int) {
	x.emit("VPSRLD $%d, %s, %s", bits, x.v(s), x.v(d))
}
