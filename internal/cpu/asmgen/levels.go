package main

import (
	"fmt"
	"strings"
)

// A stream is an operand of levelArgs: its pointer, its field, and the bytes in an element.
type stream struct {
	pointer reg
	name    string
	width   int
	pitched bool // otherwise every row reads the same
}

var (
	levelSums     = stream{2, "in", 4, true}
	levelScale    = stream{3, "scale", 4, false}
	levelBias     = stream{4, "bias", 4, false}
	levelZeros    = stream{7, "zeros", 4, false}
	levelResidual = stream{8, "residual", 1, true}
)

func levelOut(width int) stream { return stream{rowOut, "out", width, true} }

func (s stream) term() *term { return &term{from: s.pointer} }

func (g *generator) levels() string {
	var table strings.Builder
	for _, result := range []string{"Sums", "Reals", "Codes", "Recodes"} {
		table.WriteString(result + ": {")
		for _, suffix := range []string{"", "_centred"} {
			table.WriteString(g.kernel("level_"+strings.ToLower(result)+suffix, "levelArgs", func() {
				g.level(result, suffix != "")
			}) + ", ")
		}
		table.WriteString("},\n")
	}
	return fmt.Sprintf("levels: [results][2]func(*levelArgs){\n%s},\ndecode: %s,\nencode: %s,\nwiden: %s,\n", &table,
		g.kernel("decode", "levelArgs", g.decode), g.kernel("encode", "levelArgs", g.encode),
		g.kernel("widen", "levelArgs", g.widen))
}

// given returns a field in a register of its own.
func (g *generator) given(name string) *term {
	v := g.take(1)[0]
	g.splat(v, g.p(name))
	return held(v)
}

// walk runs begin for each row, and body along it: for several vectors at a time, then for fewer, then for the tail.
func (g *generator) walk(streams []stream, begin func(), body func(count int, tail field)) {
	g.countdown(rowSpare, "rows", func() {
		for _, s := range streams {
			if g.set(s.pointer, g.p(s.name)); s.pitched {
				g.advance(rowSpare, s.name, g.p(s.name+"Pitch"))
			}
		}
		begin()
		g.set(rowLeft, g.p("vectors"))
		for count := g.tileVectors; count > 0; count /= 2 {
			g.unless(rowLeft, less, count, func() {
				g.repeat("sweep", rowLeft, atLeast, count, func() {
					body(count, "")
					for _, s := range streams {
						g.add(s.pointer, count*g.lanes*s.width)
					}
					g.add(rowLeft, -count)
				})
			})
		}
		g.when(rowSpare, "tail", func() { body(1, g.p("tail")) })
	})
}

// readBytes returns registers with the next bytes of a stream, which the caller releases.
func (g *generator) readBytes(s stream, count int, tail field) []vec {
	vs := g.take(count)
	for i, v := range vs {
		g.integers().loadBytes(v, address{base: s.pointer, offset: i * g.lanes}, tail)
	}
	return vs
}

// level turns sums into a result. All but the residual and the output are padded to whole vectors.
func (g *generator) level(result string, centred bool) {
	g.setTail(g.p("tail"))
	streams, value, begin := []stream{levelOut(4), levelSums}, levelSums.term(), func() {}
	if centred {
		total := g.take(1)[0]
		streams, value = append(streams, levelZeros), apply(opSubInt, value, apply(opMulInt, levelZeros.term(), held(total)))
		begin = func() {
			g.set(rowLeft, g.p("totals"))
			g.loadOne(total, address{base: rowLeft})
			g.advance(rowSpare, "totals", g.p("totalsPitch"))
		}
	}
	if result != "Sums" {
		streams, value = append(streams, levelScale, levelBias), apply(opToFloat, value).mulAdd(levelScale.term(), levelBias.term())
	}
	if result == "Sums" || result == "Reals" {
		g.walk(streams, begin, func(count int, tail field) {
			results := g.evaluate(value, count, false)
			g.writeOut(results, tail != "")
			g.release(results...)
		})
		return
	}
	streams[0], value = levelOut(1), value.clamp(g.given("low"), g.given("high"))
	flip := g.given("flip").held[0]
	codes := func(count int, _ field) []vec { return g.evaluate(apply(opToInt, value), count, false) }
	if result == "Recodes" {
		streams = append(streams, levelResidual)
		first := apply(opRound, value).mulAdd(g.given("gain"), g.given("shift"))
		gain, least, most := g.given("residualGain"), g.given("least"), g.given("most")
		codes = func(count int, tail field) []vec {
			vs, others := g.evaluate(first, count, false), g.readBytes(levelResidual, count, tail)
			for i, v := range vs {
				g.apply(opToFloat, others[i], others[i])
				g.apply(opMulAdd, v, others[i], gain.held[0], v)
				g.apply(opMax, v, least.held[0], v)
				g.apply(opMin, v, most.held[0], v)
				g.apply(opToInt, v, v)
			}
			g.release(others...)
			return vs
		}
	}
	g.walk(streams, begin, func(count int, tail field) { g.writeBytes(codes(count, tail), flip, tail) })
}

func (g *generator) writeBytes(vs []vec, flip vec, tail field) {
	g.integers().storeBytes(address{base: rowOut}, vs, flip, tail)
	g.release(vs...)
}

// decode turns bytes into floats: the byte with the bits of flip inverted, plus shift.
func (g *generator) decode() {
	g.setTail(g.p("tail"))
	in, flip, shift := stream{rowA, "in", 1, true}, g.given("flip"), g.given("shift")
	g.walk([]stream{levelOut(4), in}, func() {}, func(count int, tail field) {
		codes := g.readBytes(in, count, tail)
		results := g.evaluate(apply(opToFloat, apply(opXor, held(codes...), flip)).plus(shift), count, false)
		g.writeOut(results, tail != "")
		g.release(append(results, codes...)...)
	})
}

// encode turns whole numbers that fit a byte, once shifted, into bytes.
func (g *generator) encode() {
	g.setTail(g.p("tail"))
	flip, shift := g.given("flip").held[0], g.given("shift")
	g.walk([]stream{levelOut(1), levelSums}, func() {}, func(count int, tail field) {
		g.writeBytes(g.evaluate(apply(opToInt, levelSums.term().plus(shift)), count, tail != ""), flip, tail)
	})
}

// widen turns bytes into whole vectors of 16-bit numbers.
func (g *generator) widen() {
	flip := g.given("flip").held[0]
	g.walk([]stream{levelOut(4), {rowA, "in", 2, true}}, func() {}, func(count int, tail field) {
		vs := g.take(count)
		for i := 0; i < count && tail == ""; i++ {
			g.integers().loadShorts(vs[i], address{base: rowA, offset: 2 * i * g.lanes})
			g.apply(opXor, vs[i], vs[i], flip)
			g.store(address{base: rowOut, offset: i * g.size()}, vs[i])
		}
		g.release(vs...)
	})
}

// quantised is the element-wise function, whose bounds are fields.
func (g *generator) quantised() {
	pointers, bounds := []reg{rowOut, rowA, rowB, rowC}, g.take(2)
	g.splat(bounds[0], g.p("x"))
	g.splat(bounds[1], g.p("y"))
	low, level := held(bounds[0]), apply(opRound, (&term{from: rowA}).over(&term{from: rowB})).plus(&term{from: rowC})
	g.eachRow(pointers, func() {
		g.mapRow(g.interleave(), pointers, apply(opMin, held(bounds[1]), apply(opIfLess, low, level, level, low)))
	})
}
