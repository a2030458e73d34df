package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An outputStage is how a kernel that includes epilogue.cl stores its results. If they are in parts, or the epilogue
// cannot be walked like them, the kernel only stores them and the epilogue runs by itself.
type outputStage struct {
	spec     kernels.Spec
	prebuild []*clcache.Program
	epilogue *elementwise.Epilogue
	out      []backend.Operand        // the epilogue's operands, as [batch..., rows, columns]
	partial  *elementwise.PartialSums // nil if the kernel applies the epilogue itself
}

// planOutput completes the spec of a kernel whose operands have so many axes of batch. Each of the splits is one more,
// in front.
func (p *product) planOutput(b clruntime.Emitter, s kernels.Spec, j ProductOperands, batch, splits int) outputStage {
	plain := elementwise.StoreOnly(tensor.Float32, kernels.AccumulatorInput)
	whole, bare := s, s
	whole.Epilogue = p.epilogue.Spec(j.EpilogueOperands)
	bare.Epilogue = plain.Spec([]backend.Operand{{Type: tensor.Float32}})
	e := outputStage{spec: whole, epilogue: p.epilogue}
	last := len(j.ResultShape) - 1
	if p.minRows > 0 && (p.splittable || p.epilogue.VariesByRow(j.EpilogueOperands, batch)) {
		e.prebuild = []*clcache.Program{p.Program(whole), p.Program(bare),
			p.Program(elementwise.ProgramSpec(p.epilogue, j.EpilogueOperands, true))}
	}

	out, walkable := strided.FlattenAll(j.EpilogueOperands, batch, last)
	e.out = out
	if walkable && splits == 1 && slices.Equal(j.ResultShape, j.EpilogueOperands[0].Shape) {
		return e
	}

	parts := b.Temporary(tensor.Float32, slices.Concat(ir.Shape{splits}, j.ResultShape))
	e.partial = &elementwise.PartialSums{Operand: parts.With(ir.Dense(j.ResultShape)), Splits: splits,
		Stride: j.ResultShape.Len()}
	e.spec, e.epilogue = bare, plain
	e.out, _ = strided.FlattenAll([]backend.Operand{e.partial.Operand}, batch, last)
	if splits > 1 {
		e.out, _ = strided.FlattenAll([]backend.Operand{parts}, 1+batch, 1+last)
	}
	return e
}

// emitSeparateEpilogue runs the epilogue, if the kernel has not.
func (p *product) emitSeparateEpilogue(b clruntime.Emitter, name string, j ProductOperands, e outputStage) {
	if e.partial != nil {
		elementwise.Emit(p.Engine, b, name, p.epilogue, j.EpilogueOperands, e.partial)
	}
}
