package ops

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
)

// Conv is a convolution over any number of spatial axes. Its inputs are x [N, spatial..., C], the weights
// [O, kernel..., C/Groups] and an optional bias [O].
type Conv struct {
	Window
	Groups int
}

// Infer implements ir.Op.
func (c Conv) Infer(in []ir.Info) ([]ir.Info, error) {
	return inferConv(in, c.Size, c.Groups, c.WindowAxes)
}

// inferConv is the rule of a convolution whose window axes each give, as Out, a side of the result.
func inferConv(
	in []ir.Info, size []int, groups int, windowAxes func(in ir.Shape, size []int) ([]WindowAxis, error),
) ([]ir.Info, error) {
	x, w, err := convShapes(in, size, groups)
	if err != nil {
		return nil, err
	}
	if x == nil {
		return unranked(in[0].Type)
	}
	axes, err := windowAxes(x.Spatial(), w.Spatial())
	if err != nil {
		return nil, err
	}
	return ir.OneOutput(in[0].Type, windowOutputShape(x[0], axes, w[0]))
}

// convShapes checks the inputs of a convolution against each other. The shapes are nil when no rank is known.
func convShapes(in []ir.Info, size []int, groups int) (x, w ir.Shape, err error) {
	in, err = ir.CheckInputs(in, ir.Required("the input", ir.NumberTypes), ir.Required("the weights", ir.SameType),
		ir.Optional("the bias", ir.SameType))
	if err != nil {
		return nil, nil, err
	}

	if groups < 1 {
		return nil, nil, fmt.Errorf("%d groups, expected at least 1", groups)
	}

	rank := max(in[0].Rank(), in[1].Rank())
	if size != nil {
		rank = len(size) + 2
	}
	if rank == ir.Unknown {
		return nil, nil, nil
	}
	if x, err = ir.ExpectRank("the input", in[0], max(3, rank)); err != nil {
		return nil, nil, err
	}
	if w, err = ir.ExpectRank("the weights", in[1], max(3, rank)); err != nil {
		return nil, nil, err
	}

	channels, groupChannels := x[rank-1], w[rank-1]
	if channels != ir.Unknown && groupChannels != ir.Unknown &&
		(channels%groups != 0 || channels/groups != groupChannels) {
		return nil, nil, fmt.Errorf("the input has %d channels, but the weights expect %d in each of %d groups",
			channels, groupChannels, groups)
	}
	if w[0] != ir.Unknown && w[0]%groups != 0 {
		return nil, nil, fmt.Errorf("%d filters do not divide into %d groups", w[0], groups)
	}
	if bias := in[2]; !bias.Absent() && !bias.Unranked {
		if _, ok := ir.MergeDims(bias.Dim(0), w[0]); !ok || bias.Rank() != 1 {
			return nil, nil, fmt.Errorf("the bias has shape %v, expected %v", bias.Shape, w[:1])
		}
	}
	return x, w, nil
}
