package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// Windowed attention rolls an image, cuts it into windows and puts it back, by slices, concatenations and transposes. That takes five
// copies each way. With fixed shapes, the same nodes applied to the numbers of the elements say where each one goes.

const (
	mostMovingNodes    = 32
	mostMovingElements = 1 << 21
)

func onlyMoves(n *ir.Node) bool {
	if n == nil {
		return false
	}
	switch n.Op.(type) {
	case ir.Viewer, ops.Concat:
		return true
	}
	return false
}

// gatherRows is the rule for the last of some nodes that move whole rows of one value, and concatenate. It makes them one Gather.
func (l launchRules) gatherRows(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	last, out := &ir.Node{Op: op, Inputs: in}, r.current.Outputs[0]
	isRead := slices.ContainsFunc(l.readers[out], func(n *ir.Node) bool { return !onlyMoves(n) })
	if !onlyMoves(last) || !isRead || out.Len() <= 0 || out.Type != tensor.Float32 {
		return nil
	}
	m := &movement{seen: map[*ir.Node]bool{}}
	if !m.add(last) || m.source == nil || !m.concatenates || m.source.Rank() < 2 || out.Len() > mostMovingElements {
		return nil
	}
	isSmallPart := 2*out.Len() < m.source.Len() // which is a view of a concatenation that others read too
	if isSmallPart || !r.budget.reserve(float64(m.elements+out.Len())) {
		return nil
	}

	width := m.source.Dim(-1)
	rows := rowsOf(m.trace(r), width)
	if rows == nil {
		return nil
	}
	table := r.emit(ops.Reshape{}, m.source, ir.Ints(-1, width))
	return r.emit(ops.Reshape{}, r.emit(ops.Gather{}, table, ir.Const(tensor.Of(rows, len(rows)))), ir.Ints(out.Shape...))
}

// A movement is nodes that only move the elements of one source.
type movement struct {
	source       *ir.Value
	nodes        []*ir.Node // each after those that it reads
	seen         map[*ir.Node]bool
	concatenates bool
	elements     int // that the nodes read
}

// add adds a node and those before it, and reports whether they are a movement with fixed shapes.
func (m *movement) add(n *ir.Node) bool {
	if m.seen[n] {
		return true
	}
	m.seen[n] = true
	_, isConcat := n.Op.(ops.Concat)
	m.concatenates = m.concatenates || isConcat

	for i, v := range n.Inputs {
		switch {
		case i > 0 && !isConcat:
			if v != nil && v.Const == nil {
				return false
			}
		case v.Len() == ir.Unknown || v.Len() > mostMovingElements || v.Const != nil || len(m.seen) > mostMovingNodes:
			return false
		case onlyMoves(v.Node):
			if !m.add(v.Node) {
				return false
			}
		case m.source != nil && m.source != v:
			return false
		default:
			m.source = v
		}
		if v != nil {
			m.elements += v.Len()
		}
	}
	m.nodes = append(m.nodes, n)
	return true
}

// trace returns the number in the source of each element of the last node's result, or nil if a node fails.
func (m *movement) trace(r *rewriter) []int32 {
	numbers := ir.Zeros(tensor.Int32, m.source.Shape...)
	for i, all := 0, ir.Elements[int32](numbers); i < len(all); i++ {
		all[i] = int32(i)
	}

	moved := map[*ir.Value]*tensor.Tensor{m.source: numbers}
	for _, n := range m.nodes {
		in := make([]*tensor.Tensor, len(n.Inputs))
		for i, v := range n.Inputs {
			in[i] = moved[v]
			if v != nil && v.Const != nil {
				in[i] = v.Const
			}
		}
		results, err := ref.Eval(r.load.Ctx(), n.Op, in...)
		if err != nil {
			return nil
		}
		numbers = results[0]
		if len(n.Outputs) > 0 {
			moved[n.Outputs[0]] = numbers
		}
	}
	return ir.Elements[int32](numbers)
}

// rowsOf returns the rows of a width that some numbers of elements make up, or nil if they are not whole rows.
func rowsOf(numbers []int32, width int) (rows []int32) {
	if width <= 0 || len(numbers)%width != 0 {
		return nil
	}
	for row := range slices.Chunk(numbers, width) {
		for i, number := range row {
			if number != row[0]+int32(i) || row[0]%int32(width) != 0 {
				return nil
			}
		}
		rows = append(rows, row[0]/int32(width))
	}
	return rows
}
