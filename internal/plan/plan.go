// Package plan turns a graph into steps for its devices, and runs them.
//
// At load, a graph is partitioned into stages, wherever the device changes or a shape depends on data, and each node is
// prepared. Most graphs are one stage. For each new set of input shapes, a stage makes a plan: it propagates shapes,
// lowers data movement to views and copies, and places the values in an arena. A run only looks the plan up and walks
// it.
//
// Once for each model:
//
//	model.go             the Model: compiling, running, closing, and its pool of sessions
//	supervisor.go        what a device that is not trusted needs to load a model, and to replace it
//	runnerslot.go        how package gpu runs a public model
//	inlineif.go          putting both branches of an If into the graph around it
//	partition.go         partitioning a graph into stages
//	fallback.go          the report of the nodes that the device cannot run
//	compile.go           preparing the nodes and the constants of each stage
//	precision.go         which values a device may keep in float16
//	carriedports.go      which outputs are KV caches, and which may be placeholders
//
// Once for each set of input shapes:
//
//	plan.go              a plan, and the order of the work that makes it
//	shapepropagation.go  concrete shapes, and the values of shape arithmetic
//	placement.go         which buffer each value is written to, and in what layout
//	cacheplacement.go    whether a KV cache is appended to in place, or moves to a larger buffer
//	movement.go          transposes, slices, concatenations and pads as views and copies
//	inplace.go           scatters that overwrite their input, and gathers that are views
//	stepbuilder.go       the list of steps, and the live range of each buffer
//	stepfusion.go        offering neighbouring steps to the engine to run as one
//	memoryplanning.go    the offset of each buffer in an arena
//	genericplan.go       one plan for every length of a decoder's KV cache
//	lengthanalysis.go    how the values of a stage depend on that length
//	affine.go            whether the contents of a value are affine in it
//	trace.go             what each step is meant to compute, for a checker
//	plancache.go         the plans that were used most recently
//
// For each run:
//
//	session.go           binding the caller's outputs, and running
//	inputs.go            checking and binding the caller's inputs
//	borrowed.go          binding the inputs and outputs that are in the caller's memory on the device
//	aliasing.go          finding outputs that share memory with other tensors of the run
//	executionframe.go    running the stages of a graph in order
//	staticstage.go       running a stage that has plans
//	plankey.go           finding the plan for the inputs
//	decodinginputs.go    which inputs follow the length of a KV cache
//	dynamicstage.go      running an If, or a node whose output shapes depend on data
//	kernelstage.go       running such a node on a kernel of its own
//	loop.go              running a Loop
//	loopupdate.go        changing what a loop carries in place
//	sequencestage.go     running an op on sequences, which package sequence holds
//	stagetensor.go       a tensor between stages, on the host or on a device
//	kvcache.go           a tensor that grows in place
//	stream.go            state that is carried between runs
//	variables.go         the state that a model keeps by itself
//	streamedit.go        rewinding, resetting and forking a stream
//	limits.go            the limits on a run's memory and loop iterations
//
// Apart from those, idlememory.go frees what recent runs have not needed, and flops.go counts a graph's arithmetic
// without running it.
package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// A plan is a static stage's program for one set of input shapes.
type plan struct {
	backend.Program
	outputs  []ir.Info // with Const for an output that the planner computed itself
	runBytes float64   // the memory that a run of it takes
	ownBytes float64   // the tables and the folded values that the plan itself holds
	trace    *Trace    // nil unless the stage is traced

	caches  []cacheOutput // for each output
	generic *generality   // nil unless it serves many lengths of its KV caches

	key          []byte // see staticRunner.makeKey
	lastLookup   uint64 // on the clock of its planCache
	use          planUse
	allowedBytes int64 // what it has taken of a planAllowance
}

// A value is an ir.Value while it is being planned.
type value struct {
	ir.Info
	producer int  // the index of its node in the stage, or none
	readers  int  // uses of its elements by steps and outputs
	isHalf   bool // it is float32, but stored as float16
	// lastReader is the index of the last node that reads it, or the number of nodes for an output.
	lastReader int

	isCache       bool // it is an output that is a KV cache, and must be written to its preferred place
	triedFolding  bool
	hidesContents bool // Const is right only for the last length of a generic plan, so that operators must not see it

	preferred backend.Operand // where writing it would save a copy; it has no Buffer if there is no such place
	location  backend.Operand // where it is; it has no Buffer until the value is placed
}

// A planner makes one plan.
type planner struct {
	*staticStage
	stepBuilder
	ctx    context.Context
	budget *runBudget

	byID        []*value  // the values; the output of a selectBranch is the very value that was selected
	visited     []bool    // for each node, whether shape propagation has reached it
	foldedBytes float64   // of the values that the planner has computed itself
	infos       []ir.Info // see inputInfos
	previous    emittedNode

	cacheInputs  []cacheInput // for each input; zero unless it is a KV cache
	isCarried    []bool       // for each output, whether a stream carries it
	sparesNoRows bool
}

// makePlan plans the stage for the inputs that are in the frame.
func (r *staticRunner) makePlan(ctx context.Context, f *executionFrame) (*plan, error) {
	p, err := r.newPlanner(ctx, f, 0).plan()
	if r.writesCache && errors.Is(err, ir.ErrLimit) { // the run may fit if its KV caches get no spare rows
		tight := r.newPlanner(ctx, f, 0)
		tight.sparesNoRows = true
		return tight.plan()
	}
	return p, err
}

func (p *planner) plan() (*plan, error) {
	if err := p.propagateShapes(); err != nil {
		return nil, err
	}
	p.chooseCacheOutputs()
	return p.result, p.finish()
}

// finish makes the steps and lays out the memory, once shapes have been propagated.
func (p *planner) finish() error {
	for i, id := range p.outputs { // more may have been folded since
		p.result.outputs[i] = p.byID[id].Info
	}
	if err := p.placeAndEmit(); err != nil {
		return err
	}

	// Sizes are read only now, since an engine lowers the size of a buffer that it stores as float16.
	for i, r := range p.liveRanges {
		p.liveRanges[i].alignedSize = p.aligned(r.Size)
	}
	var err error
	p.result.Arenas, err = assignOffsets(p.liveRanges, p.limits.MaxAllocation)

	p.countBytes()
	p.tracePorts()
	return cmp.Or(p.budget.checkBytes(p.result.runBytes), err)
}

// newPlanner returns a planner for the inputs that are in the frame, as they would be after so many more tokens of a decoder.
func (r *staticRunner) newPlanner(ctx context.Context, f *executionFrame, later int) *planner {
	s := r.staticStage
	pages.Require(int64(len(s.nodes)) * ir.NodeBytes)
	p := &planner{
		staticStage: s,
		stepBuilder: stepBuilder{
			engine: s.engine, alignment: s.limits.Alignment, result: new(plan), maxSteps: f.budget.Nodes,
		},
		ctx:         ctx,
		budget:      &runBudget{Limits: f.budget.Limits},
		byID:        make([]*value, len(s.values)),
		visited:     make([]bool, len(s.nodes)),
		cacheInputs: make([]cacheInput, len(s.in)),
		isCarried:   make([]bool, len(s.out)),
	}
	if s.isTraced {
		p.result.trace = new(Trace)
	}

	values := slices.Clone(s.values)
	for i := range values {
		p.byID[i] = &values[i]
	}
	for i, id := range s.in {
		values[i].Info = r.describeInput(f, i, later)
		if cache := f.tensors[id].cacheOn(s.engine); cache != nil {
			p.cacheInputs[i] = cacheInput{cache.cacheLayout, r.decoding.isShared[i]}
		}
	}
	for i, id := range s.out {
		p.isCarried[i] = f.tensors[id].isCarried
	}
	return p
}

// countBytes totals the memory that the plan holds, and the memory that a run of it takes.
func (p *planner) countBytes() {
	result := p.result
	result.ownBytes = p.foldedBytes + float64(len(result.Constants))
	result.runBytes += result.ownBytes + p.staticStage.engine.WorkspaceBytes(&result.Program)
	for _, size := range result.Arenas {
		result.runBytes += float64(size)
	}
	for i, v := range result.outputs {
		if cache := result.caches[i]; cache.capacity > 0 && !cache.isInPlace {
			v = cache.storage(v.Shape)
		}
		result.runBytes += bytesOf(v)
	}
}

func (p *plan) inputBytes() (bytes float64) {
	for _, size := range p.Ports[:p.Inputs] {
		bytes += float64(size)
	}
	return bytes
}
