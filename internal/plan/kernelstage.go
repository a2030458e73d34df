package plan

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A kernelStage is a dynamic stage whose node has a backend.DynamicKernel.
type kernelStage struct {
	label     string
	op        ir.Op
	newKernel func() backend.DynamicKernel
	in, out   []int // the numbers of its tensors in the frame, or none
}

// compileKernelStage returns nil if neither the device nor its fallback has a kernel for the node.
func (c *compiler) compileKernelStage(n *ir.Node, in, out []int) stage {
	for _, driver := range []backend.Driver{c.target.Device, c.target.Fallback} {
		if dynamic, ok := driver.(backend.DynamicDriver); ok {
			if newKernel := dynamic.PrepareDynamic(n); newKernel != nil {
				return &kernelStage{label: n.String(), op: n.Op, newKernel: newKernel, in: in, out: out}
			}
		}
	}
	return nil
}

// A kernelRunner is the stageRunner of a kernelStage.
type kernelRunner struct {
	*kernelStage
	kernel          backend.DynamicKernel
	inputs, outputs []*tensor.Tensor
	charge          stageCharge

	accepted  []ir.Info // the last inputs that the op's rule has accepted, with the contents of only the shape inputs
	peakBytes float64   // for those
}

func (s *kernelStage) newRunner() (stageRunner, error) {
	return &kernelRunner{
		kernelStage: s, kernel: s.newKernel(), inputs: make([]*tensor.Tensor, len(s.in)), outputs: make([]*tensor.Tensor, len(s.out)),
	}, nil
}

func (*kernelRunner) close() error { return nil }

func (r *kernelRunner) run(ctx context.Context, f *executionFrame) error {
	defer clear(r.inputs)
	defer clear(r.outputs)
	if err := r.bind(f); err != nil {
		return fmt.Errorf("%s: %w", r.label, err)
	}

	var start time.Time
	if f.profile != nil {
		start = time.Now()
	}
	err := r.kernel.Run(ctx, r.inputs, r.outputs)
	if f.profile != nil {
		*f.profile = append(*f.profile, Timing{Node: r.label, Kernel: r.kernel.Name(), Duration: time.Since(start), Scalar: true})
	}
	return err
}

// bind finds the tensors on the host, and checks the inputs against the op's rule and the limit on memory.
func (r *kernelRunner) bind(f *executionFrame) (err error) {
	for i, id := range r.in {
		if id == none {
			continue
		}
		if r.inputs[i], err = f.tensors[id].toHost(); err != nil {
			return err
		}
	}
	if err := r.checkShapes(); err != nil {
		return err
	}
	if err := f.budget.charge(&r.charge, r.peakBytes); err != nil {
		return err
	}

	for i, id := range r.out {
		f.tensors[id].reset(tensor.Int64, noElements)
		r.outputs[i] = f.tensors[id].host
	}
	return nil
}

var noElements = []int{0}

// checkShapes applies the op's rule, unless the shapes and the shape inputs are those of the last run.
func (r *kernelRunner) checkShapes() error {
	isSame := func(t *tensor.Tensor, v ir.Info) bool {
		return slices.Equal(t.Shape(), v.Shape) && (v.Const == nil || bytes.Equal(t.Bytes(), v.Const.Bytes()))
	}
	if slices.EqualFunc(r.inputs, r.accepted, isSame) {
		return nil
	}

	infos := make([]ir.Info, len(r.inputs))
	for i, t := range r.inputs {
		infos[i] = ir.Info{Type: t.Type(), Shape: slices.Clone(t.Shape())}
		if ir.IsShapeInput(r.op, i) {
			infos[i] = ir.InfoOf(ir.Allocated(t.Clone()))
		}
	}
	if _, err := ir.Infer(r.op, infos); err != nil {
		return err
	}
	r.accepted, r.peakBytes = infos, ref.PeakBytes(r.op, infos)
	return nil
}
