package layers

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An outputStage is how a kernel that includes block.cl stores its results. If they are in parts, or the epilogue cannot
// be walked like them, the kernel only stores them and the epilogue runs by itself.
type outputStage struct {
	spec     kernels.Spec
	epilogue *elementwise.Epilogue
	out      []backend.Operand        // the epilogue's operands, as [batch..., rows, columns]
	partial  *elementwise.PartialSums // nil if the kernel applies the epilogue itself
}

// plainStore is the epilogue of a kernel that leaves its sums to another.
var plainStore = elementwise.StoreOnly(tensor.Float32, kernels.AccumulatorInput)

// withEpilogue completes the spec of a kernel that applies the epilogue itself. Its operands have so many axes of batch.
func (p *product) withEpilogue(s kernels.Spec, j ProductOperands, batch int) kernels.Spec {
	s.Epilogue = p.epilogue.Spec(j.EpilogueOperands)
	if p.Family.Specialised() && !p.shapes.columnsVary {
		s.Epilogue = p.epilogue.SpecialisedSpec(j.EpilogueOperands)
	}
	s.Defines += p.layerDefines(j, batch, false)
	return s
}

// layerDefines says what the grid's third dimension runs over.
func (p *product) layerDefines(j ProductOperands, batch int, split bool) string {
	layered := split || j.ResultShape[:batch].Len() > 1 || p.shapes.batchVaries
	return fmt.Sprintf(" LAYERED=%d SPLIT=%d", kernels.Flag(layered), kernels.Flag(split))
}

// withPlainStore completes the spec of a kernel that leaves its sums in rows of whole quads.
func (p *product) withPlainStore(s kernels.Spec, j ProductOperands, batch int, split bool) kernels.Spec {
	s.Epilogue = plainStore.Spec([]backend.Operand{{Type: tensor.Float32}})
	s.Epilogue.Store = kernels.StoreQuads
	s.Defines += p.layerDefines(j, batch, split)
	return s
}

// planOutput chooses between those two for a kernel that cuts the depth into splits.
func (p *product) planOutput(b clruntime.Emitter, s kernels.Spec, j ProductOperands, batch, splits int) outputStage {
	last := len(j.ResultShape) - 1
	out, walkable := strided.FlattenAll(j.EpilogueOperands, batch, last)
	if walkable && splits == 1 && !p.hasNoRoom && slices.Equal(j.ResultShape, j.EpilogueOperands[0].Shape) {
		return outputStage{spec: p.withEpilogue(s, j, batch), epilogue: p.epilogue, out: out}
	}

	padded := slices.Concat(j.ResultShape[:last], ir.Shape{intmath.RoundUp(j.ResultShape[last], 4)})
	parts := b.Temporary(tensor.Float32, slices.Concat(ir.Shape{splits}, padded))
	parts.View = ir.Dense(padded).Slice(last, 0, j.ResultShape[last], 1)
	out, _ = strided.FlattenAll([]backend.Operand{parts}, batch, last)
	return outputStage{spec: p.withPlainStore(s, j, batch, splits > 1), epilogue: plainStore, out: out,
		partial: &elementwise.PartialSums{Operand: parts, Splits: splits, Stride: padded.Len()}}
}

// outputPrograms returns the programs that planOutput may lead to for other shapes.
func (p *product) outputPrograms(s kernels.Spec, j ProductOperands, batch int, maySplit bool) []*clcache.Program {
	if p.hasNoRoom {
		return []*clcache.Program{p.Program(p.withPlainStore(s, j, batch, false))}
	}

	programs := []*clcache.Program{p.Program(p.withEpilogue(s, j, batch))}
	if maySplit {
		programs = append(programs, p.Program(p.withPlainStore(s, j, batch, true)))
	}
	if p.epilogue.VariesByRow(j.EpilogueOperands, batch) {
		programs = append(programs, p.Program(p.withPlainStore(s, j, batch, false)))
	}
	if len(programs) > 1 {
		programs = append(programs, p.Program(elementwise.ProgramSpec(p.epilogue, j.EpilogueOperands, true)))
	}
	return programs
}

// addEpilogue adds the epilogue's arguments for one launch's part of its operands.
func (o outputStage) addEpilogue(l *clruntime.Launch, out []backend.Operand) {
	o.epilogue.AddArguments(l, out, o.epilogue.InQuads(out))
}

// emitSeparateEpilogue runs the epilogue, if the kernel has not.
func (p *product) emitSeparateEpilogue(b clruntime.Emitter, name string, j ProductOperands, o outputStage) {
	if o.partial != nil {
		elementwise.Emit(p.Engine, b, name, p.epilogue, j.EpilogueOperands, o.partial)
	}
}
