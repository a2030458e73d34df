package lowering

import (
	"cmp"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/tensor"
)

func controlFlow() family {
	return family{"Control flow", map[string]operator{
		"If":   op(ifThenElse, 1, "then_branch else_branch"),
		"Loop": op(loop, anyNumber, "body"),
		"Scan": op(scan, anyNumber, "body num_scan_inputs directions scan_input_axes scan_input_directions "+
			"scan_output_axes scan_output_directions").withNote("In opset 8, without `sequence_lens`."),
		"Optional":           op(optional, 1, "type"),
		"OptionalHasElement": op(func(n *node) { n.out(n.value(0).hasElement()) }, 1, ""),
		"OptionalGetElement": op(optionalGet, 1, ""),
	}}
}

// subgraph lowers the graph in an attribute, which sees the names around the node. It returns at least a number of
// values, or fails and returns none.
func (n *node) subgraph(name string, least int, inputs ...value) []value {
	g := n.required(name).Graph
	switch {
	case g == nil:
		n.failf("the attribute %q is not a graph", name)
	case len(g.Inputs) < len(inputs) || len(g.FreeInputs()) > len(inputs):
		n.failf("the graph %q takes %d inputs, but is given %d", name, len(g.Inputs), len(inputs))
	case len(g.Outputs) < least:
		n.failf("the graph %q has %d outputs, expected at least %d", name, len(g.Outputs), least)
	}
	if n.Err != nil {
		return nil
	}

	inner := *n.scope
	inner.parent = n.scope
	inner.names = map[string]value{}
	inner.depth = n.depth + 1
	for i, v := range inputs {
		inner.names[g.Inputs[i].Name] = v
	}

	out := inner.lowerGraph(g)
	if slices.ContainsFunc(out, holdsStrings) {
		n.Fail(onlyLabels)
	}
	for _, v := range out {
		if v.narrow != 0 {
			n.Fail(narrowPortError(v.narrow))
		}
	}
	if n.Err != nil {
		return nil
	}
	return out
}

// tensors returns values that must all be tensors.
func (b *builder) tensors(list []value) []*ir.Value {
	all := make([]*ir.Value, len(list))
	for i, v := range list {
		all[i] = orPlaceholder(v.tensor)
		if v.tensor == nil {
			b.failf("a value is left out or is a sequence, expected a tensor")
		}
	}
	return all
}

func ifThenElse(n *node) {
	branch := func(name string) func() []value {
		return func() []value { return n.subgraph(name, len(n.file.Outputs)) }
	}
	n.outputs = n.ifElse(n.in(0), branch("then_branch"), branch("else_branch"))
}

func loop(n *node) {
	start := n.inputs[min(2, len(n.inputs)):]
	var ends []value
	n.outputs = n.loop(n.optional(0), n.optional(1), start, func(t *iteration) {
		if out := n.subgraph("body", 1+len(start), append(values(t.number, t.condition), t.carried...)...); out != nil {
			t.condition, t.carried, t.scanOutputs = n.tensors(out[:1])[0], out[1:1+len(start)],
				n.tensors(out[1+len(start):])
			ends = t.carried
		}
	})
	// The body says whether a result is an optional, whatever went in.
	for i, v := range ends[:min(len(ends), len(n.outputs))] {
		if v.present == nil {
			n.outputs[i].present = nil
		}
	}
}

func scan(n *node) {
	if n.opset >= 9 {
		n.outputs = n.scan(n.allInputs(), "scan_input_directions")
		return
	}

	// In opset 8 everything has a batch as its first axis.
	if n.optional(0) != nil {
		n.refusef("sequence_lens is not supported")
	}
	batch := n.dim(n.in(1), 0)
	for _, x := range n.tensors(n.inputs[min(2, len(n.inputs)):]) {
		n.require(n.dim(x, 0), ir.Matches, batch, "the inputs have batches of %d and %d", batch, n.dim(x, 0))
	}

	n.outputs = n.loop(batch, nil, nil, func(t *iteration) {
		in := n.tensors(n.inputs[1:])
		for i, x := range in {
			in[i] = n.Add(ops.Gather{}, x, t.number)
		}
		t.scanOutputs = n.tensors(n.scan(in, "directions"))
	})
}

func (n *node) scan(in []*ir.Value, directions string) []value {
	states := len(in) - n.positive("num_scan_inputs", 0)
	if states < 0 {
		n.failf("num_scan_inputs is more than the %d inputs", len(in))
		return nil
	}

	setting := func(name string, i int) int {
		if a := n.attributes[name]; a != nil && i < len(a.Ints) {
			return clampToInt32(a.Ints[i])
		}
		return 0
	}

	count := n.dim(in[states], setting("scan_input_axes", 0))
	for i := 1; states+i < len(in); i++ {
		length := n.dim(in[states+i], setting("scan_input_axes", i))
		n.require(length, ir.Matches, count, "the scanned inputs have lengths of %d and %d", count, length)
	}

	out := n.loop(n.toScalar(count), nil, values(in[:states]...), func(t *iteration) {
		arguments := slices.Clone(t.carried)
		for i, x := range in[states:] {
			at := t.number
			if setting(directions, i) != 0 {
				at = n.sub(intScalar(-1), at)
			}
			arguments = append(arguments, value{tensor: n.Add(ops.Gather{Axis: setting("scan_input_axes", i)}, x, at)})
		}
		if out := n.subgraph("body", states, arguments...); out != nil {
			t.carried = out[:states]
			t.scanOutputs = n.tensors(out[states:])
		}
	})

	for i := states; i < len(out); i++ {
		x := out[i].tensor
		if setting("scan_output_directions", i-states) != 0 {
			x = n.Add(ops.Slice{}, x, ints(-1), ir.Ints[int64](math.MinInt64), ints(0), ints(-1))
		}
		out[i].tensor = n.moveFirstAxis(x, setting("scan_output_axes", i-states))
	}
	return out
}

// moveFirstAxis moves the first axis of a value of any rank.
func (b *builder) moveFirstAxis(x *ir.Value, axis int) *ir.Value {
	if axis == 0 {
		return x
	}
	return firstTensor(b.switchOnRank(x, func(x *ir.Value) []value { return values(b.moveAxis(x, 0, axis)) }))
}

// hasElement returns whether an optional has an element. Any other value has one unless it is left out.
func (v value) hasElement() *ir.Value {
	return cmp.Or(v.present, ir.Const(tensor.Of([]bool{v != value{}})))
}

func optional(n *node) {
	v := n.value(0)
	present := v.hasElement()
	if v == (value{}) {
		declared := cmp.Or(n.required("type").Type, &onnxfile.Type{})
		typ, err := declared.DataType.TensorType()
		n.Fail(err)
		if err != nil {
			return
		}
		if declared.Sequence {
			v.sequence = n.sequenceOf(typ)
		} else {
			v.tensor = ir.Const(ir.Zeros(typ, 0))
		}
	}
	v.present = present
	n.outputs = []value{v}
}

func optionalGet(n *node) {
	v := n.anyInput(0)
	holds := v.hasElement()
	v.present = nil
	n.outputs = n.ifElse(holds, func() []value { return []value{v} }, func() []value {
		n.failf("the optional is empty")
		return nil
	})
}
