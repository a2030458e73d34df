// Package imaging lowers the operators of 8-bit images to launches.
//
//	pixel.go   colour conversion, resizing, warping and normalisation, fused into one pass
//	filter.go  linear filters, rank filters and thresholds
package imaging

import (
	"errors"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Lower takes a filter by itself, or a chain that pixel.cl does in one pass.
func Lower(chain imageops.Chain) (clruntime.Preparer, error) {
	if f := filterArgumentsOf(chain.Links[0]); f != nil && len(chain.Links) == 1 {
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
	return clruntime.Stateless(backend.Operator{InputLayouts: rows, OutputLayout: backend.Strided},
		func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
			p := &pixelPass{x: withContiguousRows(b, in[0]), colourMatrix: identityMap, normalisation: identityMap,
				high: 255}
			for _, link := range chain.Links {
				p.include(link, b, in)
			}
			p.emit(e, b, out[0])
			return nil
		}), nil
}

// An affineMap has, for each channel and then for a constant, its weight in each result.
type affineMap [5][4]float64

var identityMap = affineMap{{0: 1}, {1: 1}, {2: 1}, {3: 1}}

// A pixelPass is the arguments of pixel.cl.
type pixelPass struct {
	defines                          string
	x, first, second                 backend.Operand
	place, details, chroma, sampling [4]int
	columns, rows                    []int32
	alpha                            imageops.AlphaMode

	black                       int
	decoding                    [3][4]float64
	outside                     imageops.Pixel
	colourMatrix, normalisation affineMap
	low, high                   float64
}

func (p *pixelPass) include(op imageops.Op, b backend.Builder, in []backend.Operand) {
	switch op := op.(type) {
	case imageops.FromYCbCr:
		p.decode(op, b, in)
	case imageops.Resize:
		at := op.Plan(p.x.Shape)
		p.defines = p.defines + " RESIZE=1"
		p.outside = op.PadColour
		p.place = [4]int{at.To.X, at.To.Y, at.To.Width, at.To.Height}
		p.details = [4]int{at.Horizontal.Taps, at.Vertical.Taps, kernels.Flag(at.RoundsBetween),
			kernels.Flag(at.VerticalFirst)}
		p.columns, p.rows = resampleTable(at.Horizontal, at.From.X), resampleTable(at.Vertical, at.From.Y)
	case imageops.WarpAffine:
		columns, rows := op.Resolve(p.x.Shape).Terms()
		p.defines = p.defines + " WARP=1"
		p.outside = op.Colour
		p.place, p.details = [4]int{p.x.Shape[1], p.x.Shape[0]}, [4]int{int(op.Border), kernels.Flag(op.Bilinear)}
		p.columns, p.rows = flattened(columns), flattened(rows)
	case imageops.ColourMatrix:
		p.alpha = op.Alpha
		p.colourMatrix = affineMap{}
		for to, mix := range op.Rows {
			for from, weight := range mix {
				p.colourMatrix[from][to] = weight
			}
		}
	case imageops.ToTensor:
		p.normalisation = affineMap{}
		for to, r := range op.Channels {
			p.normalisation[r.Channel][to] = r.Scale
			p.normalisation[4][to] = r.Bias
		}
		switch op.Type {
		case tensor.Float32:
			p.defines += " REAL=1"
		case tensor.Int8:
			p.low = math.MinInt8
			p.high = math.MaxInt8
		}
	}
}

func (p *pixelPass) decode(op imageops.FromYCbCr, b backend.Builder, in []backend.Operand) {
	p.defines = "DECODE=1"
	p.first = withContiguousRows(b, in[1])
	p.second = p.first.With(p.first.Slice(2, 1, 1, 1))
	if in[2].Buffer != nil {
		p.second = withContiguousRows(b, in[2])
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

// resampleTable returns, for each output of a filter, its first tap and then its weights.
func resampleTable(f ops.ResampleFilter, origin int) (table []int32) {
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

func (p *pixelPass) emit(e *clruntime.Engine, b backend.Builder, y backend.Operand) {
	e.ChooseStorage(y, false)
	shape := y.Shape[len(y.Shape)-3:]
	strides := y.Strides[len(y.Shape)-3:]
	outside := []float64{float64(p.outside[0]), float64(p.outside[1]), float64(p.outside[2]), float64(p.outside[3])}
	numbers := slices.Concat(flattened(p.decoding[:]), outside, flattened(p.colourMatrix[:]),
		flattened(p.normalisation[:]), []float64{p.low, p.high, float64(p.black), 0})
	l := e.NewLaunch(kernels.Spec{Kernel: "pixel", Defines: p.defines}.WithOperand('Y', clruntime.StorageType(y)),
		shape[0]*shape[1])
	l.Vector(shape[1], shape[2], p.x.Shape[2], p.x.Strides[0])
	l.Vector(p.place[:]...)
	l.Vector(p.details[:]...)
	l.Ints(int(p.alpha))
	tables := []backend.Operand{table(b, toFloat32(numbers...)), table(b, p.columns), table(b, p.rows)}
	for _, o := range append(tables, p.x, p.first, p.second) {
		l.Operand(o)
	}

	l.Vector(p.chroma[:]...)
	l.Vector(p.sampling[:]...)
	l.Operand(y)
	l.Vector(strides[0], strides[1], strides[2], 0)
	b.Emit("pixel", l)
}
