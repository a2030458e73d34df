package main

import (
	"fmt"
	"slices"
	"strings"
)

// depthwiseSums is the most sums that a depthwise kernel keeps: enough for two rows of a 5×5 filter.
const depthwiseSums = 10

func (g *generator) depthwises() string {
	var table strings.Builder
	for _, size := range []int{3, 5, 7} {
		fmt.Fprintf(&table, "%d: {\n", size)
		for stride := 1; stride <= 2; stride++ {
			fmt.Fprintf(&table, "%d: {", stride)
			for rows := 1; rows <= 2 && rows*overlap(size, stride) <= depthwiseSums; rows++ {
				table.WriteString(g.kernel(fmt.Sprintf("depthwise_%ds%d_%d", size, stride, rows), "depthwiseArgs", func() {
					g.newSquare(size, stride, rows).overChannels()
				}) + ", ")
			}
			table.WriteString("},\n")
		}
		table.WriteString("},\n")
	}
	return fmt.Sprintf("depthwise: [largestFilter + 1][3][2]func(*depthwiseArgs){\n%s},\n", &table)
}

// overlap returns how many windows along a row can hold one input.
func overlap(size, stride int) int { return (size + stride - 1) / stride }

// A square is a depthwise kernel in the making. It takes one vector of channels along one or two rows of the output. Each
// column of the input is loaded once and added to all the windows that hold it, and the oldest of those is then stored.
// What lies outside the image is jumped over.
type square struct {
	*generator
	size, stride int
	sums         tile  // by row, from the oldest window
	held         []vec // the first taps, then the bounds, as far as registers last; the rest, and the bias, are in scratch
	input, spare vec
}

const (
	squareColumn, squarePixel, squareRow, squareOut, squareScratch reg = 1, 2, 3, 4, 5
	squareWidth, squarePitch, squareStep, squareFirst, squareEnd   reg = 6, 7, 8, 9, 10
	squareWarm, squareStop                                         reg = 11, 12
)

func (g *generator) newSquare(size, stride, rows int) square {
	s := square{generator: g, size: size, stride: stride, sums: g.tile(rows, overlap(size, stride)), input: g.take(1)[0]}
	if g.byLane {
		s.spare = g.take(1)[0]
	}
	s.held = g.take(min(len(g.free), size*size+2))
	return s
}

func (s square) slot(i int) address {
	return address{base: squareScratch, offset: i * s.generator.size()}
}

// keep puts constant number i in its register or its slot.
func (s square) keep(i int, load func(vec)) {
	if i < len(s.held) {
		load(s.held[i])
		return
	}
	load(s.input)
	s.store(s.slot(i), s.input)
}

// fetch returns a register with constant number i, which is into unless it has one of its own.
func (s square) fetch(i int, into vec) vec {
	if i < len(s.held) {
		return s.held[i]
	}
	s.load(into, s.slot(i))
	return into
}

func (s square) setLimits() {
	for i, name := range []string{"scratch", "width", "inPitch", "inStep", "firstRow", "endRow", "warm", "stop"} {
		s.set(squareScratch+reg(i), s.p(name))
	}
}

func (s square) overChannels() {
	s.setTail(s.p("tail"))
	s.setLimits()
	for i, name := range []string{"low", "high"} {
		s.keep(s.size*s.size+i, func(v vec) { s.splat(v, s.p(name)) })
	}
	s.when(squareRow, "vectors", func() {
		s.countdown(squareRow, "vectors", func() {
			s.line(false)
			for _, name := range []string{"in", "out", "weights", "bias"} {
				s.advance(squareRow, name, s.generator.size())
			}
		})
	})
	s.when(squareRow, "tail", func() { s.line(true) })
}

func (s square) line(tail bool) {
	s.set(squareRow, s.p("weights"))
	for tap := range s.size * s.size {
		s.keep(tap, func(v vec) { s.load(v, address{base: squareRow}) })
		s.add(squareRow, s.p("weightPitch"))
	}
	s.set(squareRow, s.p("bias"))
	s.load(s.input, address{base: squareRow})
	s.store(s.slot(s.size*s.size+2), s.input)
	for _, sum := range slices.Concat(s.sums...) {
		s.begin(sum)
	}
	s.set(squareColumn, s.p("column"))
	s.set(squarePixel, s.p("in"))
	s.set(squareOut, s.p("out"))
	// The sums of a small filter change their roles by unrolling. In a large one, moving them costs little.
	windows, done := len(s.sums[0]), s.listing.name("done")
	s.repeat("window", squareColumn, less, squareStop, func() {
		if s.size > 3 {
			s.window(0, tail)
			for _, row := range s.sums {
				for i := 1; i < windows; i++ {
					s.apply(opMove, row[i-1], row[i])
				}
				s.begin(row[windows-1])
			}
			return
		}
		for oldest := range windows {
			s.window(oldest, tail)
			for _, row := range s.sums {
				s.begin(row[oldest])
			}
			if oldest < windows-1 {
				s.jumpIf(squareColumn, atLeast, squareStop, done)
			}
		}
		if !tail {
			s.unless(squareColumn, atLeast, s.p("inner"), s.interior)
		}
	})
	if s.size <= 3 {
		s.label(done)
	}
}

// interior runs the unrolled windows where nothing is outside the image, without their tests.
func (s square) interior() {
	const outStep, outPitch, inner = squareFirst, squareEnd, squareWarm
	s.set(outStep, s.p("outStep"))
	s.set(outPitch, s.p("outPitch"))
	s.set(inner, s.p("inner"))
	steps := []reg{0, squareStep, squareWidth, squareStop, squareRow} // from the first row to each
	loop := func(clamps bool) {
		for y := 2; y < s.height(); y++ {
			s.set(steps[y], steps[y-1])
			s.add(steps[y], squareStep)
		}
		s.repeat("interior", squareColumn, less, inner, func() {
			for oldest := range s.sums[0] {
				for last := s.size - s.stride; last < s.size; last++ {
					for y := range s.height() {
						s.load(s.input, address{base: squarePixel, index: steps[y]})
						s.spread(oldest, y, last)
					}
					s.add(squarePixel, squarePitch)
				}
				if clamps {
					s.clamp(oldest)
				}
				for i, row := range s.sums {
					s.store(address{base: squareOut, index: outStep * reg(i)}, row[oldest])
					s.begin(row[oldest])
				}
				s.add(squareOut, outPitch)
			}
			s.add(squareColumn, len(s.sums[0])*s.stride)
		})
	}
	s.when(squareRow, "clamps", func() { loop(true) })
	s.unless(squareColumn, atLeast, inner, func() { loop(false) })
	s.setLimits()
}

// begin sets a sum to the bias. A load leaves the pipes to the arithmetic, which on some cores a move does not.
func (s square) begin(sum vec) { s.load(sum, s.slot(s.size*s.size+2)) }

func (s square) clamp(oldest int) {
	for i, op := range []opcode{opMax, opMin} {
		bound := s.fetch(s.size*s.size+i, s.input)
		for _, row := range s.sums {
			s.apply(op, row[oldest], bound, row[oldest])
		}
	}
}

// window takes the last columns of the oldest window, and stores it unless it is one before the first.
func (s square) window(oldest int, tail bool) {
	for last := s.size - s.stride; last < s.size; last++ {
		s.unless(squareColumn, less, 0, func() {
			s.unless(squareColumn, atLeast, squareWidth, func() { s.column(oldest, last, tail) })
		})
		s.add(squareColumn, 1)
		s.add(squarePixel, squarePitch)
	}
	s.unless(squareColumn, less, squareWarm, func() {
		s.when(squareRow, "clamps", func() { s.clamp(oldest) })
		if s.write(address{base: squareOut}, s.sums[0][oldest], tail); len(s.sums) > 1 {
			s.set(squareRow, s.p("outStep"))
			s.write(address{base: squareOut, index: squareRow}, s.sums[1][oldest], tail)
		}
		s.add(squareOut, s.p("outPitch"))
	})
}

// height returns the rows of the input that the windows cover.
func (s square) height() int { return (len(s.sums)-1)*s.stride + s.size }

// column adds a column of the input, which is at x in the oldest window, to the sums.
func (s square) column(oldest, x int, tail bool) {
	s.set(squareRow, squarePixel)
	for y := range s.height() {
		add := func() {
			s.read(s.input, address{base: squareRow}, tail)
			s.spread(oldest, y, x)
		}
		switch {
		case y < s.size/2:
			s.unless(squareFirst, atLeast, y+1, add)
		case y >= s.height()-s.size/2:
			s.unless(squareEnd, less, y+1, add)
		default:
			add()
		}
		if y < s.height()-1 {
			s.add(squareRow, squareStep)
		}
	}
}

// spread adds the input, which is at y and x in the oldest window of the first row, to every window that holds it.
func (s square) spread(oldest, y, x int) {
	for i, row := range s.sums {
		for younger := 0; younger*s.stride <= x && y >= i*s.stride && y < i*s.stride+s.size; younger++ {
			sum, tap := row[(oldest+younger)%len(row)], (y-i*s.stride)*s.size+x-younger*s.stride
			if tap < len(s.held) {
				s.apply(opMulAdd, sum, s.input, s.held[tap], sum)
			} else {
				s.applyFrom(opMulAdd, sum, s.input, s.slot(tap), s.spare)
			}
		}
	}
}
