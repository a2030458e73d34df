package main

import (
	"context"
	"fmt"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/passes"
	"github.com/anylane/anylane/internal/plan"
)

// maxSettingElements is the most elements in an integer or Boolean input that is taken for a setting, such as a sample
// rate or a target size, and not for data. It is that of a list of pads.
const maxSettingElements = 2 * ir.MaxRank

// describeInputs returns what a count may know of each input: its shape, and its contents if it is a setting.
func describeInputs(ports portList, given anylane.Tensors) ([]ir.Info, error) {
	infos := make([]ir.Info, len(ports))
	random := newInputRandom()
	for i, p := range ports {
		infos[i] = ir.Info{Type: p.Type, Shape: p.Shape}
		if err := infos[i].Check(); err != nil {
			return nil, err
		}
		if ir.IsFloat(p.Type) || infos[i].Len() > maxSettingElements {
			continue
		}
		infos[i].Const = given[p.Name]
		if infos[i].Const == nil {
			infos[i].Const = synthesise(p, random)
		}
	}
	return infos, nil
}

// inferFlops counts on the optimised graph, so as to agree with the profile of a run.
func inferFlops(ctx context.Context, g *graph.Graph, ports portList, given anylane.Tensors) (plan.Cost, error) {
	declared, _ := anylane.Ports(g)
	for i, p := range declared {
		if !shapeFits(p, ports[i].Shape) {
			return plan.Cost{}, &anylane.InputError{Name: p.Name, Got: fmt.Sprint(given[p.Name]), Want: p.String()}
		}
	}
	inputs, err := describeInputs(ports, given)
	if err != nil {
		return plan.Cost{}, err
	}

	source, err := bridge.BuilderOf(g).Model()
	if err != nil {
		return plan.Cost{}, err
	}
	optimised, err := passes.Optimise(ir.Load{Context: ctx}, source.Graph, nil)
	if err != nil {
		return plan.Cost{}, err
	}
	return plan.CountFlops(ctx, optimised, inputs)
}

// measureFlops runs the model.
func measureFlops(ctx context.Context, model *anylane.Model, in anylane.Tensors) (cost plan.Cost, err error) {
	steps, err := model.Profile(ctx, in)
	for _, step := range steps {
		cost.Flops += step.Flops
	}
	return cost, err
}
