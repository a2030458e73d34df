package ref

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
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

func loop(op ir.Loop, c *call) error {
	tripCount := int64(math.MaxInt64)
	if c.in[0] != nil {
		tripCount = ir.ToInt64(c.in[0])[0]
	}
	isConditional := c.in[1] != nil
	condition := !isConditional || c.in[1].Bytes()[0] != 0
	state := slices.Clone(c.in[2:])
	stacks := make([]stack, op.ScanOutputs())

	for i := int64(0); i < tripCount && (condition || !isConditional); i++ {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		out, err := Run(c.ctx, op.Body, append([]*tensor.Tensor{tensor.Of([]int64{i}), tensor.Of([]bool{condition})}, state...)...)
		if err != nil {
			return err
		}
		if out[0].Len() != 1 {
			return fmt.Errorf("the body's condition has shape %v, expected one element", out[0].Shape())
		}
		condition = out[0].Bytes()[0] != 0

		copy(state, out[1:1+op.Carried])
		for i := range stacks {
			if err := stacks[i].push(out[1+op.Carried+i]); err != nil {
				return err
			}
		}
		if err := applyUpdates(c.ctx, op.Updates, state, out[1+op.Carried+len(stacks):]); err != nil {
			return err
		}
	}

	for i, t := range state[:op.Carried] {
		c.out[i] = ir.Allocated(t.Clone())
	}
	for i, s := range stacks {
		collected := op.Body.Outputs[1+op.Carried+i]
		if s.count == 0 {
			for _, d := range collected.Shape {
				s.shape = append(s.shape, max(d, 0))
			}
		}
		c.out[op.Carried+i] = ir.Allocated(tensor.OfBytes(collected.Type, s.data, append([]int{s.count}, s.shape...)...))
	}
	return nil
}

func applyUpdates(ctx context.Context, updates []ir.Update, state, operands []*tensor.Tensor) error {
	for _, u := range updates {
		out, err := Eval(ctx, u.Op, slices.Insert(slices.Clone(operands[:u.Operands]), u.Position, state[u.Carried])...)
		if err != nil {
			return fmt.Errorf("%v: %w", u, err)
		}
		state[u.Carried], operands = out[0], operands[u.Operands:]
	}
	return nil
}

func splice(op ops.Splice, c *call) (err error) {
	x := c.in[0]
	head, err := sliceOf(c.ctx, x, op.Axis, 0, ir.ToInt64(c.in[2])[0])
	if err != nil {
		return err
	}
	tail, err := sliceOf(c.ctx, x, op.Axis, ir.ToInt64(c.in[3])[0], math.MaxInt64)
	if err != nil {
		return err
	}
	c.out, err = Eval(c.ctx, ops.Concat(op), head, c.in[1], tail)
	return err
}

// sliceOf returns x[from:to] along an axis.
func sliceOf(ctx context.Context, x *tensor.Tensor, axis int, from, to int64) (*tensor.Tensor, error) {
	out, err := Eval(ctx, ops.Slice{}, x, ir.Ints(from).Const, ir.Ints(to).Const, ir.Ints(axis).Const)
	if err != nil {
		return nil, err
	}
	return out[0], nil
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
