package quantised

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/pointwise"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A DynamicProduct multiplies a few rows of float32 by constant weights of 8 bits, for a task that does its own blocking. It
// first quantises each row to uint8 by that row's own range, as ONNX's DynamicQuantizeLinear does.
type DynamicProduct struct {
	*layout
	weights matrix.Panels // with zero points they have a last column of ones, whose product is the sum of a row
	results int           // the columns without that
	// These are padded rows, with an element for each column.
	scales     []float32
	zeroPoints []int32 // nil if they are all 0
	sums       []int32 // of the weights, as they are packed
	zeros      []float32
}

// mostDynamicDepth is the most terms for which a sum of products of 8-bit differences surely fits in an int32.
const mostDynamicDepth = 1 << 31 / (255 * 255)

// NewDynamicProduct takes a float32 matrix, and a scale for each of its columns. It returns nil unless each column is whole
// multiples of its scale, within a range of 256.
func NewDynamicProduct(e *task.Engine, weights *tensor.Tensor, scales []float32) *DynamicProduct {
	depth, columns := weights.Shape()[0], weights.Shape()[1]
	quantised, zeroPoints := recoverQuantised(weights, scales)
	if quantised == nil || depth > mostDynamicDepth {
		return nil
	}

	p := &DynamicProduct{results: columns}
	p.layout, p.weights, p.sums = packAtLoad(e, quantised)
	p.scales, p.zeros = pages.Make[float32](p.width), pages.Make[float32](p.width)
	copy(p.scales, scales)
	if zeroPoints != nil {
		p.zeroPoints = pages.Make[int32](p.width)
		copy(p.zeroPoints, zeroPoints)
	}
	return p
}

// recoverQuantised returns the int8 that weights were dequantised from, or nil. Only if they need zero points does it return
// those, and add the column of ones.
func recoverQuantised(weights *tensor.Tensor, scales []float32) (quantised *tensor.Tensor, zeroPoints []int32) {
	given, columns := ir.Elements[float32](weights), len(scales)
	steps, least, most := pages.Make[int16](len(given)), pages.Make[int16](columns), pages.Make[int16](columns)
	for row := 0; row < len(given); row += columns {
		for j, w := range given[row:][:columns] {
			var step float32
			if w != 0 {
				step = float32(math.RoundToEven(float64(w / scales[j])))
			}
			if !(step >= -math.MaxUint8 && step <= math.MaxUint8) || step*scales[j] != w {
				return nil, nil
			}
			steps[row+j], least[j], most[j] = int16(step), min(least[j], int16(step)), max(most[j], int16(step))
		}
	}

	shifts := pages.Make[int32](columns)
	for j := range shifts {
		if most[j]-least[j] > math.MaxUint8 {
			return nil, nil
		}
		shifts[j] = int32(max(math.MinInt8-least[j], 0) + min(math.MaxInt8-most[j], 0))
		if shifts[j] != 0 {
			zeroPoints = shifts
		}
	}

	width := columns + min(len(zeroPoints), 1)
	quantised = ir.Zeros(tensor.Int8, len(given)/columns, width)
	for row := range len(given) / columns {
		packed := ir.Elements[int8](quantised)[row*width:][:width]
		packed[width-1] = 1
		for j, step := range steps[row*columns:][:columns] {
			packed[j] = int8(int32(step) + shifts[j])
		}
	}
	return quantised, zeroPoints
}

// A dynamicScratch is what a product keeps in a worker's scratch.
type dynamicScratch struct {
	accumulators       []int32   // a padded row for each row
	operand            []byte    // likewise, as the kernel reads it
	scales, zeroPoints []float32 // of each row
	spare              []float32 // two rows of the operand, or one of the results
	bytes              []byte    // one row, before it is widened
	term               []int32   // the factor of a zero-point term that does not vary by column
}

// operandWords returns the 32-bit words in a row of the operand.
func (p *DynamicProduct) operandWords() int { return task.CeilDiv(p.depth*p.kernel.A.Size(), 4) }

// Scratch returns the float32 of scratch that so many rows need.
func (p *DynamicProduct) Scratch(rows int) int {
	return rows*(p.width+p.operandWords()+2) + max(p.width, 2*p.tapDepth) + p.operandWords() + 1
}

func (p *DynamicProduct) layOutScratch(free []float32, rows int) (s dynamicScratch) {
	take := func(n int) (part []float32) {
		part, free = free[:n], free[n:]
		return part
	}
	s.accumulators, s.spare = kernel.As[int32](take(rows*p.width)), take(max(p.width, 2*p.tapDepth))
	s.operand, s.bytes = kernel.As[byte](take(rows*p.operandWords())), kernel.As[byte](take(p.operandWords()))
	s.scales, s.zeroPoints, s.term = take(rows), take(rows), kernel.As[int32](take(1))
	return s
}

// Multiply sets some rows of out, no more than gemm.MostRows, to the product of those of x.
func (p *DynamicProduct) Multiply(w *task.Worker, out, x kernel.Matrix, rows int, scratch []float32) {
	s := p.layOutScratch(scratch, rows)
	p.fitRanges(w, &s, x, rows)
	for i := range rows {
		p.quantiseRow(w, &s, i, x.Row(i, p.tapDepth))
	}

	c := &locals.Of(w).stateCall
	c.A, c.Taps, c.Depth, c.B, c.Columns = s.operand, oneTap, p.depth, p.weights, p.columns
	c.Bias, c.C = kernel.As[byte](p.zeros), kernel.Bytes{Data: kernel.As[byte](s.accumulators), Pitch: 4 * p.width}
	c.SetEvenRows(rows, 4*p.operandWords())
	p.kernel.Multiply(c)

	for i := range rows {
		p.dequantiseRow(w, &s, i, out.Row(i, p.results))
	}
}

// fitRanges finds the scale and the zero point that fit each row, and zero, into uint8. A row that is not finite gets a scale
// that is not.
func (p *DynamicProduct) fitRanges(w *task.Worker, s *dynamicScratch, x kernel.Matrix, rows int) {
	lows, highs, r := s.zeroPoints, s.scales, &w.Rows
	r.In[0], r.Rows, r.Columns = x, rows, p.tapDepth
	r.Out = kernel.Matrix{Data: lows, Pitch: 1}
	w.Vector.MapRows(vector.RowMin, r)
	r.Out.Data = highs
	w.Vector.MapRows(vector.RowMax, r)

	for i := range rows {
		low, high := min(lows[i], 0), max(highs[i], 0)
		scale := (high - low) / math.MaxUint8
		if scale == 0 {
			scale = 1
		}
		s.scales[i], s.zeroPoints[i] = scale, float32(math.RoundToEven(float64(-low/scale)))
	}
}

var toUint8 = pointwise.Quantised(tensor.Uint8)

func (p *DynamicProduct) quantiseRow(w *task.Worker, s *dynamicScratch, i int, x []float32) {
	scale, zeroPoint := s.spare[:len(x)], s.spare[len(x):][:len(x)]
	w.MapLine(vector.Fill, scale, s.scales[i:], nil, nil)
	w.MapLine(vector.Fill, zeroPoint, s.zeroPoints[i:], nil, nil)

	t, operand := &locals.Of(w).tile, s.operand[4*i*p.operandWords():]
	t.In = [3]kernel.Bytes{{Data: kernel.As[byte](x)}, {Data: kernel.As[byte](scale)}, {Data: kernel.As[byte](zeroPoint)}}
	t.Out, t.Rows, t.Columns = kernel.Bytes{Data: operand}, 1, len(x)
	if p.kernel.A != matrix.U16 {
		w.Pointwise.Map(toUint8, t)
		return
	}
	t.Out.Data = s.bytes
	w.Pointwise.Map(toUint8, t)
	widen(w, operand, kernel.Bytes{Data: s.bytes}, false, 1, len(x))
}

// dequantiseRow takes the terms of the two zero points off a row of accumulators, and scales it.
func (p *DynamicProduct) dequantiseRow(w *task.Worker, s *dynamicScratch, i int, out []float32) {
	r, zeroPoint := &locals.Of(w).requantisation, int32(s.zeroPoints[i])-p.kernel.AOffset
	r.Rows, r.Columns, r.Accumulators, r.Pitch, r.RowSums, r.RowSumsPitch = 1, p.results, s.accumulators[i*p.width:], 0, s.term, 0
	if p.zeroPoints != nil {
		s.term[0] = r.Accumulators[p.results] - zeroPoint*int32(p.tapDepth)
		r.Output, r.ZeroPoints, r.Out = matrix.Accumulated, p.zeroPoints, kernel.Bytes{Data: kernel.As[byte](r.Accumulators)}
		p.kernel.Requantise(r)
	}

	scales := s.spare[:p.width]
	w.MapLine(vector.Fill, scales, s.scales[i:], nil, nil)
	w.MapLine(vector.Mul, scales, scales, p.scales, nil)
	s.term[0] = zeroPoint
	r.Output, r.ZeroPoints, r.Scale, r.Shift = matrix.Dequantised, p.sums, scales, p.zeros
	r.Out = kernel.Bytes{Data: kernel.As[byte](out)}
	p.kernel.Requantise(r)
}
