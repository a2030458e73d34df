package asm

// This file has the instructions of NEONIntegers that move, convert and round. Its products are in neonint8.go.

import (
	"fmt"
	"strings"
)

func (n NEONIntegers) LoadBytes(d Vec, a Address, tail Field) {
	if tail != "" {
		n.lanes("ld1", 1, d, a)
	} else {
		n.LoadPart(d, a, 4)
	}
	n.Encode("uxtl v%d.8h, v%[1]d.8b", d)
	n.Encode("uxtl v%d.4s, v%[1]d.4h", d)
}

func (n NEONIntegers) StoreBytes(a Address, vs []Vec, flip Vec, tail Field) {
	for i, v := range vs {
		if i%2 == 0 {
			n.Encode("sqxtun v%d.4h, v%d.4s", vs[i&2], v)
		} else {
			n.Encode("sqxtun2 v%d.8h, v%d.4s", vs[i&2], v)
		}
	}
	n.instruction("uzp1", "16b", vs[0], vs[0], vs[(len(vs)-1)&2])
	n.Apply(Xor, vs[0], vs[0], flip)
	if tail != "" {
		n.lanes("st1", 1, vs[0], a)
		return
	}
	n.Encode("str %s%d, %s", neonSizes[4*len(vs)], vs[0], n.a(a, 4*len(vs)))
}

func (n NEONIntegers) LoadShorts(d Vec, a Address) {
	n.LoadPart(d, a, 8)
	n.Encode("uxtl v%d.8h, v%[1]d.8b", d)
}

func (n NEONIntegers) ShiftRight(d, s Vec, bits int) {
	n.Encode("ushr v%d.4s, v%d.4s, #%d", d, s, bits)
}

// vectorList names consecutive registers.
func vectorList(vs []Vec) string {
	names := make([]string, len(vs))
	for i, v := range vs {
		names[i] = fmt.Sprintf("v%d.16b", v)
	}
	return "{" + strings.Join(names, ", ") + "}"
}

func (n NEONIntegers) JumpIfClear(r Reg, bit any, to string) { n.Emit("TBZ $%v, R%d, %s", bit, r, to) }

func (n NEONIntegers) LoadVectors(vs []Vec, from Reg) {
	n.Encode("ld1 %s, [x%d]", vectorList(vs), from)
}

// firstOf names the first bytes of a vector, for LD1 and ST1.
func (NEONIntegers) firstOf(v Vec, size int) string {
	if size >= 8 {
		return fmt.Sprintf("{v%d.%db}", v, size)
	}
	return fmt.Sprintf("{v%d.%s}[0]", v, neonSizes[size])
}

func (n NEONIntegers) LoadRow(d Vec, size int, from, pitch Reg) {
	n.Encode("ld1 %s, [x%d], x%d", n.firstOf(d, size), from, pitch)
}

func (n NEONIntegers) StoreRow(s Vec, size int, to, pitch Reg) {
	n.Encode("st1 %s, [x%d], x%d", n.firstOf(s, size), to, pitch)
}

func (n NEONIntegers) SplatRow(d Vec, from, pitch Reg) {
	n.Encode("ld1r {v%d.4s}, [x%d], x%d", d, from, pitch)
}

func (n NEONIntegers) Rotate(v Vec, bytes int) {
	n.Encode("ext v%d.16b, v%[1]d.16b, v%[1]d.16b, #%d", v, bytes)
}

var neonByteMnemonics = map[Opcode]string{Max: "umax", Min: "umin", Xor: "eor"}

func (n NEONIntegers) ApplyToBytes(op Opcode, d, s Vec, size int) {
	n.instruction(neonByteMnemonics[op], fmt.Sprint(size, "b"), d, d, s)
}

func (n NEONIntegers) SubtractProduct(d, a, b Vec) { n.instruction("mls", "4s", d, a, b) }

func (NEONIntegers) PrepareRounding(Vec) {}

func (n NEONIntegers) Round(ds, ss []Vec, _ Vec) {
	for i, d := range ds {
		n.Apply(Round, d, ss[i])
	}
}

func (n NEONIntegers) RoundToInt(vs []Vec, _ Vec) {
	for _, v := range vs {
		n.Apply(ToInt, v, v)
	}
}

// Narrow fills the low halves of all the rows before the high ones, each of which waits for its low one.
func (n NEONIntegers) Narrow(t [][]Vec) {
	toShorts := []string{"sqxtn v%d.4h, v%d.4s", "sqxtn2 v%d.8h, v%d.4s"}
	toBytes := []string{"sqxtun v%d.8b, v%d.8h", "sqxtun2 v%d.16b, v%d.8h"}
	for j := range t[0] {
		for _, row := range t {
			n.Encode(toShorts[j%2], row[j&2], row[j])
		}
	}
	for j := 0; j < len(t[0]); j += 2 {
		for _, row := range t {
			n.Encode(toBytes[j/2], row[0], row[j])
		}
	}
}

func (n NEONIntegers) Widen(row []Vec, bytes Vec) {
	n.Encode("uxtl v%d.8h, v%d.8b", row[0], bytes)
	if len(row) > 2 {
		n.Encode("uxtl2 v%d.8h, v%d.16b", row[2], bytes)
	}
	for j := 0; j < len(row); j += 2 {
		n.Encode("uxtl2 v%d.4s, v%d.8h", row[j+1], row[j])
		n.Encode("uxtl v%d.4s, v%[1]d.4h", row[j])
	}
}
