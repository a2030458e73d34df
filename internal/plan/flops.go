package plan

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// Counting FLOPs is an abstract interpretation of the graph: it propagates shapes, and computes the contents of a value
// only when a shape, a branch or a trip count depends on them. It needs no device and prepares no weights.

// These keep a count to about a second, whatever the graph.
const (
	foldBudget = 2e8     // bytes and operations together, to compute the values that decide shapes
	loopBudget = 200_000 // nodes that are visited in the bodies of loops
)

// A Cost is the arithmetic of one run.
type Cost struct {
	Flops float64
	// Dynamic names the first node whose work, or the size of whose result, only a run can tell. Flops then leaves out all
	// that depends on it, and is a lower bound.
	Dynamic string
}

// CountFlops finds the cost of g by shape inference, for inputs whose shapes are known and whose contents may be. It
// computes only values that decide a shape, a branch or a trip count.
func CountFlops(ctx context.Context, g *ir.Graph, inputs []ir.Info) (_ Cost, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = backend.PanicError(recovered)
		}
	}()

	c := &flopCounter{ctx: ctx, foldBudgetLeft: foldBudget, loopBudgetLeft: loopBudget,
		readers: map[*ir.Graph]readers{}}
	in := make([]*lazyValue, len(inputs))
	for i, info := range inputs {
		in[i] = &lazyValue{Info: info}
	}
	_, err = c.visitGraph(g, in)
	return c.Cost, cmp.Or(ctx.Err(), err)
}

type readers = map[*ir.Value][]*ir.Node

type flopCounter struct {
	Cost
	ctx            context.Context
	foldBudgetLeft float64
	loopBudgetLeft int
	visits         int
	readers        map[*ir.Graph]readers
}

// A lazyValue is a value whose contents are computed only if a shape needs them.
type lazyValue struct {
	ir.Info
	producer *lazyNode // nil if the contents are known already, or cannot be
	static   bool      // it follows from shapes and constants alone
}

type lazyNode struct {
	op      ir.Op
	in, out []*lazyValue
}

func (v *lazyValue) computable() bool { return v.Absent() || v.Const != nil || v.producer != nil }

func constant(t *tensor.Tensor) *lazyValue { return &lazyValue{Info: ir.InfoOf(t), static: true} }

func infosOf(values []*lazyValue) []ir.Info {
	infos := make([]ir.Info, len(values))
	for i, v := range values {
		infos[i] = v.Info
	}
	return infos
}

// shapesOnly returns values whose contents cannot be known.
func shapesOnly(infos []ir.Info) []*lazyValue {
	values := make([]*lazyValue, len(infos))
	for i, info := range infos {
		values[i] = &lazyValue{Info: info.Like()}
	}
	return values
}

func every(values []*lazyValue, holds func(*lazyValue) bool) bool {
	return !slices.ContainsFunc(values, func(v *lazyValue) bool { return !holds(v) })
}

func hasKnownSize(v *lazyValue) bool { return v.Len() != ir.Unknown }

func (c *flopCounter) markDynamic(n *ir.Node) {
	if c.Dynamic == "" {
		c.Dynamic = n.String()
	}
}

// visitGraph adds the cost of a graph, and returns its outputs.
func (c *flopCounter) visitGraph(g *ir.Graph, inputs []*lazyValue) ([]*lazyValue, error) {
	if c.readers[g] == nil {
		c.readers[g] = g.Readers()
	}
	values := map[*ir.Value]*lazyValue{nil: {static: true}}
	for i, v := range g.Inputs {
		values[v] = inputs[i]
	}
	lookUp := func(list []*ir.Value) []*lazyValue {
		found := make([]*lazyValue, len(list))
		for i, v := range list {
			if values[v] == nil {
				values[v] = constant(v.Const)
			}
			found[i] = values[v]
		}
		return found
	}

	c.visits += 1 + len(g.Nodes)
	for _, n := range g.Nodes {
		out, err := c.visit(n, lookUp(n.Inputs), isRead(n, c.readers[g]))
		if err != nil {
			return nil, fmt.Errorf("%v: %w", n, err)
		}
		for i, v := range n.Outputs {
			values[v] = out[i]
		}
	}
	return lookUp(g.Outputs), c.ctx.Err()
}

// visit adds the cost of a node, unless it is there only for its shape, and returns its outputs.
func (c *flopCounter) visit(n *ir.Node, in []*lazyValue, runs bool) ([]*lazyValue, error) {
	for i, v := range in {
		if ir.IsShapeInput(n.Op, i) {
			c.evaluate(v)
		}
	}
	infos, err := ir.Infer(n.Op, infosOf(in))
	if err != nil {
		return nil, err
	}

	switch op := n.Op.(type) {
	case ir.Failure:
		return nil, op.Err
	case ir.If:
		return c.visitIf(n, op, in)
	case ir.Loop:
		return c.visitLoop(n, op, in, infos)
	}

	out := c.lazyOutputs(n.Op, in, infos)
	isShapeArithmetic := every(out, func(v *lazyValue) bool { return v.static && v.Len() <= maxShapeElements })
	switch {
	case !runs || slices.ContainsFunc(n.Outputs, isSequence):
	case !every(in, func(v *lazyValue) bool { return v.IsSequence || hasKnownSize(v) }) || !every(out, hasKnownSize):
		c.markDynamic(n)
	case !isShapeArithmetic && !isDynamic(n.Op):
		c.Flops += ir.Flops(n.Op, infosOf(in), out[0].Shape)
	}
	return out, nil
}

// lazyOutputs returns the outputs of an op that has no nested graph.
func (c *flopCounter) lazyOutputs(op ir.Op, in []*lazyValue, infos []ir.Info) []*lazyValue {
	node := &lazyNode{op: op, in: in}
	computable := every(in, (*lazyValue).computable)
	static := every(in, func(v *lazyValue) bool { return v.static })
	switch op.(type) {
	case ir.ShapeOf:
		computable, static = false, true // its rule has given all that can be known
	case ops.Random, ops.RoiAlign, ops.MaxRoiPool: // the first differs between runs, and the others' work is not in their shapes
		computable, static = false, false
	}

	for _, info := range infos {
		v := &lazyValue{Info: info, static: static}
		if computable && info.Const == nil {
			v.producer = node
		}
		node.out = append(node.out, v)
	}
	if isDynamic(op) && !every(node.out, hasKnownSize) && !node.out[0].IsSequence {
		c.evaluate(node.out[0])
	}
	return node.out
}

// evaluate computes a value if it can within the budget, and otherwise returns nil.
func (c *flopCounter) evaluate(v *lazyValue) *tensor.Tensor {
	node := v.producer
	if node == nil {
		return v.Const
	}
	for _, output := range node.out {
		output.producer = nil // so that a failure is not tried again
	}

	in := make([]*tensor.Tensor, len(node.in))
	for i, operand := range node.in {
		in[i] = c.evaluate(operand)
		if in[i] == nil && !operand.Absent() {
			return nil
		}
	}
	work := foldCost(node)
	if work > c.foldBudgetLeft {
		return nil
	}
	c.foldBudgetLeft -= work

	results, err := ref.EvalCancellable(c.ctx, node.op, in...)
	if err != nil {
		return nil
	}
	for i, t := range results {
		node.out[i].Info = ir.InfoOf(t)
	}
	return v.Const
}

// foldCost estimates the work of computing a node, in the units of foldBudget.
func foldCost(node *lazyNode) float64 {
	in := infosOf(node.in)
	bytes := ref.PeakBytes(node.op, in)
	if _, ok := node.op.(ops.NonMaxSuppression); ok { // each box may be compared with every other
		return bytes + float64(in[0].Len())*float64(in[1].Len())
	}
	if !hasKnownSize(node.out[0]) {
		return bytes
	}
	return bytes + ir.Flops(node.op, in, node.out[0].Shape)
}

// visitIf counts the branch that is taken or, where data decides that, the cheaper of those that can run.
func (c *flopCounter) visitIf(n *ir.Node, op ir.If, in []*lazyValue) ([]*lazyValue, error) {
	if condition := in[0].Const; condition != nil {
		return c.visitGraph(op.Branch(condition), in[1:])
	}
	c.markDynamic(n)

	before := c.Flops
	thenOutputs, thenErr := c.visitGraph(op.Then, in[1:])
	afterThen := c.Flops
	c.Flops = before
	elseOutputs, elseErr := c.visitGraph(op.Else, in[1:])
	switch {
	case thenErr != nil:
		return elseOutputs, elseErr
	case elseErr != nil:
		c.Flops = afterThen
		return thenOutputs, nil
	}

	c.Flops = min(c.Flops, afterThen)
	union := make([]ir.Info, len(thenOutputs))
	for i := range union {
		union[i] = ir.Union(thenOutputs[i].Info, elseOutputs[i].Info)
	}
	return shapesOnly(union), nil
}

// visitLoop unrolls a loop for as long as it is known to go on. If it cannot see the end, the outputs are as inferred.
func (c *flopCounter) visitLoop(n *ir.Node, op ir.Loop, in []*lazyValue, inferred []ir.Info) ([]*lazyValue, error) {
	giveUp := func() ([]*lazyValue, error) {
		c.markDynamic(n)
		return shapesOnly(inferred), nil
	}
	tripCount := int64(math.MaxInt64)
	if !in[0].Absent() {
		if c.evaluate(in[0]) == nil {
			return giveUp()
		}
		tripCount = ir.ToInt64(in[0].Const)[0]
	}

	condition := in[1]
	conditional := !condition.Absent()
	if !conditional {
		condition = constant(tensor.Of([]bool{true}))
	}
	state := slices.Clone(in[2:])
	var scanOutputs []*lazyValue
	iteration := int64(0)
	for ; iteration < tripCount; iteration++ {
		if conditional {
			if c.evaluate(condition).Len() != 1 {
				return giveUp()
			}
			if condition.Const.Bytes()[0] == 0 {
				break
			}
			condition = constant(tensor.Of([]bool{true}))
		}
		if c.loopBudgetLeft < 0 {
			return giveUp()
		}

		visits, budget := c.visits, c.loopBudgetLeft
		counter := constant(tensor.Of([]int64{iteration}))
		out, err := c.visitGraph(op.Body, append([]*lazyValue{counter, condition}, state...))
		if err != nil {
			return nil, err
		}
		c.loopBudgetLeft = budget - (c.visits - visits)
		condition, scanOutputs = out[0], out[1+op.Carried:]
		copy(state, out[1:1+op.Carried])
		if err := c.visitUpdates(op.Updates, state, scanOutputs[op.ScanOutputs():]); err != nil {
			return nil, err
		}
	}
	return append(state[:op.Carried], stackedScanOutputs(inferred[op.Carried:], scanOutputs, int(iteration))...), nil
}

// visitUpdates applies the updates of one iteration to the state of a loop. They only move data.
func (c *flopCounter) visitUpdates(updates []ir.Update, state, operands []*lazyValue) error {
	for _, u := range updates {
		in := slices.Insert(slices.Clone(operands[:u.Operands]), u.Position, state[u.Carried])
		infos, err := ir.Infer(u.Op, infosOf(in))
		if err != nil {
			return fmt.Errorf("%v: %w", u, err)
		}
		if splice, ok := u.Op.(ops.Splice); ok {
			infos[0] = c.splicedInfo(splice, in, infos[0])
		}
		state[u.Carried], operands = c.lazyOutputs(u.Op, in, infos)[0], operands[u.Operands:]
	}
	return nil
}

// splicedInfo completes what has been inferred of a splice, if its bounds can be computed.
func (c *flopCounter) splicedInfo(op ops.Splice, in []*lazyValue, inferred ir.Info) ir.Info {
	length, added := in[0].Dim(op.Axis), in[1].Dim(op.Axis)
	head, tail := c.evaluate(in[2]), c.evaluate(in[3])
	if length == ir.Unknown || added == ir.Unknown || head.Len() != 1 || tail.Len() != 1 {
		return inferred
	}
	kept := ops.SpliceBound(indexAt(head, 0), length) + length - ops.SpliceBound(indexAt(tail, 0), length)
	if known, err := ir.WithDim(inferred, op.Axis, kept+added); err == nil && known.Check() == nil {
		return known
	}
	return inferred
}

// stackedScanOutputs describes the scan outputs of a loop, from the values of its last iteration if there was one.
func stackedScanOutputs(inferred []ir.Info, last []*lazyValue, iterations int) []*lazyValue {
	out := shapesOnly(inferred)
	for i, v := range out {
		if iterations == 0 { // as in a run, what is unknown of an empty result is 0
			shape := ir.Shape{0}
			for _, d := range v.Shape[min(1, len(v.Shape)):] {
				shape = append(shape, max(d, 0))
			}
			v.Info = ir.Info{Type: v.Type, Shape: shape}
			continue
		}
		info := ir.Info{Type: v.Type, Shape: append(ir.Shape{iterations}, last[i].Shape...)}
		if !last[i].Unranked && info.Check() == nil {
			v.Info = info
		}
	}
	return out
}
