package vector

import "github.com/anylane/anylane/internal/cpu/kernel"

// largestFilter is the side of the largest filter that has a depthwise kernel.
const largestFilter = 7

// A Depthwise is a depthwise convolution of the usual kind, a square filter without dilation, with its edges: taps
// outside the input add nothing. The centre of every window is inside. Its Go fallback is Window.
type Depthwise struct {
	In, Out       Image
	Height, Width int // of the input
	Rows, Columns int // of the output
	Top, Left     int // where the first window starts, which may be before 0
	Channels      int
	Size, Stride  int
	Weights       kernel.Matrix // a row for each tap, padded to whole vectors
	Bias          []float32     // padded too
	Clamp         kernel.Clamp
	args          depthwiseArgs
	scratch       [(largestFilter*largestFilter + 4) * 16]float32 // the taps, the bias, the bounds and room to align
}

// depthwiseArgs is what the assembly reads, with distances in bytes. A call makes one or two rows of the output. It
// walks along the columns of the input, and adds each to all the windows that hold it.
type depthwiseArgs struct {
	in, out, weights, bias, scratch                 uintptr
	inPitch, inStep, outPitch, outStep, weightPitch int

	// Columns of the input:
	column, width     int // where the walk begins, and how many there are
	firstEnd, lastEnd int // where the first and the last window end
	interiorEnd       int // before which a turn of the 3×3 kernel's loop meets no edge

	firstRow, endRow      int // of the rows in the windows, those that are inside the input
	vectors, tail, clamps int
	low, high             float32
}

// HasDepthwise reports whether there is a kernel for a filter.
func (s *Set) HasDepthwise(size, stride int) bool {
	return size <= largestFilter && stride <= 2 && s.depthwise[size][stride][0] != nil
}

// Depthwise computes d, which has at least one output and a filter that the set has.
func (s *Set) Depthwise(d *Depthwise) {
	centred := func(first, count, length int) bool {
		return count > 0 && first+d.Size/2 >= 0 && first+(count-1)*d.Stride+d.Size/2 < length
	}
	if !centred(d.Top, d.Rows, d.Height) || !centred(d.Left, d.Columns, d.Width) ||
		min(d.In.Step, d.Out.Step, d.Channels-1) < 0 || len(d.Bias) < s.Padded(d.Channels) {
		panic("vector: the windows of a depthwise convolution are outside its operands")
	}

	in := d.In.Address(d.Width, (d.Height-1)*d.In.Step+d.Channels)
	out := d.Out.Address(d.Columns, (d.Rows-1)*d.Out.Step+d.Channels)
	weights := d.Weights.Address(d.Size*d.Size, s.Padded(d.Channels))
	p, kernels := &d.args, &s.depthwise[d.Size][d.Stride]
	*p = depthwiseArgs{
		scratch: (kernel.Address(d.scratch[:]) + 63) &^ 63, width: d.Width, tail: d.Channels & (s.Lanes - 1),
		inPitch: 4 * d.In.Pitch, inStep: 4 * d.In.Step, outPitch: 4 * d.Out.Pitch, outStep: 4 * d.Out.Step,
		weightPitch: 4 * d.Weights.Pitch, low: d.Clamp.Low, high: d.Clamp.High,
	}
	if d.Clamp.Enabled {
		p.clamps = 1
	}

	// The windows before the first are begun, and thrown away, so that the first one has all its columns.
	period := (d.Size + d.Stride - 1) / d.Stride * d.Stride
	p.firstEnd = d.Left + d.Size
	p.column, p.lastEnd = p.firstEnd-period, p.firstEnd+(d.Columns-1)*d.Stride

	for row, rows := 0, 2; row < d.Rows; row += rows {
		if kernels[1] == nil || row+1 == d.Rows {
			rows = 1
		}
		y := d.Top + row*d.Stride
		p.firstRow, p.endRow, p.interiorEnd = -y, d.Height-y, 0
		if y >= 0 && y+(rows-1)*d.Stride+d.Size <= d.Height {
			p.interiorEnd = min(d.Width, p.lastEnd) - period + 1
		}
		p.in, p.out = in+uintptr(y*p.inStep+p.column*p.inPitch), out+uintptr(row*p.outStep)
		p.weights, p.bias, p.vectors = weights, kernel.Address(d.Bias), d.Channels/s.Lanes
		kernels[rows-1](p)
	}
}
