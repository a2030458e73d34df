package selfcheck

import (
	"context"
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/passes"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/tensor"
)

// A reference is a model's graph as the GPU was given it, with the weights from before they were packed.
type reference struct {
	nodes   []*ir.Node // as plan.DeviceNodes lists them
	scratch pages.Scratch
}

func openReference(ctx context.Context, source plan.Source, target plan.Target) (*reference, error) {
	r := new(reference)
	defer func() {
		if r.nodes == nil {
			r.scratch.Close()
		}
	}()

	target.Load = target.Load.Again(ctx, &r.scratch)
	model, err := source.Import(target.Load)
	if err != nil {
		return nil, err
	}
	model, err = passes.ForDevice(target.Load, model, target.Limits, target.Device, target.Settings)
	if err != nil {
		return nil, err
	}
	r.nodes, err = plan.DeviceNodes(model.Graph, target)
	return r, err
}

// A call is a node with the values of its inputs, of which those that are left out are nil.
type call struct {
	node       *ir.Node
	in         []*tensor.Tensor
	isConstant []bool
}

// jittered returns the call with its operands moved as by rounding.
func (c call) jittered(share float64) call {
	moved := make([]*tensor.Tensor, len(c.in))
	for i, t := range c.in {
		moved[i] = t
		if !ir.IsShapeInput(c.node.Op, i) {
			moved[i] = jittered(t, share, i)
		}
	}
	c.in = moved
	return c
}

// onCPU computes the call as a model of its own, in float32. Package ref would take minutes over a network on a phone.
func (c call) onCPU(ctx context.Context, gpuTarget plan.Target) ([]*tensor.Tensor, error) {
	target := onCPU(gpuTarget, "")
	target.Settings.Precision = backend.F32
	target.Load = target.Load.Again(ctx, nil)

	source, in, err := c.asModel(target)
	if err != nil {
		return nil, err
	}
	target.Device = takesAll{target.Device}
	model, err := plan.Compile(source, target)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	out := plan.Tensors{}
	if err := model.Run(ctx, plan.Request{In: in, Out: out}); err != nil {
		return nil, err
	}

	var results []*tensor.Tensor
	for _, port := range model.Outputs {
		results = append(results, out[port.Name])
	}
	return results, nil
}

// takesAll is a CPU that also takes the fusions which only a GPU makes. It runs those in plain Go.
type takesAll struct{ backend.Driver }

// Supports implements backend.Driver.
func (takesAll) Supports(*ir.Node, backend.Settings) error { return nil }

func (c call) asModel(target plan.Target) (*ir.Model, plan.Tensors, error) {
	var model ir.ModelBuilder
	in, values := plan.Tensors{}, make([]*ir.Value, len(c.in))
	for i, t := range c.in {
		name := fmt.Sprint(i)
		switch {
		case t == nil:
		case c.isConstant[i]:
			values[i] = ir.Const(t)
		default:
			in[name] = t
			values[i] = model.Input(name, ir.InfoOf(t).Like())
		}
	}

	b := model.Builder()
	b.Label = c.node.Name
	op := withFloatActivations(c.node.Op)
	if _, isRecurrent := op.(ops.Recurrent); isRecurrent && len(values) > ops.RecurrentWeightsScale {
		values[ops.RecurrentWeightsScale] = nil // which is the same permission for a state
	}
	if target.Device.Supports(&ir.Node{Op: op, Inputs: values, Outputs: c.node.Outputs}, target.Settings) != nil {
		op, values = unfuse(b, op, values)
	}
	for i, v := range b.AddAll(op, values...) {
		model.Output(fmt.Sprint(i), v)
	}

	source, err := model.Model()
	return source, in, err
}

// withFloatActivations withdraws the permission to quantise a product's activations, which the GPU does not use.
func withFloatActivations(op ir.Op) ir.Op {
	switch op := op.(type) {
	case ops.BlockQuantisedMatMul:
		op.Int8Activations = false
		return op
	case ir.Fused:
		op.Anchor = withFloatActivations(op.Anchor)
		return op
	}
	return op
}

// unfuse adds all but the last part of a fused operator, so that each has its optimised kernel. It returns that part.
func unfuse(b *ir.Builder, op ir.Op, in []*ir.Value) (ir.Op, []*ir.Value) {
	switch fused := op.(type) {
	case ir.Fused:
		anchor := b.Add(fused.Anchor, in[:fused.AnchorInputs]...)
		return fused.Epilogue, append([]*ir.Value{anchor}, in[fused.AnchorInputs:]...)
	case imageops.Chain:
		last := len(fused.Links) - 1
		for _, link := range fused.Links[:last] {
			in = []*ir.Value{b.Add(link, in...)}
		}
		return fused.Links[last], in
	}
	return op, in
}
