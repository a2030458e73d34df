package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A windowKind is a vector.WindowKind that has a kernel for each size of tile.
type windowKind struct {
	name string
	op   opcode
}

var windowKinds = []windowKind{{"Convolve", opMulAdd}, {"MaxPool", opMaximum}, {"Sum", opAdd}}

func (g *generator) windowFamily() string {
	return g.windowFields(windowKinds) + fmt.Sprintf("mean: %s,\n", g.kernel("window_mean", "tileArgs", g.windowMean))
}

// windowFields writes the kernels of some kinds and those that slide, and returns the fields that list them.
func (g *generator) windowFields(kinds []windowKind) string {
	var windows, slides strings.Builder
	for _, kind := range kinds {
		windows.WriteString(kind.name + ": {")
		for pixels := 1; pixels <= g.windowTile.rows; pixels++ {
			name := fmt.Sprintf("window_%s_%d", strings.ToLower(kind.name), pixels)
			windows.WriteString(g.kernel(name, "tileArgs", func() { g.window(kind.op, pixels) }) + ", ")
		}
		windows.WriteString("},\n")
	}

	for _, run := range []int{3, 5} {
		fmt.Fprintf(&slides, "%d: {", run)
		for stride := 1; stride <= 2; stride++ {
			name := g.kernel(fmt.Sprintf("window_slide_%ds%d", run, stride), "tileArgs", func() { g.slide(run, stride) })
			fmt.Fprintf(&slides, "%d: %s, ", stride, name)
		}
		slides.WriteString("},\n")
	}
	return fmt.Sprintf("windowVectors: %d,\nwindow: [Mean][]func(*tileArgs){\n%s},\n"+
		"slidePixels: %d,\nslide: [6][3]func(*tileArgs){\n%s},\n", g.windowTile.vectors, &windows, g.slidePixels, &slides)
}

// The registers of a window. Those from windowPixel up are each kernel's own.
const windowColumn, windowTap, windowAt, windowWeight, windowIn, windowWeights, windowPixel reg = 1, 2, 3, 4, 5, 6, 7

// tapSize returns the bytes in a vector.Tap.
func (g *generator) tapSize() int { return 2 * g.pointerSize }

// overChannels takes tiles of pixels through their taps, a few vectors of channels at a time. For each tap, or run of
// taps, accumulate finds the input of the first pixel at windowAt and the weights at windowWeight.
func (g *generator) overChannels(op opcode, pixels, run int, accumulate func(sums tile, spare []vec, tail bool)) {
	all := g.tile(pixels, g.windowTile.vectors)
	spare := g.take(len(g.free))
	compute := func(sums tile, tail bool) {
		g.startWindow(op, sums, windowColumn, windowWeight)
		g.set(windowIn, g.p("in"))
		g.add(windowIn, windowColumn)
		g.set(windowWeights, g.p("weights"))
		g.add(windowWeights, windowColumn)
		g.set(windowTap, g.p("taps"))
		g.repeat("tap", windowTap, less, g.p("tapsEnd"), func() {
			g.element(windowAt, windowIn, address{base: windowTap})
			if op == opMulAdd {
				g.element(windowWeight, windowWeights, address{base: windowTap, offset: g.pointerSize})
			}
			accumulate(sums, spare, tail)
			g.add(windowTap, run*g.tapSize())
		})
		if op == opAdd {
			g.splat(spare[0], g.p("divisor"))
			for _, v := range slices.Concat(sums...) {
				g.apply(opDiv, v, v, spare[0])
			}
		}
		g.finishTile(sums, windowColumn, windowAt, windowTap, spare, tail)
	}

	g.eachWindowBlock(func(vectors int, tail bool) {
		sums := make(tile, pixels)
		for i := range sums {
			sums[i] = all[i][:vectors]
		}
		if op == opMulAdd {
			compute(sums, tail)
		} else {
			g.keepingDenormals(func() { compute(sums, tail) })
		}
		g.storeTile(sums, windowColumn, windowAt, windowTap, tail)
		g.add(windowColumn, vectors*g.size())
	})
}

// eachWindowBlock runs block over the channels of each tile. The block moves windowColumn past its vectors.
func (g *generator) eachWindowBlock(block func(vectors int, tail bool)) {
	g.setTail(g.p("tail"))
	g.countdown(windowAt, "tiles", func() {
		g.set(windowColumn, 0)
		g.below("wide", windowColumn, g.p("unrolled"), func() { block(g.windowTile.vectors, false) })
		g.below("narrow", windowColumn, g.p("rest"), func() { block(1, false) })
		g.when(windowAt, "tail", func() { block(1, true) })
		g.advance(windowAt, "in", g.p("inStep"))
		g.nextTile(windowAt)
	})
}

// window combines any taps, with a load for every one of every pixel.
func (g *generator) window(op opcode, pixels int) {
	g.set(windowPixel, g.p("inPitch"))
	g.overChannels(op, pixels, 1, func(sums tile, spare []vec, tail bool) {
		weights, inputs := spare[:len(sums[0])], spare[len(sums[0]):]
		for j := 0; j < len(weights) && op == opMulAdd; j++ {
			g.load(weights[j], address{base: windowWeight, offset: j * g.size()})
		}
		for i, row := range sums {
			for j, sum := range row {
				operand := sum
				if op == opMulAdd {
					operand = weights[j]
				}
				input := inputs[(2*i+j)%min(4, len(inputs))]
				g.combine(op, sum, operand, address{base: windowAt, offset: j * g.size()}, input, tail)
			}
			if i < pixels-1 {
				g.add(windowAt, windowPixel)
			}
		}
	})
}

// windowMean averages the taps of one pixel at a time. It finds their range too, because where that is one value, the
// mean is that value, however the sum has rounded.
func (g *generator) windowMean() {
	divisor := g.take(1)[0]
	compute := func(vectors int, tail bool) []vec {
		sums, lows, highs := g.take(vectors), g.take(vectors), g.take(vectors)
		for j := range vectors {
			g.constant(sums[j], 0)
			g.constant(lows[j], *number(math.Inf(1)).bits)
			g.constant(highs[j], *number(math.Inf(-1)).bits)
		}

		g.set(windowIn, g.p("in"))
		g.add(windowIn, windowColumn)
		g.set(windowTap, g.p("taps"))
		g.repeat("tap", windowTap, less, g.p("tapsEnd"), func() {
			g.element(windowAt, windowIn, address{base: windowTap})
			inputs := g.evaluate(&term{from: windowAt}, vectors, tail)
			for j, input := range inputs {
				g.apply(opAdd, sums[j], sums[j], input)
				g.apply(opMin, lows[j], lows[j], input)
				g.apply(opMax, highs[j], highs[j], input)
			}
			g.release(inputs...)
			g.add(windowTap, g.tapSize())
		})

		// The range may have missed a NaN, which the clamp passes on from the sum.
		g.splat(divisor, g.p("divisor"))
		quotient, low, high := held(sums...).over(held(divisor)), held(lows...), held(highs...)
		means := g.evaluate(apply(opIfEqual, low, high, quotient.clamp(low, high), quotient), vectors, tail)
		g.finishTile(tile{means}, windowColumn, windowAt, windowTap, sums, tail)
		g.release(slices.Concat(sums, lows, highs)...)
		return means
	}

	g.eachWindowBlock(func(vectors int, tail bool) {
		var means []vec
		g.keepingDenormals(func() { means = compute(vectors, tail) })
		g.storeTile(tile{means}, windowColumn, windowAt, windowTap, tail)
		g.release(means...)
		g.add(windowColumn, vectors*g.size())
	})
}

// slide is a depthwise convolution whose taps come in runs along the line of pixels, so that an input is loaded once
// for all the pixels that read it.
func (g *generator) slide(run, stride int) {
	const inGap, weightGap, in, weight = windowPixel, windowPixel + 1, windowPixel + 2, windowPixel + 3
	g.set(inGap, g.p("inGap"))
	g.set(weightGap, g.p("weightGap"))
	g.overChannels(opMulAdd, g.slidePixels, run, func(sums tile, spare []vec, tail bool) {
		together := min(len(sums[0]), (len(spare)-1)/run) // vectors whose weights fit in the registers at once
		inputs := spare[together*run:]
		for first := 0; first < len(sums[0]); first += together {
			g.set(in, windowAt)
			g.set(weight, windowWeight)
			for t := range run {
				for j := range together {
					g.load(spare[j*run+t], address{base: weight, offset: (first + j) * g.size()})
				}
				g.add(weight, weightGap)
			}
			for x := range (g.slidePixels-1)*stride + run {
				for j := range together {
					input := inputs[(x*together+j)%min(4, len(inputs))]
					g.read(input, address{base: in, offset: (first + j) * g.size()}, tail)
					for i, row := range sums {
						if t := x - i*stride; t >= 0 && t < run {
							g.apply(opMulAdd, row[first+j], input, spare[j*run+t], row[first+j])
						}
					}
				}
				g.add(in, inGap)
			}
		}
	})
}

func (g *generator) startWindow(op opcode, sums tile, column, r reg) {
	if op == opMulAdd {
		g.set(r, g.p("bias"))
		g.add(r, column)
	}
	for i, row := range sums {
		for j, v := range row {
			switch {
			case i > 0:
				g.apply(opMove, v, sums[0][j])
			case op == opMulAdd:
				g.load(v, address{base: r, offset: j * g.size()})
			case op == opMaximum:
				g.constant(v, *number(math.Inf(-1)).bits)
			default:
				g.constant(v, 0)
			}
		}
	}
}
