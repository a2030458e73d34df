package plan

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// On a device that is not trusted, a plan keeps a trace: what each of its steps was meant to compute, and where. A
// Checker uses that to compare the device's results with the CPU's.

// A Trace describes the program of a stage on the device.
type Trace struct {
	Operations      []Operation  // in the order of their steps
	Inputs, Outputs []ir.Info    // of the program
	IsCache         []bool       // for each port, whether it is a KV cache, which is larger than its Info says
	passed          atomic.Value // the Checker that last found it right
}

// An Operation is some consecutive steps that compute a node, or else copy In[0] to Out[0].
type Operation struct {
	Node               int // its index in DeviceNodes; a copy has that of the node for which it is made
	IsCopy             bool
	FirstStep, EndStep int
	In, Out            []backend.Operand

	isAppend bool // it is the copy of new rows to the end of a KV cache
}

// newOperation describes the steps of an op. A CacheWrite in place is a copy, since it leaves the rest of its result alone.
func newOperation(op ir.Op, in, out []backend.Operand) Operation {
	if _, ok := op.(ops.CacheWrite); !ok || in[ops.CachePast].Buffer != out[0].Buffer {
		return Operation{In: slices.Clone(in), Out: slices.Clone(out)}
	}
	start := in[ops.CachePast].Shape[ops.CacheAxis]
	count := out[0].Shape[ops.CacheAxis] - start
	rows := in[ops.CacheRows].With(in[ops.CacheRows].Slice(ops.CacheAxis, 0, count, 1))
	place := out[0].With(out[0].Slice(ops.CacheAxis, start, count, 1))
	return Operation{IsCopy: true, In: []backend.Operand{rows}, Out: []backend.Operand{place}, isAppend: true}
}

// A StageRun is the arguments of one backend.State.Run, with the trace of its program.
type StageRun struct {
	*Trace
	State   backend.Inspector
	Program *backend.Program
	Ports   []backend.Port
}

// A Checker sees each plan of a stage on the device before its results are used.
type Checker interface {
	// Check returns an error if the device computes the program wrongly. If it has run the program, and the outputs are
	// in their ports, it says so.
	Check(ctx context.Context, run StageRun) (hasRun bool, err error)
}

// DeviceNodes lists the nodes that Compile would put in stages on the device, in the order in which it numbers them.
func DeviceNodes(g *ir.Graph, target Target) (nodes []*ir.Node, _ error) {
	p, err := partitionGraph(g, target)
	if err != nil {
		return nil, err
	}

	for _, part := range p.stageGraphs() {
		if part.kind == onDevice {
			nodes = append(nodes, part.Nodes...)
		}
		controlFlow, ok := part.Nodes[0].Op.(ir.ControlFlow)
		if !ok {
			continue
		}
		for _, subgraph := range controlFlow.Subgraphs() {
			inner, err := DeviceNodes(subgraph, target)
			if err != nil {
				return nil, err
			}
			nodes = append(nodes, inner...)
		}
	}
	return nodes, nil
}

// traceSteps records the steps from first on as an operation of the current node, if the plan has a trace.
func (b *stepBuilder) traceSteps(first int, operation Operation) {
	trace := b.result.trace
	if trace == nil || first == len(b.result.Steps) {
		return
	}
	// The copies that an operator makes for itself are checked as a part of it.
	for last := len(trace.Operations) - 1; last >= 0 && trace.Operations[last].FirstStep >= first; last-- {
		trace.Operations = trace.Operations[:last]
	}
	operation.Node = b.deviceNode
	operation.FirstStep, operation.EndStep = first, len(b.result.Steps)
	trace.Operations = append(trace.Operations, operation)
}

// tracePorts describes the ports of a plan that has a trace.
func (p *planner) tracePorts() {
	trace := p.result.trace
	if trace == nil {
		return
	}
	trace.Outputs = p.result.outputs
	trace.Inputs = make([]ir.Info, p.result.Inputs)
	trace.IsCache = make([]bool, len(p.result.Ports))
	for i := range p.in {
		trace.Inputs[i] = p.byID[i].Info
		trace.IsCache[i] = p.cacheInputs[i].capacity > 0
	}
	for i, c := range p.result.caches {
		trace.IsCache[p.result.Inputs+i] = c.capacity > 0
	}
	if g := p.result.generic; g != nil {
		trace.Inputs[len(p.in)] = ir.Info{Type: tensor.Int64, Shape: ir.Shape{g.portBytes / 8}}
	}
}

// traceOfRun returns a plan's trace, in which a generic plan appends where it does in this run.
func (r *staticRunner) traceOfRun(p *plan) *Trace {
	if p.generic == nil {
		return p.trace
	}
	t := p.trace
	operations := slices.Clone(t.Operations)
	for i, operation := range operations {
		if operation.isAppend {
			place := operation.Out[0]
			place.Offset -= r.unusedRows(p, place.Buffer.Index) * place.Strides[ops.CacheAxis]
			operations[i].Out = []backend.Operand{place}
		}
	}
	return &Trace{Operations: operations, Inputs: t.Inputs, Outputs: t.Outputs, IsCache: t.IsCache}
}

// check hands a plan to the run's checker, unless that has passed it before.
func (r *staticRunner) check(ctx context.Context, p *plan, checker Checker) (hasRun bool, err error) {
	if checker == nil || p.trace == nil || p.trace.passed.Load() == checker {
		return false, nil
	}
	hasRun, err = checker.Check(ctx, StageRun{r.traceOfRun(p), r.state.(backend.Inspector), &p.Program, r.ports})
	if err == nil {
		p.trace.passed.Store(checker)
	}
	return hasRun, err
}
