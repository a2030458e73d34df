package main

// neonIntegers multiplies 16-bit numbers by a lane, or with an extension four signed bytes by four (dotprod), or 2×8
// unsigned bytes by 8×2 signed ones (i8mm).
type neonIntegers struct {
	neon
	extension string
}

func (n neonIntegers) shape() dotShape {
	return map[string]dotShape{
		"neon": {group: 2, step: 4, unit: 2}, "dotprod": {group: 4, step: 4, offset: 128, unit: 2},
		"i8mm": {group: 8, step: 8, unit: 2},
	}[n.extension]
}

func (n neonIntegers) place(d, base reg, at address) {
	if n.emit("MOVD %d(R%d), R%d", at.offset, at.base, d); base != 0 {
		n.add(d, base)
	}
}

// turn gives each register two columns of two rows, for i8mm.
func (n neonIntegers) turn(sums tile, spare []vec) {
	for i := 0; i < len(sums) && n.extension == "i8mm"; i += 2 {
		for j, upper := range sums[i] {
			lower := sums[i+1][j]
			n.instruction("zip1", "2d", spare[0], upper, lower)
			n.instruction("zip2", "2d", lower, upper, lower)
			n.apply(opMove, upper, spare[0])
		}
	}
}

// loadPart loads 4, 8 or 16 bytes.
func (n neonIntegers) loadPart(d vec, a address, size int) {
	n.encode("ldr %s%d, %s", map[int]string{4: "s", 8: "d", 16: "q"}[size], d, n.a(a, size))
}

func (n neonIntegers) dot(sums tile, spare []vec, firstRow, k, panel reg, steps int) {
	factors, weights := spare[:len(sums)], spare[len(sums):][:2]
	if n.extension == "i8mm" {
		n.dotPairs(sums, factors, weights, firstRow, k, panel, steps)
		return
	}
	for i, factor := range factors {
		n.loadPart(factor, address{base: firstRow + reg(i), index: k}, 4*steps)
	}
	vectors := len(sums[0])
	if n.extension == "dotprod" {
		n.load(weights[0], address{base: panel})
		n.encode("movi v%d.16b, #128", weights[1])
		for _, factor := range factors {
			n.apply(opXor, factor, factor, weights[1])
		}
		for i := range steps * vectors {
			if i+1 < steps*vectors {
				n.load(weights[(i+1)%2], address{base: panel, offset: 16 * (i + 1)})
			}
			for r, row := range sums {
				n.encode("sdot v%d.4s, v%d.16b, v%d.4b[%d]", row[i%vectors], weights[i%2], factors[r], i/vectors)
			}
		}
		return
	}
	for i := 0; i < steps*vectors; i += 2 {
		n.load(weights[0], address{base: panel, offset: 8 * i})
		n.encode("sshr v%d.8h, v%d.8h, #8", weights[1], weights[0])
		n.encode("shl v%d.8h, v%[1]d.8h, #8", weights[0])
		n.encode("sshr v%d.8h, v%[1]d.8h, #8", weights[0])
		for _, odd := range []int{1, 0} {
			for r, row := range sums {
				lane := i/vectors*2 + odd
				n.encode("smlal v%d.4s, v%d.4h, v%d.h[%d]", row[i%vectors], weights[odd], factors[r], lane)
				n.encode("smlal2 v%d.4s, v%d.8h, v%d.h[%d]", row[i%vectors+1], weights[odd], factors[r], lane)
			}
		}
	}
}

// dotPairs has the factors of two rows in a register, and a register for each step.
func (n neonIntegers) dotPairs(sums tile, factors, weights []vec, firstRow, k, panel reg, steps int) {
	for i := 0; i < len(sums); i += 2 {
		for r, w := range weights {
			n.loadPart(w, address{base: firstRow + reg(i+r), index: k}, 8*steps)
		}
		for step, zip := range []string{"zip1", "zip2"}[:steps] {
			n.instruction(zip, "2d", factors[i+step], weights[0], weights[1])
		}
	}
	pairs := 2 * len(sums[0])
	n.load(weights[0], address{base: panel})
	for i := range steps * pairs {
		if i+1 < steps*pairs {
			n.load(weights[(i+1)%2], address{base: panel, offset: 16 * (i + 1)})
		}
		for r := 0; r < len(sums); r += 2 {
			n.encode("usmmla v%d.4s, v%d.16b, v%d.16b", sums[r+i%2][i%pairs/2], factors[r+i/pairs], weights[i%2])
		}
	}
}

func (n neonIntegers) weigh(sums tile, spare []vec, firstRow, k, panel reg) {
	weights, halves := spare[:len(sums[0])/2], spare[2:]
	for j, w := range weights {
		n.load(w, address{base: panel, offset: 16 * j})
	}
	for i, row := range sums {
		factors := halves[i%3*2:][:len(weights)]
		if n.loadPart(factors[0], address{base: firstRow + reg(i), index: k}, 4*len(row)); len(factors) > 1 {
			n.encode("uxtl2 v%d.8h, v%d.16b", factors[1], factors[0])
		}
		n.encode("uxtl v%d.8h, v%[1]d.8b", factors[0])
		for j, w := range weights {
			n.encode("smlal v%d.4s, v%d.4h, v%d.4h", row[2*j], factors[j], w)
			n.encode("smlal2 v%d.4s, v%d.8h, v%d.8h", row[2*j+1], factors[j], w)
		}
	}
}

func (n neonIntegers) loadBytes(d vec, a address, tail field) {
	if tail != "" {
		n.lanes("ld1", "b", d, a)
	} else {
		n.loadPart(d, a, 4)
	}
	n.encode("uxtl v%d.8h, v%[1]d.8b", d)
	n.encode("uxtl v%d.4s, v%[1]d.4h", d)
}

func (n neonIntegers) storeBytes(a address, vs []vec, flip vec, tail field) {
	for i, v := range vs {
		n.encode([]string{"sqxtun v%d.4h, v%d.4s", "sqxtun2 v%d.8h, v%d.4s"}[i%2], vs[i&2], v)
	}
	n.instruction("uzp1", "16b", vs[0], vs[0], vs[(len(vs)-1)&2])
	if n.apply(opXor, vs[0], vs[0], flip); tail != "" {
		n.lanes("st1", "b", vs[0], a)
		return
	}
	n.encode("str %s%d, %s", map[int]string{1: "s", 2: "d", 4: "q"}[len(vs)], vs[0], n.a(a, 4*len(vs)))
}

func (n neonIntegers) loadShorts(d vec, a address) {
	n.loadPart(d, a, 8)
	n.encode("uxtl v%d.8h, v%[1]d.8b", d)
}

func (n neonIntegers) shiftRight(d, s vec, bits int) {
	n.encode("ushr v%d.4s, v%d.4s, #%d", d, s, bits)
}
