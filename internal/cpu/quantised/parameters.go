package quantised

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// The parameters of an int8 product are one buffer of 32-bit words: a few for the whole product, and from channelsAt on the
// channels of each matrix.
const (
	inputZeroPointAt = 0  // as for an unsigned input
	columnSumScaleAt = 1  // what the sum of a column of weights is multiplied by, and then taken off
	rowSumBiasAt     = 16 // what the sum of a row starts from; a kernel reads up to 32 words there
	channelsAt       = 48
)

// channels has, for each column of one matrix, the numbers that turn its accumulators into results.
type channels struct {
	initial, zeroPoints []int32
	scale, shift        []float32
}

// channelParameters is the number of those.
const channelParameters = 4

func (l *layout) parametersLength() int { return channelsAt + channelParameters*l.matrices()*l.width }

// channelsOf returns those of a matrix from a column on.
func (l *layout) channelsOf(parameters []int32, index, column int) channels {
	own := parameters[channelsAt+channelParameters*index*l.width+column:]
	return channels{own, own[l.width:], kernel.As[float32](own[2*l.width:]), kernel.As[float32](own[3*l.width:])}
}

// A parameterTask works the parameters out from the inputs of an ops.IntegerProduct.
type parameterTask struct {
	*layout
	in          [ops.IntegerBias + 1]backend.Operand
	packed, out *backend.Buffer
	asymmetric  bool
	// The quantisation of the result is folded in: each scale and bias is multiplied by this gain, and the bias offset.
	gain, offset float32
}

// emitParameters adds the step for results that go through a requantiser, or with nil for those that do not.
func (q *int8Product) emitParameters(
	b emitter, l *layout, packed *backend.Buffer, in []backend.Operand, r *requantiser,
) *backend.Buffer {
	t := &parameterTask{layout: l, packed: packed, asymmetric: q.asymmetric, gain: 1}
	copy(t.in[ops.IntegerInputZeroPoint:], in[ops.IntegerInputZeroPoint:])
	if r != nil {
		t.gain, t.offset = float32(1/r.scale), float32(r.zeroPoint)
	}
	t.out = b.Temporary(tensor.Int32, ir.Shape{l.parametersLength()}).Buffer
	b.Emit("quantisation parameters", &task.Step{Task: t, Tiles: 1})
	return t.out
}

func (t *parameterTask) Tile(w *task.Worker, _ int) {
	parameters, inputZero := kernel.As[int32](w.Bytes(t.out)), t.in[ops.IntegerInputZeroPoint]
	parameters[inputZeroPointAt] = int32(w.Dense(inputZero)[0] ^ signFlip(inputZero.Type, tensor.Uint8))
	// Of the zero point, a kernel has taken off AOffset itself.
	parameters[columnSumScaleAt] = parameters[inputZeroPointAt] - t.kernel.AOffset
	parameters[rowSumBiasAt] = (t.kernel.ForRowSums().AOffset - parameters[inputZeroPointAt]) * int32(t.taps*t.tapDepth)

	zeroPoints := w.Dense(t.in[ops.IntegerWeightsZeroPoint])
	scale, bias := task.Elements[float32](w, t.in[ops.IntegerScale]), task.Elements[float32](w, t.in[ops.IntegerBias])
	for index := range t.matrices() {
		c, first := t.channelsOf(parameters, index, 0), index*t.channelsPerMatrix
		t.negateProducts(w, c.initial, t.columnSums(w.Bytes(t.packed), index), parameters[columnSumScaleAt:])
		for j, correction := range t.corrections(w.Bytes(t.packed)) {
			c.initial[j] += correction
		}
		for j := 0; j < t.columns && t.asymmetric; j++ {
			c.zeroPoints[j] = t.zeroPoint(zeroPoints, index, j)
		}
		affine(c.scale[:t.columns], scale, first, t.gain, 0)
		affine(c.shift[:t.columns], bias, first, t.gain, t.offset)
	}
}

// negateProducts sets each column of dst to −sums[j] · factor[0]. The requantisation kernel is the one that multiplies
// integers: it gives just that for accumulators of 0.
func (t *parameterTask) negateProducts(w *task.Worker, dst, sums, factor []int32) {
	r := &locals.Of(w).requantisation
	r.Output, r.Rows, r.Pitch, r.Accumulators, r.RowSums = matrix.Accumulated, 1, 0, kernel.As[int32](gemm.Zeros()), factor
	for j := 0; j < t.columns; j += len(r.Accumulators) {
		r.Columns, r.ZeroPoints = min(len(r.Accumulators), t.columns-j), sums[j:]
		r.Out = kernel.Bytes{Data: kernel.As[byte](dst[j:])}
		t.kernel.Requantise(r)
	}
}

// affine sets dst to the elements of src from the first on, times gain plus offset. One element serves for all, and none
// counts as zeros.
func affine(dst, src []float32, first int, gain, offset float32) {
	switch {
	case len(src) > 1 && gain == 1 && offset == 0:
		copy(dst, src[first:])
	case len(src) > 1:
		for j, v := range src[first:][:len(dst)] {
			dst[j] = v*gain + offset
		}
	case len(src) == 1:
		task.Fill(dst, offset+src[0]*gain)
	default:
		task.Fill(dst, offset)
	}
}
