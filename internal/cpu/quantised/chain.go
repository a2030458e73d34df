package quantised

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A chain that dequantises bytes and ends with bytes would spend most of its time on the conversions. With one input it is
// therefore a table. The sum or the product of two inputs has a kernel that folds all the scales together.

// A byteTask computes such a chain.
type byteTask struct {
	task.Grid
	table  *vector.ByteTable     // or nil
	pair   *vector.QuantisedPair // likewise
	inputs []int                 // among those of the chain
	in     []backend.Operand
	out    backend.Operand
}

// ChainPreparer returns the operator for a node with a chain of either kind, and otherwise nil.
func ChainPreparer(chain ir.Chain, n *ir.Node) task.Preparer {
	dequantises := func(l ir.Link) bool { return l.Func == ir.Dequantised }
	if !slices.ContainsFunc(chain.Links, dequantises) {
		return nil
	}
	values, err := chain.InferAll(n.Infos())
	if err != nil || !ir.Is8Bit(values[len(values)-1].Type) {
		return nil
	}

	var varying []int
	for i, v := range n.Inputs {
		if v.Const.Len() != 1 {
			varying = append(varying, i)
		}
	}

	if len(varying) == 1 && ir.Is8Bit(values[varying[0]].Type) {
		return func(e *task.Engine, n *ir.Node) backend.Operator {
			entries := tabulate(chain.Links, values, varying[0])
			if entries == nil {
				return elementwise.Prepare(e, n)
			}
			if values[varying[0]].Type == tensor.Int8 { // the kernel takes the bits as they are
				entries = new(byteTable(slices.Concat(entries[128:], entries[:128])))
			}
			return byteOperator(e, n, byteTask{table: e.Vector.NewByteTable(*entries), inputs: varying})
		}
	}

	pair, inputs := matchPair(chain.Links, values)
	if pair == nil || !slices.Contains(varying, inputs[0]) || !slices.Contains(varying, inputs[1]) {
		return nil
	}
	return func(e *task.Engine, n *ir.Node) backend.Operator {
		return byteOperator(e, n, byteTask{pair: pair, inputs: inputs})
	}
}

// matchPair reads quantise(clamp(dequantise(a) + dequantise(b))), or the same with a product. The clamp is optional, and a and b
// are values of one type, whose numbers it also returns.
func matchPair(links []ir.Link, values []ir.Info) (*vector.QuantisedPair, []int) {
	m := &suffixMatcher{links: links, values: values}
	result := m.matchClamped(len(values) - 1)
	terms, factors := m.args(result.of, ir.Add), m.args(result.of, ir.Mul)
	operands := slices.Concat(terms, factors)
	if m.failed || operands == nil {
		return nil, nil
	}
	a, b := m.match(operands[0], ir.Dequantised), m.match(operands[1], ir.Dequantised)
	if m.failed || values[a.of].Type != values[b.of].Type {
		return nil, nil
	}

	pair := &vector.QuantisedPair{
		IsProduct: factors != nil, SignedIn: values[a.of].Type == tensor.Int8, SignedOut: values[len(values)-1].Type == tensor.Int8,
		ZeroPoints: [2]int{int(a.zeroPoint), int(b.zeroPoint)},
		Scales:     [2]float32{float32(a.scale / result.scale), float32(b.scale / result.scale)},
		ZeroPoint:  int(result.zeroPoint), Low: int(result.low), High: int(result.high),
	}
	if pair.IsProduct {
		pair.Scales = [2]float32{float32(a.scale * b.scale / result.scale)}
	}

	const mostScale = 1 << 8 // under which the rounding of terms that cancel stays far below one step
	isByte := func(q quantisation) bool { return q.zeroPoint == math.Round(min(max(q.zeroPoint, 0), 255)) }
	if max(pair.Scales[0], pair.Scales[1]) > mostScale || !isByte(a) || !isByte(b) || !isByte(result) {
		return nil, nil
	}
	return pair, []int{a.of, b.of}
}

func byteOperator(e *task.Engine, n *ir.Node, prepared byteTask) backend.Operator {
	general := elementwise.Prepare(e, n)
	operator := general
	operator.Plan = func(b backend.Builder, in, out []backend.Operand) error {
		t, views := prepared, []ir.View{out[0].View}
		for _, i := range t.inputs {
			views = append(views, in[i].Broadcast(out[0].Shape))
		}
		views = task.CoalesceToMatrices(views...)
		shape, last := views[0].Shape, len(views[0].Shape)-1
		if slices.ContainsFunc(views, func(v ir.View) bool { return v.Strides[last] != 1 || v.Strides[last-1] < 0 }) {
			return general.Plan(b, in, out)
		}

		t.out = out[0].With(views[0])
		for j, i := range t.inputs {
			t.in = append(t.in, in[i].With(views[1+j]))
		}
		t.Grid = e.NewGrid(shape[:last-1].Len(), task.Whole(shape[last-1], 1), task.Whole(shape[last], 4*task.CacheLine),
			8*float64(shape.Len()))
		name, isScalar := "int8 elementwise", false
		if t.table != nil {
			name, isScalar = "int8 table", !e.Vector.CanLookUp(shape[last])
		}
		b.Emit(name, &task.Step{Task: &t, Tiles: t.Tiles, Scalar: isScalar})
		return nil
	}
	return operator
}

func (t *byteTask) Tile(w *task.Worker, tile int) {
	q := &locals.Of(w).bytes
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		q.Out, q.Rows, q.Columns = w.ByteBlock(&t.out, b), b.Rows, b.Columns
		for j := range t.in {
			q.In[j] = w.ByteBlock(&t.in[j], b)
		}
		if t.table != nil {
			w.Vector.LookUp(t.table, q)
		} else {
			w.Vector.MapPair(t.pair, q)
		}
	}
}
