package ref

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

func runIf(op ir.If, c *call) error {
	out, err := Run(c.ctx, op.Branch(c.in[0]), c.in[1:]...)
	for i, t := range out {
		c.out[i] = ir.Allocated(t.Clone())
	}
	return err
}

func loop(op ir.Loop, c *call) (err error) {
	c.out, err = Loop(c.ctx, op, c.in, func(in []*tensor.Tensor) ([]*tensor.Tensor, error) {
		return Run(c.ctx, op.Body, in...)
	})
	return err
}

// Loop drives a loop whose inputs its rule has accepted. The caller says how to run the body once; what that returns
// must stay as it is until the iteration after the next one begins.
func Loop(
	ctx context.Context, op ir.Loop, in []*tensor.Tensor, body func([]*tensor.Tensor) ([]*tensor.Tensor, error),
) ([]*tensor.Tensor, error) {
	iterations := int64(math.MaxInt64)
	if in[0] != nil {
		iterations = ir.ToInt64(in[0])[0]
	}
	// The body's first two arguments share memory with these.
	iteration := []int64{0}
	condition := []bool{in[1] == nil || in[1].Bytes()[0] != 0}
	args := append([]*tensor.Tensor{tensor.Of(iteration), tensor.Of(condition)}, in[2:]...)
	stacks := make([]stack, len(op.Body.Outputs)-1-op.Carried)

	for ; iteration[0] < iterations && (condition[0] || in[1] == nil); iteration[0]++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		out, err := body(args)
		if err != nil {
			return nil, err
		}
		if out[0].Len() != 1 {
			return nil, fmt.Errorf("the body's condition has shape %v, expected one element", out[0].Shape())
		}
		for i := range stacks {
			if err := stacks[i].push(out[1+op.Carried+i]); err != nil {
				return nil, err
			}
		}

		again := out[0].Bytes()[0] != 0
		next := slices.Clone(out[1 : 1+op.Carried])
		for i, t := range next {
			if t == args[0] || t == args[1] {
				next[i] = ir.Allocated(t.Clone())
			}
		}
		copy(args[2:], next)
		condition[0] = again
	}

	var out []*tensor.Tensor
	for _, t := range args[2 : 2+op.Carried] {
		out = append(out, ir.Allocated(t.Clone()))
	}
	for i, s := range stacks {
		collected := op.Body.Outputs[1+op.Carried+i]
		if s.count == 0 {
			for _, d := range collected.Shape {
				s.shape = append(s.shape, max(d, 0))
			}
		}
		out = append(out, ir.Allocated(tensor.OfBytes(collected.Type, s.data, append([]int{s.count}, s.shape...)...)))
	}
	return out, nil
}

// A stack collects a scan output: one value from each iteration of a loop.
type stack struct {
	count int
	shape []int
	data  []byte
}

func (s *stack) push(t *tensor.Tensor) error {
	if s.count == 0 {
		s.shape = slices.Clone(t.Shape())
	} else if !slices.Equal(s.shape, t.Shape()) {
		return fmt.Errorf("a collected value changes shape from %v to %v", s.shape, t.Shape())
	}
	s.count++
	s.data = pages.Append(s.data, t.Bytes()...)
	return nil
}
