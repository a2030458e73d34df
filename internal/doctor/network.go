package doctor

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

const outputName = "result"

// A subject is a graph that is checked or timed.
type subject struct {
	name  string
	build func(n *network) graph.Value
}

// A network is a graph with made-up weights and inputs, which are the same on every machine.
type network struct {
	*graph.Graph
	inputs anylane.Tensors
	random *rand.Rand
}

func newNetwork(s subject) *network {
	n := &network{Graph: graph.New(), inputs: anylane.Tensors{}, random: rand.New(rand.NewPCG(1, 2))}
	n.Output(outputName, s.build(n))
	return n
}

// noise returns values that are uniform from -limit to limit.
func noise[T float32 | int8](n *network, limit float64, shape []int) *tensor.Tensor {
	values := make([]T, ir.Shape(shape).Len())
	for i := range values {
		values[i] = T(limit * (2*n.random.Float64() - 1))
	}
	return tensor.Of(values, shape...)
}

func (n *network) feed(t *tensor.Tensor) graph.Value {
	name := fmt.Sprint("input ", len(n.inputs))
	n.inputs[name] = t
	return n.Input(name, t.Type(), t.Shape()...)
}

func (n *network) input(shape ...int) graph.Value { return n.feed(noise[float32](n, 1, shape)) }

// weightLimit keeps the variance of a layer's results near that of its operands, after a ReLU (He initialisation).
func weightLimit(shape []int) float64 { return math.Sqrt(6 / float64(ir.Shape(shape[1:]).Len())) }

// weights have the filters on their first axis.
func (n *network) weights(shape ...int) graph.Value {
	return n.Const(noise[float32](n, weightLimit(shape), shape))
}

func (n *network) bias(length int) graph.Value { return n.Const(noise[float32](n, 0.5, []int{length})) }

// matrix returns the right operand of a product.
func (n *network) matrix(depth, columns int) graph.Value {
	return n.Transpose(n.weights(columns, depth), 1, 0)
}

// The quantisation parameters of all activations, which give a range of about -4 to 4.
const (
	activationScale = 1.0 / 32
	activationZero  = -3
)

func (n *network) quantise(x graph.Value) graph.Value {
	return n.Quantise(x, n.Scalar(tensor.Float32, activationScale), n.Scalar(tensor.Int8, activationZero), 0)
}

func (n *network) dequantise(x graph.Value) graph.Value {
	return n.Dequantise(x, n.Scalar(tensor.Float32, activationScale), n.Scalar(tensor.Int8, activationZero), 0)
}

func (n *network) quantisedInput(shape ...int) graph.Value {
	return n.dequantise(n.feed(noise[int8](n, 1/activationScale, shape)))
}

func (n *network) quantisedWeights(shape ...int) graph.Value {
	scale := n.Scalar(tensor.Float32, weightLimit(shape)/math.MaxInt8)
	return n.Dequantise(n.Const(noise[int8](n, math.MaxInt8, shape)), scale, n.Scalar(tensor.Int8, 0), 0)
}
