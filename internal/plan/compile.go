package plan

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/plan/underflow"
	"github.com/anylane/anylane/tensor"
)

// none stands for an optional input that is left out, or for the producer of a value that has none, in place of an
// index.
const none = -1

// A compiledGraph is a graph ready to run: stages that pass numbered tensors to each other. The first tensors are its
// inputs. It refers to no weight of the graph it came from, so that the model file's bytes can be freed.
type compiledGraph struct {
	stages       []stage
	inputCount   int
	tensorCount  int
	outputs      []int
	constants    map[int]*tensor.Tensor
	keepOnDevice map[int]bool // tensors that one stage writes and a stage on the device reads
}

// A stage is a part of a compiled graph: a staticStage, a loopStage, a kernelStage or a dynamicStage. Sessions share it.
type stage interface {
	// newRunner returns the state that one session needs to run the stage.
	newRunner() (stageRunner, error)
}

// A compiler compiles the graph of one model, and its subgraphs.
type compiler struct {
	target  Target
	engines [engineCount]backend.Engine                     // by stageKind; opened on first need
	stored  [engineCount]map[*tensor.Tensor]*backend.Buffer // the constants that each engine holds
	// unread has the uses of constants that are still to be compiled.
	unread      *ir.References
	deviceNodes int // in the stages on the device so far
	loopDepth   int // of the graph that is being compiled
	loopPlans   *planAllowance
}

// consume notes that one use of a value has been compiled, so that memory which held a constant can go back.
func (c *compiler) consume(v *ir.Value) {
	if v != nil && v.Const != nil {
		pages.MarkRead(v.Const.Bytes())
		c.unread.Drop(v)
	}
}

func (c *compiler) engine(kind stageKind) (backend.Engine, error) {
	if c.engines[kind] != nil {
		return c.engines[kind], nil
	}

	driver, settings := c.target.Device, c.target.Settings
	if kind == onFallback {
		driver = c.target.Fallback
		settings.Precision = backend.F32
	}
	engine, err := driver.Open(settings)
	if err != nil {
		return nil, err
	}
	c.engines[kind] = engine
	c.stored[kind] = map[*tensor.Tensor]*backend.Buffer{}
	return engine, nil
}

// borrower returns the device's engine. Even a model with no node on the device needs it to reach the caller's memory.
func (c *compiler) borrower() (backend.Borrower, error) {
	engine, err := c.engine(onDevice)
	if err != nil {
		return nil, err
	}
	return engine.(backend.Borrower), nil
}

// compileModel compiles the outermost graph. A panic, as on reading a mapped file that has been cut short, becomes an
// error, so that the caller closes the engines.
func (c *compiler) compileModel(g *ir.Graph) (_ *compiledGraph, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = backend.PanicError(recovered)
		}
	}()
	return c.compileGraph(g, false)
}

func (c *compiler) compileGraph(g *ir.Graph, nested bool) (*compiledGraph, error) {
	p, err := partitionGraph(g, c.target)
	if err != nil {
		return nil, err
	}
	p.float32Needs, err = c.findFloat32Needs(&p.Graph, nested)
	if err != nil {
		return nil, err
	}
	p.widths = map[*ir.Value]backend.Width{}

	// Inlining an If turns its one use of a constant into those of its branches.
	p.EachUse(c.unread.Add)
	g.EachUse(c.unread.Drop)

	compiled := &compiledGraph{
		inputCount: len(g.Inputs), constants: map[int]*tensor.Tensor{}, keepOnDevice: map[int]bool{},
	}
	ids := map[*ir.Value]int{nil: none}
	number := func(values []*ir.Value) []int { return compiled.numberTensors(ids, values) }
	number(p.Inputs)
	for _, part := range p.stageGraphs() {
		var s stage
		if part.kind == dynamic {
			n := part.Nodes[0]
			s, err = c.compileDynamicStage(n, number(n.Inputs), number(n.Outputs))
			for _, v := range n.Inputs {
				c.consume(v)
			}
		} else {
			s, err = c.compileStaticStage(part, p, number(part.Inputs), number(part.Outputs))
		}
		if err != nil {
			return nil, err
		}
		compiled.stages = append(compiled.stages, s)

		for _, v := range part.Inputs {
			if part.kind == onDevice && v.Node != nil {
				compiled.keepOnDevice[ids[v]] = true
			}
		}
	}
	compiled.outputs = number(p.Outputs)
	return compiled, nil
}

// numberTensors returns the number of each value's tensor, and adds a tensor for each value that is not yet in ids.
func (g *compiledGraph) numberTensors(ids map[*ir.Value]int, values []*ir.Value) []int {
	list := make([]int, len(values))
	for i, v := range values {
		if _, ok := ids[v]; !ok {
			ids[v] = g.tensorCount
			g.tensorCount++
			if v.Const != nil {
				g.constants[ids[v]] = copyConstant(v.Const)
			}
		}
		list[i] = ids[v]
	}
	return list
}

// A staticCompiler compiles one static stage.
type staticCompiler struct {
	*compiler
	kind  stageKind
	stage *staticStage
	ids   map[*ir.Value]int // indices in stage.values
}

func (c *compiler) compileStaticStage(g *stageGraph, p *partition, in, out []int) (*staticStage, error) {
	engine, err := c.engine(g.kind)
	if err != nil {
		return nil, err
	}
	s := &staticStage{engine: engine, limits: engine.Limits(), in: in, out: out, contentsInKey: make([]bool, len(in))}
	if g.kind == onDevice {
		s.isTraced, s.firstNode = c.target.Supervisor != nil, c.deviceNodes
		c.deviceNodes += len(g.Nodes)
	}
	if c.loopDepth > 0 && s.limits.HostMemory {
		s.plans.allowance = c.loopPlans
	}
	sc := &staticCompiler{compiler: c, kind: g.kind, stage: s, ids: map[*ir.Value]int{nil: none}}
	for _, v := range g.Inputs {
		sc.valueID(v, none)
	}

	readers := g.Readers()
	for _, n := range g.Nodes {
		if err := c.target.Load.Err(); err != nil {
			return nil, err
		}
		if err := sc.addNode(n, p, isRead(n, readers)); err != nil {
			return nil, fmt.Errorf("%v: %w", n, err)
		}
	}

	for _, v := range g.Outputs {
		s.outputs = append(s.outputs, sc.ids[v])
	}
	for _, v := range g.checks {
		s.checks = append(s.checks, sc.ids[v])
	}
	s.findCacheReaders()
	return s, nil
}

// valueID returns the index of a value in the stage, and adds the value if it is new.
func (c *staticCompiler) valueID(v *ir.Value, producer int) int {
	if _, ok := c.ids[v]; !ok {
		c.ids[v] = len(c.stage.values)
		c.stage.values = append(c.stage.values, value{Info: v.Like(), producer: producer})
	}
	return c.ids[v]
}

// addNode appends a node to the stage. If it will run, the engine prepares it, which is when weights are prepacked.
func (c *staticCompiler) addNode(n *ir.Node, p *partition, read bool) (err error) {
	s := c.stage
	added := node{label: n.String(), op: n.Op, isShapeArithmetic: p.shapeArithmetic[n]}
	added.mayStoreHalves = c.kind == onDevice && c.target.Settings.Precision.StoresHalves() && p.float32Needs[n] == underflow.None
	runs := read && !added.isShapeArithmetic
	if runs && !isDataMovement(n.Op) {
		n.EachUse(c.unread.MarkLastRead)
		added.operator, err = p.prepare(s.engine, n)
		if err != nil {
			return err
		}
	} else if runs {
		p.passWidth(n)
	}

	for i, v := range n.Inputs {
		id := c.valueID(v, none)
		added.in = append(added.in, id)
		plannerReads := added.isShapeArithmetic && !isShapeOf(n.Op) || ir.IsShapeInput(n.Op, i)
		switch {
		case v == nil:
		case v.Const != nil:
			stepsRead := runs && !plannerReads && added.inputLayout(i) != backend.Prepacked
			if err := c.retainConstant(&s.values[id], v.Const, plannerReads, stepsRead); err != nil {
				return err
			}
			c.consume(v)
		case plannerReads && id < len(s.in):
			s.contentsInKey[id] = true
		}
	}

	for _, v := range n.Outputs {
		id := c.valueID(v, len(s.nodes))
		s.values[id].isHalf = p.widths[v] == backend.Half
		added.out = append(added.out, id)
	}
	s.nodes = append(s.nodes, added)
	return nil
}

// smallConstantBytes is the size up to which a constant's contents stay visible to operators as they plan. It covers
// scalars and short vectors, such as bounds and scales, without keeping a second copy of any weights.
const smallConstantBytes = 1 << 10

// retainConstant keeps what a node needs of a constant: a copy for the planner, or memory on the device for the steps.
func (c *staticCompiler) retainConstant(v *value, t *tensor.Tensor, plannerReads, stepsRead bool) error {
	v.Shape = slices.Clone(v.Shape)
	if v.Const == nil && (plannerReads || len(t.Bytes()) <= smallConstantBytes) {
		v.Const = copyConstant(t)
	}
	if !stepsRead || t.Len() == 0 {
		return nil
	}

	stored := c.stored[c.kind]
	if stored[t] == nil {
		memory, err := c.stage.engine.StoreConstant(t)
		if err != nil {
			return err
		}
		stored[t] = &backend.Buffer{Space: backend.InWeights, Size: len(t.Bytes()), Memory: memory}
	}
	v.location = backend.Operand{View: ir.Dense(v.Shape), Type: v.Type, Buffer: stored[t]}
	return nil
}

// copyConstant returns a copy of a constant, which outlasts the load.
func copyConstant(t *tensor.Tensor) *tensor.Tensor {
	kept := ir.Load{}.NewTensor(t.Type(), t.Shape()...)
	pages.Copy(kept.Bytes(), t.Bytes())
	return kept
}
