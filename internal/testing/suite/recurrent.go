package suite

import (
	"fmt"
	"math"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/fixedpoint"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// An lstmVariant is what an LSTM has besides its gates.
type lstmVariant struct {
	cell               ops.Cell
	batch, size        int
	projection         int // the size of the state, or 0 for none
	peepholes, norms   bool
	biases, clips      bool // the biases are those of the norms and the projection
	hasOrdinaryWeights bool // otherwise they are diagonal, or for integers left out
}

var lstmVariants = map[string]lstmVariant{
	"plain":      {cell: ops.LSTM, batch: 1, size: 37, hasOrdinaryWeights: true},
	"cifg":       {cell: ops.CIFG, batch: 29, size: 3, clips: true, hasOrdinaryWeights: true},
	"peepholes":  {cell: ops.LSTM, batch: 3, size: 19, peepholes: true, projection: 7, biases: true, hasOrdinaryWeights: true},
	"norms":      {cell: ops.LSTM, batch: 2, size: 17, norms: true, hasOrdinaryWeights: true},
	"elementary": {cell: ops.LSTM, batch: 3, size: 23},
	"everything": {
		cell: ops.CIFG, batch: 7, size: 11, projection: 67, peepholes: true, norms: true, biases: true, clips: true,
		hasOrdinaryWeights: true,
	},
}

// RecurrentVariants checks the cells that TFLite adds to those of ONNX, and ONNX's rarer options.
func RecurrentVariants(t *testing.T, tolerance float64, options ...anylane.Option) {
	all := map[string]func(*TestGraph){}
	for name, variant := range lstmVariants {
		all["float/"+name], all["integer/"+name] = variant.floats, variant.integers
	}

	for _, a := range []ops.Activation{
		{Kind: ops.ReluActivation}, {Kind: ops.AffineActivation, Alpha: 0.5, Beta: 0.25},
		{Kind: ops.ClampActivation, Alpha: -1, Beta: 0.5}, {Kind: ops.NegativeActivation},
		{Kind: ops.LeakyReluActivation, Alpha: 0.1}, {Kind: ops.ScaledTanhActivation, Alpha: 0.9, Beta: 0.7},
		{Kind: ops.HardSigmoidActivation, Alpha: 0.2, Beta: 0.5},
	} {
		all[fmt.Sprint("activation/", a.Kind)] = func(s *TestGraph) {
			const size = 13
			for _, cell := range []ops.Cell{ops.RNN, ops.GRU, ops.LSTM} {
				op := ops.Recurrent{Cell: cell, Activations: [3]ops.Activation{{Kind: ops.SigmoidActivation}, a, a}}
				if cell == ops.RNN {
					op.Activations[0] = a
				}
				s.Out(s.AddAll(op, s.In(4, 2, cell.Gates()*size), s.smallWeights(size, cell.Gates()*size))...)
			}
		}
	}
	all["options/clip-and-given-weights"] = func(s *TestGraph) {
		const size = 11
		for _, cell := range []ops.Cell{ops.RNN, ops.GRU, ops.LSTM} {
			op := ops.Recurrent{Cell: cell, Activations: usualActivations, Clip: 0.7, CoupledGates: cell == ops.LSTM}
			weights := s.InputOf(s.smallWeights(size, cell.Gates()*size).Const)
			s.Out(s.AddAll(op, s.In(4, 3, cell.Gates()*size), weights)...)
		}
	}
	for name, zeroPoint := range map[string]int{"symmetric": 128, "asymmetric": 77} {
		all["quantised-weights/"+name] = func(s *TestGraph) {
			s.quantisedWeightsStep(1, 67, zeroPoint)
			s.quantisedWeightsStep(7, 19, zeroPoint)
		}
	}
	checkAll(t, all, nil, tolerance, options...)
}

var usualActivations = [3]ops.Activation{{Kind: ops.SigmoidActivation}, {Kind: ops.TanhActivation}, {Kind: ops.TanhActivation}}

// quantisedWeightsStep adds one step of an LSTM whose weights were dequantised from uint8. Rounding to 8 bits does not change
// its first states, of which each has a range of its own, and one is all zeros.
func (s *TestGraph) quantisedWeightsStep(batch, size, zeroPoint int) {
	width := ops.LSTM.Gates() * size
	weights, scales, states := make([]float32, size*width), make([]float32, width), make([]float32, batch*size)
	for j := range scales {
		scales[j] = float32(1+s.Random.Float64()) / 2048
	}
	for i := range weights {
		weights[i] = float32(s.Random.IntN(256)-zeroPoint) * scales[i%width]
	}
	for i := range states {
		sequence, level := i/size, s.Random.IntN(256)
		if i%size < 2 {
			level = 255 * (i % size)
		}
		states[i] = float32((level-51*(sequence%6))*((sequence+1)%5)) / 256
	}

	in := make([]*ir.Value, ops.RecurrentInputs)
	in[ops.RecurrentInput], in[ops.RecurrentHiddenState] = s.In(1, batch, width), s.InputOf(tensor.Of(states, batch, size))
	in[ops.RecurrentWeights], in[ops.RecurrentWeightsScale] = ir.Const(tensor.Of(weights, size, width)), ir.Const(tensor.Of(scales, width))
	s.Out(s.AddAll(ops.Recurrent{Cell: ops.LSTM, Activations: usualActivations}, in...)...)
}

// smallWeights keep a cell from magnifying its rounding errors.
func (s *TestGraph) smallWeights(rows, columns int) *ir.Value {
	weights := s.Weights(rows, columns)
	for i := range weights.Len() {
		ir.Elements[float32](weights.Const)[i] /= float32(2 * math.Sqrt(float64(rows)))
	}
	return weights
}

func (v lstmVariant) stateSize() int {
	if v.projection > 0 {
		return v.projection
	}
	return v.size
}

func (v lstmVariant) floats(s *TestGraph) {
	const steps = 5
	tanh, width := ops.Activation{Kind: ops.TanhActivation}, v.cell.Gates()*v.size
	op := ops.Recurrent{
		Cell: v.cell, Activations: [3]ops.Activation{{Kind: ops.SigmoidActivation}, tanh, tanh},
		Diagonal: !v.hasOrdinaryWeights, Reverse: v.peepholes, KeepsIdleState: !v.biases,
	}
	if v.clips {
		op.CellClip, op.ProjectionClip = 0.7, 0.3
	}

	in := make([]*ir.Value, ops.RecurrentInputs)
	in[ops.RecurrentWeights] = s.smallWeights(v.stateSize(), width)
	in[ops.RecurrentHiddenState], in[ops.RecurrentCellState] = s.In(v.batch, v.stateSize()), s.In(v.batch, v.size)
	if op.Diagonal {
		in[ops.RecurrentWeights] = s.smallWeights(v.cell.Gates(), v.size)
	}
	if v.peepholes {
		in[ops.RecurrentPeepholes] = s.Weights(width - v.size)
	}
	if v.norms {
		in[ops.RecurrentNormScale] = s.Weights(width)
	}
	if v.norms && v.biases {
		in[ops.RecurrentNormBias] = s.Weights(width)
	}
	if v.projection > 0 {
		in[ops.RecurrentProjection], in[ops.RecurrentProjectionBias] = s.smallWeights(v.size, v.projection), s.Weights(v.projection)
	}

	for _, length := range []int{0, steps} {
		in[ops.RecurrentInput] = s.In(length, v.batch, width)
		s.Out(s.AddAll(op, in...)...)
	}
	lengths := make([]int32, v.batch)
	for i := range lengths {
		lengths[i] = int32((3 + 3*i) % (steps + 1))
	}
	in[ops.RecurrentLengths] = s.InputOf(tensor.Of(lengths, v.batch))
	s.Out(s.AddAll(op, in...)...)
}

// uniformIntegers returns numbers from −reach to reach − 1.
func (s *TestGraph) uniformIntegers(typ tensor.Type, reach int64, shape ...int) *tensor.Tensor {
	t := tensor.New(typ, shape...)
	values := make([]int64, t.Len())
	for i := range values {
		values[i] = s.Random.Int64N(2*reach) - reach
	}
	ir.StoreIntegers(t, values)
	return t
}

func (v lstmVariant) integerOp(s *TestGraph) ops.IntegerLSTM {
	near := func(number float64) fixedpoint.Multiplier {
		return fixedpoint.MultiplierOf(number * (0.5 + s.Random.Float64()))
	}
	bits := s.Random.IntN(fixedpoint.MostIntegerBits + 1)
	op := ops.IntegerLSTM{
		Cell: v.cell, CellBits: bits, Forget: fixedpoint.Shift(15), Update: fixedpoint.Shift(15 + bits),
		Hidden: near(0x1p-22), Projection: near(0.005), HiddenZeroPoint: -7, StateZeroPoint: 11,
	}
	for i := range op.Gates {
		op.Gates[i] = ops.IntegerGate{
			Input: near(1), Recurrent: near(0.3), Peephole: near(1e-5),
			Norm: fixedpoint.LayerNorm{Result: near(0.2), LeastVariance: 1},
		}
	}
	if v.clips {
		op.CellClip, op.ProjectionClip = int16(20000>>bits), 50
	}
	return op
}

func (v lstmVariant) integers(s *TestGraph) {
	width := v.cell.Gates() * v.size
	bytes := func(shape ...int) *tensor.Tensor { return s.uniformIntegers(tensor.Int8, 1<<7, shape...) }
	shorts := func(shape ...int) *tensor.Tensor { return s.uniformIntegers(tensor.Int16, 1<<15, shape...) }

	in := make([]*ir.Value, ops.IntegerLSTMInputs)
	in[ops.IntegerLSTMCellState] = s.InputOf(shorts(v.batch, v.size))
	if v.hasOrdinaryWeights {
		in[ops.IntegerLSTMHiddenState] = s.InputOf(bytes(v.batch, v.stateSize()))
		in[ops.IntegerLSTMWeights] = ir.Const(bytes(v.stateSize(), width))
	}
	if v.peepholes {
		in[ops.IntegerLSTMPeepholes] = ir.Const(shorts(width - v.size))
	}
	if v.norms {
		in[ops.IntegerLSTMNormScale] = ir.Const(shorts(width))
	} else {
		in[ops.IntegerLSTMBias] = ir.Const(s.uniformIntegers(tensor.Int32, 5000, width))
	}
	if v.norms && v.biases {
		in[ops.IntegerLSTMNormBias] = ir.Const(s.uniformIntegers(tensor.Int32, 1<<23, width))
	}
	if v.projection > 0 {
		in[ops.IntegerLSTMProjection] = ir.Const(bytes(v.size, v.projection))
		in[ops.IntegerLSTMProjectionBias] = ir.Const(s.uniformIntegers(tensor.Int32, 5000, v.projection))
	}

	for _, steps := range []int{0, 13} {
		in[ops.IntegerLSTMSums] = s.InputOf(s.uniformIntegers(tensor.Int32, 25000, steps, v.batch, width))
		s.Out(s.AddAll(v.integerOp(s), in...)...)
	}
}
