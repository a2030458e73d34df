package anylane

import (
	"errors"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/modelfile"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/passes"
	"github.com/anylane/anylane/internal/plan"
)

// These are the kinds of plan.Source, apart from modelfile.Source. A supervised model reads its source after the load,
// and so needs a copy of whatever belongs to the caller.

// A bytesSource is a model file in memory.
type bytesSource struct {
	data   []byte
	limits ir.Limits
}

func newBytesSource(data []byte, target plan.Target) bytesSource {
	if target.Supervisor == nil || int64(len(data)) > target.Limits.FileBytes { // which Import refuses
		return bytesSource{data, target.Limits}
	}
	own := pages.Make[byte](len(data))
	pages.AdviseHugePages(own)
	copy(own, data)
	return bytesSource{own, target.Limits}
}

func (s bytesSource) Import(load ir.Load) (*ir.Model, error) {
	return modelfile.Import(load, s.data, nil, s.limits)
}

func (bytesSource) Close() {}

// A graphSource is a graph that a program has built or read.
type graphSource struct{ model *ir.Model }

func newGraphSource(builder *ir.ModelBuilder, target plan.Target) (graphSource, error) {
	model, err := graphModel(builder, target)
	if err == nil && target.Supervisor != nil {
		model.Graph = model.Graph.WithOwnConstants()
	}
	return graphSource{model}, err
}

// graphModel refuses the options that come too late for a graph.
func graphModel(builder *ir.ModelBuilder, target plan.Target) (*ir.Model, error) {
	if !target.Load.Choice.IsZero() {
		return nil, errors.New("the options Signature and InputShape apply as a file is read; give them to Read instead")
	}
	return builder.Model()
}

func (s graphSource) Import(ir.Load) (*ir.Model, error) { return s.model, nil }
func (graphSource) Close()                              {}

// A chosenSource is another source with the caller's choices applied, at each import.
type chosenSource struct {
	plan.Source
	reading ir.ImportChoice
	outputs ir.OutputChoice
}

func (s chosenSource) Import(load ir.Load) (*ir.Model, error) {
	load.Choice = s.reading
	model, err := s.Source.Import(load)
	if err != nil {
		return nil, err
	}
	return passes.ChooseOutputs(model, s.outputs)
}

// A fileSource is a model file that the load and a supervised model share. The last of them to close it releases it.
type fileSource struct {
	*modelfile.Source
	users int
}

func (s *fileSource) Close() {
	s.users--
	if s.users == 0 {
		s.Source.Close()
	}
}
