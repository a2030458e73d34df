package clgpu

import (
	"fmt"

	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/imaging"
	"github.com/anylane/anylane/internal/clgpu/layers"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// lower checks a node. With wide set, its products round no operand to half.
func lower(d *clruntime.Device, n *ir.Node, wide bool) (clruntime.Preparer, error) {
	for _, v := range n.Inputs {
		if most := d.MaxAllocation(); v != nil && len(v.Const.Bytes()) > most {
			return nil, fmt.Errorf("a constant of %v is more than the %d bytes that %s allocates at once",
				v.Const, most, d.Name())
		}
	}

	switch op := n.Op.(type) { // these only move or compare bits, of any type
	case ops.Gather:
		return layers.LowerGather(op), nil
	case ops.GatherElements:
		return layers.LowerGatherElements(op), nil
	case ops.GatherND:
		return layers.LowerGatherND(op), nil
	case ops.Scatter:
		if op.Reduction == ir.Cast {
			return layers.LowerScatter(op), nil
		}
	case ops.Resize:
		if t := n.Inputs[0].Type; layers.OnlyPicks(op) && (!ir.IsFloat(t) || t == tensor.Float64) {
			return layers.LowerPickingResize(op), nil
		}
	case ops.TopK:
		return layers.LowerTopK(op), nil
	case ops.Find:
		return layers.LowerFind(), nil
	case ops.CountNGrams:
		return layers.LowerCountNGrams(op), nil
	case ops.BitCast:
		return layers.LowerBitCast(), nil
	case ops.Range:
		return layers.LowerRange(op), nil
	}

	for i, v := range n.Inputs {
		if v != nil && !ir.IsShapeInput(n.Op, i) && !isPosition(n.Op, i) {
			if err := d.CheckType(v.Type); err != nil {
				return nil, err
			}
			if v.Type == tensor.Float64 && !computesInFloat64(n.Op) {
				return nil, clruntime.ErrNoFloat64Kernel
			}
		}
	}

	if chain, ok := imageops.ChainOf(n.Op); ok {
		return imaging.Lower(chain)
	}
	if chain, ok := ir.ChainOf(n.Op); ok {
		return elementwise.Lower(d, chain, n)
	}
	return layers.Lower(d, n, wide)
}

// computesInFloat64 reports whether an op has a kernel for any type, which then also serves float64.
func computesInFloat64(op ir.Op) bool {
	switch op := op.(type) {
	case ir.Map, ir.Chain, ops.Cumulative, ops.Scatter, ops.MatMul, ops.Conv, ops.ConvTranspose:
		return true
	case ops.Reduce:
		return op.Kind != ops.ReduceMean // which must be exact for equal values
	}
	return false
}

// isPosition reports whether an input holds int64 positions or indices, which kernels read as pairs of words on any device.
func isPosition(op ir.Op, input int) bool {
	switch op.(type) {
	case ops.Attention:
		return input == ops.AttentionOffsets || input == ops.AttentionLengths
	case ops.CacheWrite:
		return input == ops.CacheStarts || input == ops.CacheEnds
	case ops.Rotary:
		return input == ops.RotaryPositions
	case ops.BlockQuantisedGather:
		return input == 0
	case ops.Scatter:
		return input == 1
	case ops.RoiAlign:
		return input == 2
	case ops.Recurrent:
		return input == ops.RecurrentLengths
	}
	return false
}
