package tflite

import (
	"fmt"
	"path"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

func resourceVariables() family {
	return family{"Variables", lowerings{
		"CALL_ONCE":       callOnce,
		"VAR_HANDLE":      variableHandle,
		"READ_VARIABLE":   func(n *node) { n.outParts(value{Value: n.read(n.resource(0))}) },
		"ASSIGN_VARIABLE": assignVariable,
	}}
}

const errChosenVariable = refusal("a variable that is chosen during a run is not supported")

// A resourceName is what makes two handles, in any graphs of a file, refer to one variable.
type resourceName struct{ container, sharedName string }

func readResourceName(options table) resourceName {
	return resourceName{container: options.text(0), sharedName: options.text(1)}
}

func (r resourceName) String() string {
	if r.container == "" {
		return r.sharedName
	}
	return path.Join(r.container, r.sharedName)
}

// variableHandle makes a constant that stands for a variable by its identity. It can then be an operand of control flow,
// and is still known inside.
func variableHandle(n *node) {
	name := readResourceName(n.options)
	v := n.variables.resources[name]
	if v == nil {
		v = &variable{port: ir.Port{Name: name.String()}, isResource: true}
		n.variables.resources[name] = v
	}
	if t := n.outputTensor(); t.element != resourceElement {
		n.failf("its result is a resource, but tensor %q is %v", t.name, t.element)
	}

	handle := ir.Scalar(tensor.Int32, 0)
	n.handles[handle] = v
	n.outParts(value{Value: handle})
}

// resource returns the variable whose handle is input i.
func (n *node) resource(i int) *variable {
	v := n.handles[n.raw(i)]
	switch t := n.inputTensor(i); {
	case v != nil:
		return v
	case t.element == resourceElement:
		n.Fail(errChosenVariable)
	default:
		n.failf("input %d is %v, expected a resource", i, t.element)
	}
	return &variable{}
}

// assignVariable stores the elements as they are. LiteRT does not requantise them, here or when they are read.
func assignVariable(n *node) {
	v := n.resource(0)
	n.assign(v, n.raw(1))
	stored := n.inputTensor(1).port()
	v.port.Scale, v.port.ZeroPoint = stored.Scale, stored.ZeroPoint
}

// initialiserGraph is the field of CALL_ONCE's options.
const initialiserGraph = 0

// callOnce computes, at load, the graph that LiteRT runs on the first invocation. What that assigns are initial values.
func callOnce(n *node) {
	index := n.options.integer(initialiserGraph, 0)
	switch {
	case n.depth > 0:
		n.refusef("it is not supported in a nested graph")
		return
	case n.calledOnce[index]:
		return
	}
	n.calledOnce[index] = true

	b := n.nested()
	b.Fold = func(constant *ir.Node) []*tensor.Tensor { return n.evaluate(b, constant) }
	initialiser := n.openScope(b, func(v *variable) *ir.Value { return v.initial })
	n.isInitialising = true
	n.call(b, initialiserGraph, nil, 0)
	n.isInitialising = false

	for _, v := range initialiser.used {
		initial := initialiser.assigned[v]
		_, isInUse := n.scope().inputs[v]
		switch {
		case initial == nil:
		case isInUse:
			n.refusef("initialising variable %q after its first use is not supported", v.port.Name)
		case initial.Const == nil:
			n.refusef("the initial value of variable %q is not supported: it is too large for a file of this size, "+
				"or needs control flow or sizes that depend on data", v.port.Name)
		default:
			v.initial = initial
		}
	}
}

// evaluate is ir.Builder.Fold for a graph that runs only at load. It computes whatever the budget allows, also where the
// result is larger than the operands.
func (f *file) evaluate(b *ir.Builder, n *ir.Node) []*tensor.Tensor {
	_, isControlFlow := n.Op.(ir.ControlFlow)
	isVariable := func(v *ir.Value) bool { return v != nil && v.Const == nil }
	isOpen := func(v *ir.Value) bool { return v.Len() == ir.Unknown }
	if isControlFlow || len(n.Outputs) == 0 || slices.ContainsFunc(n.Inputs, isVariable) || slices.ContainsFunc(n.Outputs, isOpen) {
		return nil
	}

	infos := n.Infos()
	cost := ref.PeakBytes(n.Op, infos) + ir.Flops(n.Op, infos, n.Outputs[0].Shape)
	if cost > float64(f.constantBudget) {
		return nil
	}
	f.constantBudget -= int64(cost)

	in := make([]*tensor.Tensor, len(infos))
	for i, info := range infos {
		in[i] = info.Const
	}
	out, err := ref.EvalCancellable(f.load.Ctx(), n.Op, in...)
	if err != nil {
		b.Fail(fmt.Errorf("%v: %w", n, err))
		return nil
	}
	return out
}
