package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// readVariable returns the elements, as they are stored, of the state that a fused recurrent operator has in input i.
// Its first axis has the size batch, which is a vector of one int64. A state starts as the zero point, whatever batch
// the file declares for it. An input that is not a variable is read like any other.
func (n *node) readVariable(i int, batch *ir.Value) *ir.Value {
	t := n.inputTensor(i)
	if !t.variable || len(t.shape) == 0 || n.values[n.inputIndices[i]].Value != nil {
		return n.raw(i)
	}
	n.Fail(t.supported())
	return n.Add(ops.Expand{}, zeroPoint(t), n.concat(0, batch, ints(t.shape[1:]...)))
}

// writeVariable gives the variable in input i the value that later operators and the next run read. Real numbers are
// quantised if the file says so, as for an output. An input that is not a variable keeps nothing.
func (n *node) writeVariable(i int, y *ir.Value) {
	t := n.inputTensor(i)
	if !t.variable {
		return
	}
	y = n.quantise(y, t)
	if y.Type != t.typ() {
		n.failf("its state is %v, but tensor %q is %v", y.Type, t.name, t.element)
	}
	if n.Err == nil {
		n.values[n.inputIndices[i]].Value = y
	}
}
