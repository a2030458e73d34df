package main

// This file has the instructions of neonIntegers that move, convert and round. Its products are in neonint8.go.

import (
	"fmt"
	"strings"
)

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

var neonByteMnemonics = map[opcode]string{opMax: "umax", opMin: "umin", opXor: "eor"}

func (n neonIntegers) applyToBytes(op opcode, d, s vec, size int) {
	n.instruction(neonByteMnemonics[op], fmt.Sprint(size, "b"), d, d, s)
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
	toShorts := []string{"sqxtn v%d.4h, v%d.4s", "sqxtn2 v%d.8h, v%d.4s"}
	toBytes := []string{"sqxtun v%d.8b, v%d.8h", "sqxtun2 v%d.16b, v%d.8h"}
	for j := range t[0] {
		for _, row := range t {
			n.encode(toShorts[j%2], row[j&2], row[j])
		}
	}
	for j := 0; j < len(t[0]); j += 2 {
		for _, row := range t {
			n.encode(toBytes[j/2], row[0], row[j])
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
