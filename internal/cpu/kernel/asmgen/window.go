package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// A windowKind is a vector.WindowKind that has a kernel for each size of tile.
type windowKind struct {
	name string
	op   asm.Opcode
}

var windowKinds = []windowKind{{"Convolve", asm.MulAdd}, {"MaxPool", asm.Maximum}, {"Sum", asm.Add}}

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
const windowColumn, windowTap, windowAt, windowWeight, windowIn, windowWeights, windowPixel asm.Reg = 1, 2, 3, 4, 5, 6, 7

// tapSize returns the bytes in a vector.Tap.
func (g *generator) tapSize() int { return 2 * g.pointerSize }

// overChannels takes tiles of pixels through their taps, a few vectors of channels at a time. For each tap, or run of
// taps, accumulate finds the input of the first pixel at windowAt and the weights at windowWeight.
func (g *generator) overChannels(op asm.Opcode, pixels, run int, accumulate func(sums tile, spare []asm.Vec, tail bool)) {
	all := g.tile(pixels, g.windowTile.vectors)
	spare := g.take(len(g.free))
	compute := func(sums tile, tail bool) {
		g.startWindow(op, sums, windowColumn, windowWeight)
		g.Set(windowIn, g.p("in"))
		g.Add(windowIn, windowColumn)
		g.Set(windowWeights, g.p("weights"))
		g.Add(windowWeights, windowColumn)
		g.Set(windowTap, g.p("taps"))
		g.repeat("tap", windowTap, asm.Less, g.p("tapsEnd"), func() {
			g.Element(windowAt, windowIn, asm.Address{Base: windowTap})
			if op == asm.MulAdd {
				g.Element(windowWeight, windowWeights, asm.Address{Base: windowTap, Offset: g.pointerSize})
			}
			accumulate(sums, spare, tail)
			g.Add(windowTap, run*g.tapSize())
		})
		if op == asm.Add {
			g.Splat(spare[0], g.p("divisor"))
			for _, v := range slices.Concat(sums...) {
				g.Apply(asm.Div, v, v, spare[0])
			}
		}
		g.finishTile(sums, windowColumn, windowAt, windowTap, spare, tail)
	}

	g.eachWindowBlock(func(vectors int, tail bool) {
		sums := make(tile, pixels)
		for i := range sums {
			sums[i] = all[i][:vectors]
		}
		if op == asm.MulAdd {
			compute(sums, tail)
		} else {
			g.keepingDenormals(func() { compute(sums, tail) })
		}
		g.storeTile(sums, windowColumn, windowAt, windowTap, tail)
		g.Add(windowColumn, vectors*g.size())
	})
}

// eachWindowBlock runs block over the channels of each tile. The block moves windowColumn past its vectors.
func (g *generator) eachWindowBlock(block func(vectors int, tail bool)) {
	g.SetTail(g.p("tail"))
	g.countdown(windowAt, "tiles", func() {
		g.Set(windowColumn, 0)
		g.below("wide", windowColumn, g.p("unrolled"), func() { block(g.windowTile.vectors, false) })
		g.below("narrow", windowColumn, g.p("rest"), func() { block(1, false) })
		g.when(windowAt, "tail", func() { block(1, true) })
		g.advance(windowAt, "in", g.p("inStep"))
		g.nextTile(windowAt)
	})
}

// window combines any taps, with a load for every one of every pixel.
func (g *generator) window(op asm.Opcode, pixels int) {
	g.Set(windowPixel, g.p("inPitch"))
	g.overChannels(op, pixels, 1, func(sums tile, spare []asm.Vec, tail bool) {
		weights, inputs := spare[:len(sums[0])], spare[len(sums[0]):]
		for j := 0; j < len(weights) && op == asm.MulAdd; j++ {
			g.Load(weights[j], asm.Address{Base: windowWeight, Offset: j * g.size()})
		}
		for i, row := range sums {
			for j, sum := range row {
				operand := sum
				if op == asm.MulAdd {
					operand = weights[j]
				}
				input := inputs[(2*i+j)%min(4, len(inputs))]
				g.combine(op, sum, operand, asm.Address{Base: windowAt, Offset: j * g.size()}, input, tail)
			}
			if i < pixels-1 {
				g.Add(windowAt, windowPixel)
			}
		}
	})
}

// windowMean averages the taps of one pixel at a time. It finds their range too, because where that is one value, the
// mean is that value, however the sum has rounded.
func (g *generator) windowMean() {
	divisor := g.take(1)[0]
	compute := func(vectors int, tail bool) []asm.Vec {
		sums, lows, highs := g.take(vectors), g.take(vectors), g.take(vectors)
		for j := range vectors {
			g.Constant(sums[j], 0)
			g.Constant(lows[j], *number(math.Inf(1)).bits)
			g.Constant(highs[j], *number(math.Inf(-1)).bits)
		}

		g.Set(windowIn, g.p("in"))
		g.Add(windowIn, windowColumn)
		g.Set(windowTap, g.p("taps"))
		g.repeat("tap", windowTap, asm.Less, g.p("tapsEnd"), func() {
			g.Element(windowAt, windowIn, asm.Address{Base: windowTap})
			inputs := g.evaluate(&term{from: windowAt}, vectors, tail)
			for j, input := range inputs {
				g.Apply(asm.Add, sums[j], sums[j], input)
				g.Apply(asm.Min, lows[j], lows[j], input)
				g.Apply(asm.Max, highs[j], highs[j], input)
			}
			g.release(inputs...)
			g.Add(windowTap, g.tapSize())
		})

		// The range may have missed a NaN, which the clamp passes on from the sum.
		g.Splat(divisor, g.p("divisor"))
		quotient, low, high := held(sums...).over(held(divisor)), held(lows...), held(highs...)
		means := g.evaluate(apply(asm.IfEqual, low, high, quotient.clamp(low, high), quotient), vectors, tail)
		g.finishTile(tile{means}, windowColumn, windowAt, windowTap, sums, tail)
		g.release(slices.Concat(sums, lows, highs)...)
		return means
	}

	g.eachWindowBlock(func(vectors int, tail bool) {
		var means []asm.Vec
		g.keepingDenormals(func() { means = compute(vectors, tail) })
		g.storeTile(tile{means}, windowColumn, windowAt, windowTap, tail)
		g.release(means...)
		g.Add(windowColumn, vectors*g.size())
	})
}

// slide is a depthwise convolution whose taps come in runs along the line of pixels, so that an input is loaded once
// for all the pixels that read it.
func (g *generator) slide(run, stride int) {
	const inGap, weightGap, in, weight = windowPixel, windowPixel + 1, windowPixel + 2, windowPixel + 3
	g.Set(inGap, g.p("inGap"))
	g.Set(weightGap, g.p("weightGap"))
	g.overChannels(asm.MulAdd, g.slidePixels, run, func(sums tile, spare []asm.Vec, tail bool) {
		together := min(len(sums[0]), (len(spare)-1)/run) // vectors whose weights fit in the registers at once
		inputs := spare[together*run:]
		for first := 0; first < len(sums[0]); first += together {
			g.Set(in, windowAt)
			g.Set(weight, windowWeight)
			for t := range run {
				for j := range together {
					g.Load(spare[j*run+t], asm.Address{Base: weight, Offset: (first + j) * g.size()})
				}
				g.Add(weight, weightGap)
			}
			for x := range (g.slidePixels-1)*stride + run {
				for j := range together {
					input := inputs[(x*together+j)%min(4, len(inputs))]
					g.read(input, asm.Address{Base: in, Offset: (first + j) * g.size()}, tail)
					for i, row := range sums {
						if t := x - i*stride; t >= 0 && t < run {
							g.Apply(asm.MulAdd, row[first+j], input, spare[j*run+t], row[first+j])
						}
					}
				}
				g.Add(in, inGap)
			}
		}
	})
}

func (g *generator) startWindow(op asm.Opcode, sums tile, column, r asm.Reg) {
	if op == asm.MulAdd {
		g.Set(r, g.p("bias"))
		g.Add(r, column)
	}
	for i, row := range sums {
		for j, v := range row {
			switch {
			case i > 0:
				g.Apply(asm.Move, v, sums[0][j])
			case op == asm.MulAdd:
				g.Load(v, asm.Address{Base: r, Offset: j * g.size()})
			case op == asm.Maximum:
				g.Constant(v, *number(math.Inf(-1)).bits)
			default:
				g.Constant(v, 0)
			}
		}
	}
}
