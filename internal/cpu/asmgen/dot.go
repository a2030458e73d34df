package main

import (
	"fmt"
	"slices"
	"strings"
)

// A dotShape is how an instruction set multiplies bytes. Package kernel explains the fields that it shares.
type dotShape struct {
	group, step, offset int
	unit                int // vectors by which a tile grows
}

// dotUnroll is the bytes of each row in one turn of the main loop: a vector on NEON.
const dotUnroll = 16

// An integerMachine emits the instructions for quantised values. Sums are int32.
type integerMachine interface {
	shape() dotShape
	// place sets d to base plus the int at an address; base may be 0 for none.
	place(d, base reg, n address)
	// turn converts a tile between rows and the order in which dot keeps its sums, either way.
	turn(sums tile, spare []vec)
	// dot adds some steps of a product to a tile. The rows are at firstRow and the registers after it, plus k.
	dot(sums tile, spare []vec, firstRow, k, panel reg, steps int)
	// weigh adds to each sum the product of its own byte and the int16 of its column.
	weigh(sums tile, spare []vec, firstRow, k, panel reg)
	// loadBytes puts a byte in each lane. A tail is as long as the field says, and as was given to setTail.
	loadBytes(d vec, a address, tail field)
	// storeBytes stores one, two or four vectors of numbers up to 255, of which a negative one becomes 0, with the bits
	// of flip inverted. It spoils the vectors.
	storeBytes(a address, vs []vec, flip vec, tail field)
	// loadShorts fills a vector with 16-bit numbers from bytes.
	loadShorts(d vec, a address)
	shiftRight(d, s vec, bits int)
}

func (g *generator) integers() integerMachine {
	switch m := g.machine.(type) {
	case avx2:
		return x86Integers{m.x86, g.target}
	case avx512:
		return x86Integers{m.x86, g.target}
	}
	return neonIntegers{g.machine.(neon), g.target.name}
}

func (g *generator) dots() string {
	var table strings.Builder
	shape := g.integers().shape()
	kinds := []string{"Across", "Along", "Greatest"}
	if g.base != "" { // an extension has only what it can do better
		kinds = kinds[:map[string]int{"amd64": 2, "arm64": 1}[g.target.arch]]
	}
	for _, kind := range kinds {
		table.WriteString(kind + ": {\n")
		for rows := 2; rows <= tileRows; rows += 2 {
			table.WriteString("{")
			for vectors := shape.unit; vectors <= g.tileVectors; vectors += shape.unit {
				name := fmt.Sprintf("dot_%s_%dx%d", strings.ToLower(kind), rows, vectors*g.lanes)
				table.WriteString(g.kernel(name, "dotArgs", func() { g.dot(kind, rows, vectors) }) + ", ")
			}
			table.WriteString("},\n")
		}
		table.WriteString("},\n")
	}
	return fmt.Sprintf("Dots: Dots{\nGroup: %d, Step: %d, Offset: %d, Unit: %d,\ntiles: [dotKinds][TileRows / 2][]func(*dotArgs){\n%s},\n},\n",
		shape.group, shape.step, shape.offset, shape.unit*g.lanes, &table)
}

// dot computes tiles of rows, which it reads in place, for one panel.
func (g *generator) dot(kind string, rows, vectors int) {
	const k, end, panel, tap, ahead, aheadStep, firstRow reg = 1, 2, 3, 4, 5, 6, 7
	// The spare registers are the lowest, since NEON picks a 16-bit lane from only the first sixteen.
	m, spare := g.integers(), g.take(len(g.free)-rows*vectors)
	sums := g.tile(rows, vectors)
	if g.vectors < 16 {
		spare = append(spare, 15) // there are no tails, and so no mask
	}
	shape, columns := m.shape(), vectors*g.lanes
	multiply := func(steps int) {
		m.dot(sums, spare, firstRow, k, panel, steps)
		g.add(panel, steps*columns*shape.group)
		g.add(k, steps*shape.step)
	}
	eachTap := map[string]func(){
		"Across": func() {
			g.set(end, k)
			g.add(end, g.p("unrolled"))
			g.below("depth", k, end, func() {
				for offset := 0; offset < columns*shape.group; offset += cacheLine {
					g.prefetch(address{base: ahead, offset: offset}, false)
				}
				g.add(ahead, aheadStep)
				multiply(dotUnroll / shape.step)
			})
			g.add(end, g.p("rest"))
			g.below("rest", k, end, func() { multiply(1) })
		},
		"Along": func() {
			m.weigh(sums, spare, firstRow, k, panel)
			g.add(panel, 2*columns)
		},
		"Greatest": func() {
			for i, row := range sums {
				for j, sum := range row {
					m.loadBytes(spare[j], address{firstRow + reg(i), k, j * g.lanes}, "")
					g.apply(opMaxInt, sum, sum, spare[j])
				}
			}
		},
	}[kind]
	turn := func() {
		if kind == "Across" {
			m.turn(sums, spare)
		}
	}
	g.set(ahead, g.p("ahead"))
	g.set(aheadStep, g.p("aheadStep"))
	g.countdown(k, "tiles", func() {
		g.set(k, g.p("starts"))
		g.set(end, g.p("in"))
		for i := range rows {
			m.place(firstRow+reg(i), end, address{base: k, offset: 8 * i})
		}
		g.advance(k, "starts", 8*rows)
		g.set(k, g.p("initial"))
		for _, row := range sums {
			for j, v := range row {
				g.load(v, address{base: k, offset: j * g.size()})
			}
		}
		turn()
		g.set(panel, g.p("weights"))
		g.set(tap, g.p("taps"))
		g.repeat("tap", tap, less, g.p("tapsEnd"), func() {
			m.place(k, 0, address{base: tap})
			eachTap()
			g.add(tap, 8)
		})
		turn()
		g.storeSums(sums, spare, k, end)
	})
	g.save(g.p("ahead"), ahead)
}

// storeSums stores a tile as it is, or if there is a scale as the codes that kernel.Codes describes.
func (g *generator) storeSums(sums tile, spare []vec, r, pitch reg) {
	eachRow := func(store func(row []vec)) {
		g.set(r, g.p("out"))
		g.set(pitch, g.p("pitch"))
		for _, row := range sums {
			store(row)
			g.add(r, pitch)
		}
		g.save(g.p("out"), r)
	}
	done := g.listing.name("stored")
	g.when(r, "scale", func() {
		scale, bias, bound := spare[0], spare[1], spare[2]
		g.set(pitch, g.p("bias"))
		g.splat(bound, g.p("high"))
		for j := range sums[0] {
			g.load(scale, address{base: r, offset: j * g.size()})
			g.load(bias, address{base: pitch, offset: j * g.size()})
			for i, row := range sums {
				value := row[j]
				if g.apply(opToFloat, row[j], row[j]); g.byLane {
					value = spare[3+i%4]
				}
				g.apply(opMulAdd, value, row[j], scale, bias)
				g.apply(opMin, row[j], bound, value)
			}
		}
		g.when(r, "hasLow", func() {
			g.splat(bound, g.p("low"))
			for _, v := range slices.Concat(sums...) {
				g.apply(opMax, v, bound, v)
			}
		})
		g.splat(bound, g.p("flip"))
		eachRow(func(row []vec) {
			for _, v := range row {
				g.apply(opToInt, v, v)
			}
			if len(row) == 3 {
				g.integers().storeBytes(address{base: r, offset: 2 * g.lanes}, row[2:], bound, "")
				row = row[:2]
			}
			g.integers().storeBytes(address{base: r}, row, bound, "")
		})
		g.jump(done)
	})
	eachRow(func(row []vec) {
		for j, v := range row {
			g.store(address{base: r, offset: j * g.size()}, v)
		}
	})
	g.label(done)
}
