package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) depthwiseFamily() string {
	var table strings.Builder
	for _, size := range []int{3, 5, 7} {
		fmt.Fprintf(&table, "%d: {\n", size)
		for stride := 1; stride <= 2; stride++ {
			fmt.Fprintf(&table, "%d: {", stride)
			for rows := 1; rows <= 2 && rows*overlap(size, stride) <= g.depthwiseSums; rows++ {
				table.WriteString(g.kernel(fmt.Sprintf("depthwise_%ds%d_%d", size, stride, rows), "depthwiseArgs", func() {
					g.newDepthwiseKernel(size, stride, rows).overChannels()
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

// A depthwiseKernel is one in the making. It takes one vector of channels along one or two rows of the output. Each
// column of the input is loaded once and added to all the windows that hold it, and the oldest of those is then stored.
// What lies outside the image is jumped over.
type depthwiseKernel struct {
	*generator
	size, stride int
	sums         tile      // by row, from the oldest window
	held         []asm.Vec // the first taps, then the bounds, while registers last; the rest and the bias are in scratch
	inputs       tile      // the columns that a window adds, for a target with in-order cores; nil if registers do not last

	nextInput, nextSpare func() asm.Vec // the temporaries for an input, and for a tap from the scratch
}

// The general registers. Those from dwScratch on hold the fields that setLimits lists.
const (
	dwColumn asm.Reg = iota + 1
	dwPixel
	dwRow
	dwOut
	dwScratch
	dwWidth
	dwPitch
	dwStep
	dwFirstRow
	dwEndRow
	dwFirstEnd
	dwLastEnd
)

func (g *generator) newDepthwiseKernel(size, stride, rows int) depthwiseKernel {
	k := depthwiseKernel{generator: g, size: size, stride: stride, sums: g.tile(rows, overlap(size, stride))}
	inputs, spares := 1, 3 // where instructions are scheduled
	if besideTaps := len(g.free) - size*size; besideTaps > 0 {
		inputs, spares = besideTaps, 0
	}
	k.nextInput = g.temporaries(1, inputs)
	k.nextSpare = k.nextInput // x86 multiplies by memory, and leaves the spare alone
	if g.byLane {
		k.nextSpare = g.temporaries(1, spares)
	}

	k.held = g.take(min(len(g.free), size*size+2))
	if len(g.pipelines) > 0 && size == 3 && len(g.free) >= stride*k.height() {
		k.inputs = g.tile(stride, k.height())
	}
	return k
}

func (k depthwiseKernel) slot(i int) asm.Address {
	return asm.Address{Base: dwScratch, Offset: i * k.generator.size()}
}

// The constants are numbered: the taps, then the two bounds, then the bias.

// keepConstant puts constant number i in its register or its slot.
func (k depthwiseKernel) keepConstant(i int, load func(asm.Vec)) {
	if i < len(k.held) {
		load(k.held[i])
		return
	}
	v := k.nextInput()
	load(v)
	k.Store(k.slot(i), v)
}

// constantIn returns a register with constant number i, which is into unless it has one of its own.
func (k depthwiseKernel) constantIn(i int, into asm.Vec) asm.Vec {
	if i < len(k.held) {
		return k.held[i]
	}
	k.Load(into, k.slot(i))
	return into
}

func (k depthwiseKernel) setLimits() {
	for i, name := range []string{"scratch", "width", "inPitch", "inStep", "firstRow", "endRow", "firstEnd", "lastEnd"} {
		k.Set(dwScratch+asm.Reg(i), k.p(name))
	}
}

func (k depthwiseKernel) overChannels() {
	k.SetTail(k.p("tail"))
	k.setLimits()
	for i, name := range []string{"low", "high"} {
		k.keepConstant(k.size*k.size+i, func(v asm.Vec) { k.Splat(v, k.p(name)) })
	}
	k.when(dwRow, "vectors", func() {
		k.countdown(dwRow, "vectors", func() {
			k.line(false)
			for _, name := range []string{"in", "out", "weights", "bias"} {
				k.advance(dwRow, name, k.generator.size())
			}
		})
	})
	k.when(dwRow, "tail", func() { k.line(true) })
}

func (k depthwiseKernel) line(tail bool) {
	k.Set(dwRow, k.p("weights"))
	for tap := range k.size * k.size {
		k.keepConstant(tap, func(v asm.Vec) { k.Load(v, asm.Address{Base: dwRow}) })
		k.Add(dwRow, k.p("weightPitch"))
	}
	k.Set(dwRow, k.p("bias"))
	bias := k.nextInput()
	k.Load(bias, asm.Address{Base: dwRow})
	k.Store(k.slot(k.size*k.size+2), bias)
	for _, sum := range slices.Concat(k.sums...) {
		k.begin(sum)
	}
	k.Set(dwColumn, k.p("column"))
	k.Set(dwPixel, k.p("in"))
	k.Set(dwOut, k.p("out"))
	// The sums of a small filter change their roles by unrolling. In a large one, moving them costs little.
	windows, done := len(k.sums[0]), k.NewLabel("done")
	k.repeat("window", dwColumn, asm.Less, dwLastEnd, func() {
		if k.size > 3 {
			k.window(0, tail)
			for _, row := range k.sums {
				for i := 1; i < windows; i++ {
					k.Apply(asm.Move, row[i-1], row[i])
				}
				k.begin(row[windows-1])
			}
			return
		}
		for oldest := range windows {
			k.window(oldest, tail)
			for _, row := range k.sums {
				k.begin(row[oldest])
			}
			if oldest < windows-1 {
				k.JumpIf(dwColumn, asm.AtLeast, dwLastEnd, done)
			}
		}
		if !tail {
			k.unless(dwColumn, asm.AtLeast, k.p("interiorEnd"), k.interior)
		}
	})
	if k.size <= 3 {
		k.Label(done)
	}
}

// begin sets a sum to the bias. A load leaves the pipes to the arithmetic, which on some cores a move does not.
func (k depthwiseKernel) begin(sum asm.Vec) { k.Load(sum, k.slot(k.size*k.size+2)) }

func (k depthwiseKernel) clamp(oldest int) {
	k.bound(oldest, 0)
	k.bound(oldest, 1)
}

// bound applies the lower bound, which is number 0, or the upper one to the oldest windows.
func (k depthwiseKernel) bound(oldest, which int) {
	ops := [2]asm.Opcode{asm.Max, asm.Min}
	limit := k.constantIn(k.size*k.size+which, k.nextInput())
	for _, row := range k.sums {
		k.Apply(ops[which], row[oldest], limit, row[oldest])
	}
}

// window takes the last columns of the oldest window, and stores it unless it is one before the first.
func (k depthwiseKernel) window(oldest int, tail bool) {
	for last := k.size - k.stride; last < k.size; last++ {
		k.unless(dwColumn, asm.Less, 0, func() {
			k.unless(dwColumn, asm.AtLeast, dwWidth, func() { k.column(oldest, last, tail) })
		})
		k.Add(dwColumn, 1)
		k.Add(dwPixel, dwPitch)
	}
	k.unless(dwColumn, asm.Less, dwFirstEnd, func() {
		k.when(dwRow, "clamps", func() { k.clamp(oldest) })
		k.write(asm.Address{Base: dwOut}, k.sums[0][oldest], tail)
		if len(k.sums) > 1 {
			k.Set(dwRow, k.p("outStep"))
			k.write(asm.Address{Base: dwOut, Index: dwRow}, k.sums[1][oldest], tail)
		}
		k.Add(dwOut, k.p("outPitch"))
	})
}

// height returns the rows of the input that the windows cover.
func (k depthwiseKernel) height() int { return (len(k.sums)-1)*k.stride + k.size }

// column adds a column of the input, which is at x in the oldest window, to the sums.
func (k depthwiseKernel) column(oldest, x int, tail bool) {
	k.Set(dwRow, dwPixel)
	for y := range k.height() {
		add := func() {
			input := k.nextInput()
			k.read(input, asm.Address{Base: dwRow}, tail)
			k.addToWindows(input, oldest, y, x)
		}
		switch {
		case y < k.size/2:
			k.unless(dwFirstRow, asm.AtLeast, y+1, add)
		case y >= k.height()-k.size/2:
			k.unless(dwEndRow, asm.Less, y+1, add)
		default:
			add()
		}
		if y < k.height()-1 {
			k.Add(dwRow, dwStep)
		}
	}
}

// addToWindows adds an input, which is at y and x in the oldest window of the first row, to every window that holds it.
func (k depthwiseKernel) addToWindows(input asm.Vec, oldest, y, x int) {
	for i, row := range k.sums {
		for younger := 0; younger*k.stride <= x && y >= i*k.stride && y < i*k.stride+k.size; younger++ {
			sum, tap := row[(oldest+younger)%len(row)], (y-i*k.stride)*k.size+x-younger*k.stride
			if tap < len(k.held) {
				k.Apply(asm.MulAdd, sum, input, k.held[tap], sum)
			} else {
				k.ApplyFrom(asm.MulAdd, sum, input, k.slot(tap), k.nextSpare())
			}
		}
	}
}
