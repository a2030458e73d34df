package tflite

import (
	"math"

	"github.com/anylane/anylane/internal/fixedpoint"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Each ratio of scales is worked out in the precision and the order that LiteRT uses, since its last bit can decide a rounding.

const (
	// gateScale is that of a gate as it is activated.
	gateScale = 1.0 / (1 << (15 - fixedpoint.GateBits))
	// An integer LSTM has an intermediate tensor for each gate before its norm, and one for the state before its projection.
	lstmIntermediates = 5
	// byteGateIntermediates is their number in a variant whose products are rounded to 8 bits.
	byteGateIntermediates = 12
)

// perTensor returns the scale and the zero point of a tensor that must have one of each.
func (n *node) perTensor(t *fileTensor) (scale float32, zeroPoint int64) {
	switch {
	case !t.hasScales() || len(t.zeroPoints) == 0:
		n.failf("tensor %q is not quantised, expected a scale and a zero point", t.name)
	case len(t.scales) > 1:
		n.refusef("tensor %q has a scale for each channel, but an integer LSTM takes one for all", t.name)
	case ir.IsInteger(t.typ()):
		_, err := n.quantisation(t)
		n.Fail(err)
	}
	if n.Err != nil {
		return 1, 0
	}
	return t.scales[0], t.zeroPoints[0]
}

func (n *node) scaleOf(i int) float32 {
	scale, _ := n.perTensor(n.inputTensor(i))
	return scale
}

// cellBits returns the bits before the point of an int16 cell state.
func (n *node) cellBits(t *fileTensor) int {
	const tolerance = 1e-3 // of the exponent, as in LiteRT
	scale, _ := n.perTensor(t)
	bits := 15 + math.Log2(float64(scale))
	whole := math.Round(bits)
	if n.Err == nil && !(math.Abs(bits-whole) < tolerance && whole >= 0 && whole <= fixedpoint.MostIntegerBits) {
		n.refusef("its cell state has a scale of %v, expected a power of 2 from 2⁻¹⁵ to 2⁻⁹", scale)
	}
	if n.Err != nil {
		return 0
	}
	return int(whole)
}

// quantisedClip returns a field of the options in units of a scale, or 0 for no clip.
func (n *node) quantisedClip(field int, scale, most float32) int {
	if clip := float32(n.options.float(field)) / scale; clip > 0 {
		return int(min(clip, most))
	}
	return 0
}

func multiplier(ratio float32) fixedpoint.Multiplier { return fixedpoint.MultiplierOf(float64(ratio)) }

// runInteger is the layer with int8 activations and an int16 cell state. As in LiteRT, its activation is always tanh, and its
// weights have no zero point.
func (l lstm) runInteger(x, _ *ir.Value) *ir.Value {
	switch count := len(l.intermediateIndices); {
	case count == byteGateIntermediates:
		l.refusef("gates whose products are rounded to 8 bits are not supported")
	case count != lstmIntermediates:
		l.failf("it has %d intermediate tensors, expected %d", count, lstmIntermediates)
	case l.isDiagonal():
		l.refusef("diagonal weights are not supported with integer activations")
	}
	hidden, cell, size := l.checkedStates(l.dim(x, 1))
	for _, i := range l.gates(l.first + lstmWeights) {
		l.requireInput(i, "weights", size, l.dim(x, 2))
	}
	if l.Err != nil {
		return ir.Placeholder()
	}

	joined := func(inputs ...int) *ir.Value {
		var parts []*ir.Value
		for _, i := range inputs {
			parts = append(parts, l.raw(i))
		}
		return l.Add(ops.Transpose{}, l.concat(0, parts...))
	}
	in := make([]*ir.Value, ops.IntegerLSTMInputs)
	in[ops.IntegerLSTMSums] = l.Add(ops.IntegerProduct{Op: ops.MatMul{}}, x, joined(l.gates(l.first+lstmWeights)...),
		zeroPoint(l.inputTensor(0)), ir.Scalar(tensor.Int8, 0))
	in[ops.IntegerLSTMHiddenState], in[ops.IntegerLSTMCellState] = hidden.Value, cell.Value
	in[ops.IntegerLSTMWeights] = joined(l.gates(l.first + lstmRecurrent)...)
	bias := joined(l.gates(l.first + lstmBiases)...)
	if l.hasNorms() {
		in[ops.IntegerLSTMNormScale], in[ops.IntegerLSTMNormBias] = joined(l.gates(l.norms)...), bias
	} else {
		in[ops.IntegerLSTMBias] = bias
	}
	if peepholes := l.peepholes(); peepholes != nil {
		in[ops.IntegerLSTMPeepholes] = joined(peepholes...)
	}
	if l.has(l.first + lstmProjection) {
		in[ops.IntegerLSTMProjection] = joined(l.first + lstmProjection)
	}
	if l.has(l.first + lstmProjectionBias) {
		in[ops.IntegerLSTMProjectionBias] = l.raw(l.first + lstmProjectionBias)
	}
	return l.applyCell(l.integerOp(), in, hidden, cell)
}

// intermediate returns one of the tensors that runInteger has counted.
func (l lstm) intermediate(i int) *fileTensor {
	if l.intermediateIndices[i] == absent {
		l.failf("intermediate tensor %d is missing", i)
		return &fileTensor{}
	}
	return &l.tensors[l.intermediateIndices[i]]
}

func (l lstm) integerOp() ops.IntegerLSTM {
	stateScale, stateZeroPoint := l.perTensor(l.inputTensor(l.states))
	hiddenScale, hiddenZeroPoint := l.perTensor(l.intermediate(lstmIntermediates - 1))
	cellBits := l.cellBits(l.inputTensor(l.states + 1))
	op := ops.IntegerLSTM{
		Cell: l.cell(), CellBits: cellBits, CellClip: int16(l.quantisedClip(lstmCellClipField, l.scaleOf(l.states+1), math.MaxInt16)),
		Forget: fixedpoint.Shift(15), Update: fixedpoint.Shift(15 + cellBits),
		Hidden: multiplier(float32(0x1p-30 / float64(hiddenScale))), StateZeroPoint: int8(stateZeroPoint),
	}
	for i, gate := range l.gates(0) {
		op.Gates[i] = l.integerGate(i, gate, cellBits)
	}

	if l.has(l.first + lstmProjection) {
		outputScale, _ := l.perTensor(l.outputTensor())
		op.Projection = multiplier(l.scaleOf(l.first+lstmProjection) * hiddenScale / stateScale)
		op.ProjectionClip = int8(l.quantisedClip(lstmProjectionClipField, outputScale, math.MaxInt8))
		hiddenZeroPoint = -hiddenZeroPoint // as LiteRT has it before a projection
	}
	op.HiddenZeroPoint = int8(min(max(hiddenZeroPoint, math.MinInt8), math.MaxInt8))
	return op
}

// integerGate returns the scales of the gate that has one place in the primitive, and another in the file.
func (l lstm) integerGate(place, inFile, cellBits int) (gate ops.IntegerGate) {
	scale := float32(gateScale)
	if l.hasNorms() {
		scale, _ = l.perTensor(l.intermediate(inFile))
		normScale := l.scaleOf(l.norms + inFile)
		gate.Norm = fixedpoint.LayerNorm{
			Result: multiplier(normScale / gateScale), LeastVariance: int32(min(max(10000*normScale, 1), 1<<30)),
		}
	}

	gate.Input = multiplier(l.scaleOf(l.first+lstmWeights+inFile) * l.scaleOf(0) / scale)
	gate.Recurrent = multiplier(l.scaleOf(l.first+lstmRecurrent+inFile) * l.scaleOf(l.states) / scale)
	if peepholes := l.peepholes(); place < len(peepholes) {
		gate.Peephole = multiplier(float32(math.Ldexp(float64(l.scaleOf(peepholes[place])), cellBits-15) / float64(scale)))
	}
	return gate
}

// advanceIntegers is the basic kernel on uint8, whose input and hidden state stand for −1 to 127/128.
func (s *basicStep) advanceIntegers(n *node, size *ir.Value) {
	const middle = 128
	// A product of two Q0.15 is first rounded to Q0.15, with a tie upwards.
	product := func(shift int) fixedpoint.Multiplier {
		return fixedpoint.Multiplier{Mantissa: 1 << 16, Exponent: -shift}
	}
	cellBits, biasScale := n.cellBits(n.inputTensor(basicCellState)), n.scaleOf(basicBias)
	op := ops.IntegerLSTM{Cell: ops.LSTM, CellBits: cellBits, Forget: product(0), Update: product(cellBits), Hidden: product(8)}
	for i := range op.Gates {
		op.Gates[i].Input = multiplier(biasScale / gateScale)
		op.Gates[i].Input.TiesUp = true // as in the library of matrix products that LiteRT calls on x86
	}

	n.perTensor(n.inputTensor(basicWeights))
	sums := n.Add(ops.IntegerProduct{Op: ops.MatMul{}}, s.joined, n.transpose(n.raw(basicWeights), 1, 0),
		ir.Scalar(tensor.Uint8, middle), zeroPoint(n.inputTensor(basicWeights)))
	reordered := func(x *ir.Value) *ir.Value {
		input, candidate, forget, output := n.basicGates(x, size)
		return n.concat(-1, input, output, forget, candidate)
	}
	out := n.AddAll(op, n.unsqueeze(reordered(sums), 0), s.cell, nil, nil, reordered(n.raw(basicBias)))
	if out == nil {
		out = []*ir.Value{nil, ir.Placeholder(), ir.Placeholder()}
	}

	s.hidden = n.Cast(n.mapScalars(ir.Add, n.Cast(out[1], tensor.Int16), middle), tensor.Uint8)
	s.cell = out[2]
	gates := n.mapScalars(ir.Mul, n.Cast(n.Map(ir.Add, sums, n.raw(basicBias)), tensor.Float32), float64(biasScale))
	s.gates = n.Add(ir.Quantise{To: tensor.Int16}, gates, ir.Scalar(tensor.Float32, gateScale))
}
