package passes

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
)

// ForDevice returns a model with its graph checked against the limits, optimised, and fused for a device.
func ForDevice(load ir.Load, source *ir.Model, limits ir.Limits, d backend.Driver, s backend.Settings) (*ir.Model, error) {
	requireMemoryFor(source.Graph)
	model, err := ir.ModelBuilderOf(source).Model() // a copy, with the quantisation of its ports
	if err != nil {
		return nil, err
	}
	if err := limits.CheckGraph(model.Graph); err != nil {
		return nil, err
	}

	if err := storeVariablesUnsigned(model); err != nil {
		return nil, err
	}

	deviceRuns := func(n *ir.Node) bool { return d.Supports(n, s) == nil }
	model.Graph, err = lowerOptional(load, model.Graph, deviceRuns)
	if err != nil {
		return nil, err
	}
	model.Graph, err = Optimise(load, model.Graph, func(n *ir.Node) bool { return d.KeepsFloat16(n, s) })
	if err != nil {
		return nil, err
	}
	if bound, ok := d.(backend.LaunchBound); ok && bound.IsLaunchBound() {
		if model.Graph, err = saveLaunches(load, model.Graph); err != nil {
			return nil, err
		}
	}
	model.Graph, err = Fuse(load, model.Graph, deviceRuns)
	return model, err
}
