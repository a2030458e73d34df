package clgpu

import (
	"errors"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// lowerImages takes a filter by itself, or a chain that pixel.cl does in one pass.
func lowerImages(chain imageops.Chain) (preparer, error) {
	if f := filteringOf(chain.Links[0]); f != nil && len(chain.Links) == 1 {
		return f.lower(), nil
	}
	reached := 0
	for _, link := range chain.Links {
		phase := 0
		switch link.(type) {
		case imageops.FromYCbCr:
			phase = 1
		case imageops.Resize, imageops.WarpAffine:
			phase = 2
		case imageops.ColourMatrix:
			phase = 3
		case imageops.ToTensor:
			phase = 4
		}
		if phase <= reached {
			return nil, errors.New("no kernel does those steps in that order")
		}
		reached = phase
	}
	rows := []backend.Layout{backend.InnerContiguous, backend.InnerContiguous, backend.InnerContiguous}
	return planned(backend.Operator{InputLayouts: rows, OutputLayout: backend.Strided},
		func(e *engine, b backend.Builder, in, out []backend.Operand) error {
			p := &pixelPass{x: packed(b, in[0]), mixes: unmixed, ramps: unmixed, high: 255}
			for _, link := range chain.Links {
				p.include(link, b, in)
			}
			p.emit(e, b, out[0])
			return nil
		}), nil
}

// A mixing has, for each channel and then for a constant, its weight in each result.
type mixing [5][4]float64

var unmixed = mixing{{0: 1}, {1: 1}, {2: 1}, {3: 1}}

// A pixelPass is the arguments of pixel.cl.
type pixelPass struct {
	defines                          string
	x, first, second                 backend.Operand
	place, details, chroma, sampling [4]int
	columns, rows                    []int32
	alpha                            imageops.AlphaMode

	black        int
	decoding     [3][4]float64
	outside      imageops.Pixel
	mixes, ramps mixing
	low, high    float64
}

func (p *pixelPass) include(op imageops.Op, b backend.Builder, in []backend.Operand) {
	switch op := op.(type) {
	case imageops.FromYCbCr:
		p.decode(op, b, in)
	case imageops.Resize:
		at := op.Plan(p.x.Shape)
		p.defines, p.outside = p.defines+" RESIZE=1", op.PadColour
		p.place = [4]int{at.To.X, at.To.Y, at.To.Width, at.To.Height}
		p.details = [4]int{at.Horizontal.Taps, at.Vertical.Taps, flag(at.FixedPoint), flag(at.VerticalFirst)}
		p.columns, p.rows = runTable(at.Horizontal, at.From.X), runTable(at.Vertical, at.From.Y)
	case imageops.WarpAffine:
		columns, rows := op.Resolve(p.x.Shape).Terms()
		p.defines, p.outside = p.defines+" WARP=1", op.Colour
		p.place, p.details = [4]int{p.x.Shape[1], p.x.Shape[0]}, [4]int{int(op.Border), flag(op.Bilinear)}
		p.columns, p.rows = flattened(columns), flattened(rows)
	case imageops.ColourMatrix:
		p.alpha, p.mixes = op.Alpha, mixing{}
		for to, mix := range op.Rows {
			for from, weight := range mix {
				p.mixes[from][to] = weight
			}
		}
	case imageops.ToTensor:
		p.ramps = mixing{}
		for to, r := range op.Channels {
			p.ramps[r.Channel][to], p.ramps[4][to] = r.Scale, r.Bias
		}
		switch op.Type {
		case tensor.Float32:
			p.defines += " REAL=1"
		case tensor.Int8:
			p.low, p.high = math.MinInt8, math.MaxInt8
		}
	}
}

func (p *pixelPass) decode(op imageops.FromYCbCr, b backend.Builder, in []backend.Operand) {
	p.defines, p.first = "DECODE=1", packed(b, in[1])
	if p.second = p.first.With(p.first.Slice(2, 1, 1, 1)); in[2].Buffer != nil {
		p.second = packed(b, in[2])
	}
	p.chroma = [4]int{p.first.Strides[0], p.second.Strides[0], p.first.Shape[2]}
	for i, n := range ir.ToInt64(in[3].Const) {
		p.sampling[i] = int(n)
	}
	var weights [3][3]float64
	p.black, weights = op.Weights()
	for to, each := range weights {
		for from, weight := range each {
			p.decoding[from][to] = weight
		}
	}
}

// runTable returns, for each output of a filter, its first tap and then its weights.
func runTable(f ops.ResampleFilter, origin int) (table []int32) {
	for i, w := range f.Weight {
		if i%f.Taps == 0 {
			table = append(table, int32(origin)+f.Index[i])
		}
		table = append(table, int32(math.Round(w*(1<<imageops.WeightBits))))
	}
	return table
}

func flattened[T any](quads [][4]T) (all []T) {
	for _, q := range quads {
		all = append(all, q[:]...)
	}
	return all
}

func (p *pixelPass) emit(e *engine, b backend.Builder, y backend.Operand) {
	e.settle(y, false)
	shape, strides := y.Shape[len(y.Shape)-3:], y.Strides[len(y.Shape)-3:]
	outside := []float64{float64(p.outside[0]), float64(p.outside[1]), float64(p.outside[2]), float64(p.outside[3])}
	numbers := slices.Concat([]float64{float64(p.black)}, flattened(p.decoding[:]), outside, flattened(p.mixes[:]),
		flattened(p.ramps[:]), []float64{p.low, p.high})
	l := e.launch(spec{kernel: "pixel", defines: p.defines}.role('Y', stored(y)), shape[0]*shape[1])
	l.vector(shape[1], shape[2], p.x.Shape[2], p.x.Strides[0])
	l.vector(p.place[:]...)
	l.vector(p.details[:]...)
	l.ints(int(p.alpha))
	tables := []backend.Operand{table(b, singles(numbers...)), table(b, p.columns), table(b, p.rows)}
	for _, o := range append(tables, p.x, p.first, p.second) {
		l.operand(o)
	}
	l.vector(p.chroma[:]...)
	l.vector(p.sampling[:]...)
	l.operand(y)
	l.vector(strides[0], strides[1], strides[2], 0)
	b.Emit("pixel", l)
}
