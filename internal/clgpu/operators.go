package clgpu

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A preparer readies a node that has been found to be supported. The operator must not refer to the node, whose weights
// are about to be freed.
type preparer func(e *engine) (backend.Operator, error)

// Supports implements backend.Driver.
func (d *Driver) Supports(n *ir.Node, _ backend.Settings) error {
	if _, err := d.lower(n, false); err != nil {
		return err
	}
	return d.checkDenormals(n)
}

// KeepsFloat16 implements backend.Driver. The precision mode, and not the model's types, decides what is stored as halves.
func (*Driver) KeepsFloat16(*ir.Node, backend.Settings) bool { return false }

// Prepare implements backend.Engine.
func (e *engine) Prepare(n *ir.Node) (backend.Operator, error) { return e.prepare(n, false) }

// PrepareWide implements backend.Narrower.
func (e *engine) PrepareWide(n *ir.Node, operands bool) (backend.Operator, error) {
	operator, err := e.prepare(n, operands)
	plan := operator.Plan
	operator.Plan = func(b backend.Builder, in, out []backend.Operand) error {
		e.settle(out[0], false)
		return plan(b, in, out)
	}
	return operator, err
}

func (e *engine) prepare(n *ir.Node, wide bool) (backend.Operator, error) {
	prepare, err := e.lower(n, wide)
	if err != nil {
		return backend.Operator{}, err
	}
	if shapesVary(n) {
		e.varied.Store(true)
	}
	return prepare(e)
}

func shapesVary(n *ir.Node) bool {
	return slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v != nil && v.Len() == ir.Unknown })
}

// lower checks a node. With wide set, its products round no operand to half.
func (d *Driver) lower(n *ir.Node, wide bool) (preparer, error) {
	for _, v := range n.Inputs {
		if most := d.largestBuffer(); v != nil && len(v.Const.Bytes()) > most {
			return nil, fmt.Errorf("a constant of %v is more than the %d bytes that %s allocates at once",
				v.Const, most, d.Name())
		}
	}
	switch op := n.Op.(type) { // these only move elements, of any type
	case ops.Gather:
		return lowerGather(op), nil
	case ops.GatherElements:
		return lowerGatherElements(op), nil
	case ops.GatherND:
		return lowerGatherND(op, n.Inputs[1].Info)
	case ops.Range:
		return lowerRange(op), nil
	}
	for i, v := range n.Inputs {
		if v != nil && !ir.IsShapeInput(n.Op, i) {
			if err := d.checkType(v.Type); err != nil {
				return nil, err
			}
		}
	}
	if chain, ok := imageops.ChainOf(n.Op); ok {
		return lowerImages(chain)
	}
	if chain, ok := ir.ChainOf(n.Op); ok {
		return d.lowerChain(chain, n)
	}
	switch op := n.Op.(type) {
	case ops.Reduce:
		return d.lowerReduce(op), nil
	case ops.ArgReduce:
		return lowerArgReduce(op), nil
	case ops.Cumulative:
		return lowerCumulate(op), nil
	}
	switch op := ir.AsFused(n).Anchor.(type) {
	case ops.IntegerProduct:
		return d.lowerInteger(op, n)
	case ops.BlockQuantisedMatMul:
		return d.lowerNarrow(op, n)
	case ops.Pool:
		if !op.Average && ir.Is8Bit(n.Inputs[0].Type) {
			return lowerPool(op)
		}
	}
	prepare, err := d.lowerFloating(n, wide)
	if err == nil && !ir.IsFloat(n.Inputs[0].Type) {
		return nil, fmt.Errorf("its kernel is for floating-point types, not %v", n.Inputs[0].Type)
	}
	return prepare, err
}

// lowerFloating handles the primitives whose kernels compute in floating point.
func (d *Driver) lowerFloating(n *ir.Node, wide bool) (preparer, error) {
	switch op := ir.AsFused(n).Anchor.(type) {
	case ops.Conv:
		return d.lowerConv(&convolution{groups: op.Groups, slides: op.WindowAxes}, op.Size, n, wide)
	case ops.ConvTranspose:
		return d.lowerConv(&convolution{groups: op.Groups, slides: op.WindowAxes, transposed: true}, op.Size, n, wide)
	case ops.MatMul:
		return d.lowerMatMul(n, wide)
	}
	switch op := n.Op.(type) {
	case ops.Attention:
		return d.lowerAttention(op, n, wide)
	case ops.Pool:
		return lowerPool(op)
	case ops.Softmax:
		return lowerSoftmax(op), nil
	case ops.Norm:
		return lowerNorm(op, n.Infos()), nil
	case ops.Resize:
		return lowerResize(op), nil
	}
	return nil, errors.New("there is no OpenCL kernel for it")
}

func (d *Driver) checkType(t tensor.Type) error {
	switch {
	case t == tensor.Float64:
		return errors.New("the kernels do not compute in float64")
	case t.Bits() == 64 && !d.device.Int64:
		return fmt.Errorf("%s has no 64-bit integers", d.Name())
	}
	return nil
}

// planned returns the preparer of a node that has nothing to prepare.
func planned(op backend.Operator, plan func(e *engine, b backend.Builder, in, out []backend.Operand) error) preparer {
	return func(e *engine) (backend.Operator, error) {
		op.Plan = func(b backend.Builder, in, out []backend.Operand) error { return plan(e, b, in, out) }
		return op, nil
	}
}

// optional returns an input that may be left out.
func optional(in []backend.Operand, i int) backend.Operand {
	if i >= len(in) {
		return backend.Operand{}
	}
	return in[i]
}
