package layers

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// takeScales moves a constant scale and bias from the epilogue to the packed weights, which spares each launch two buffers.
func (p *integerProduct) takeScales(f ir.Fused, in []ir.Info) {
	scale, bias := ir.InputAt(in[:f.AnchorInputs], ops.IntegerScale), ir.InputAt(in[:f.AnchorInputs], ops.IntegerBias)
	if !p.HasTensorCores() || scale.Const == nil || !bias.Absent() && bias.Const == nil {
		return
	}
	inputs := append([]ir.Info{{Type: tensor.Float32}}, in[f.AnchorInputs:]...)
	rest, err := elementwise.NewEpilogue(p.Device, f.Epilogue, inputs, true, integerArgumentBytes)
	if err == nil {
		rest.FitsHalf = p.epilogue.FitsHalf
		p.epilogue, p.scalesItself, p.firstEpilogueInput = rest, true, f.AnchorInputs
	}
}

func (p *integerProduct) tensorCoreSpec(j ProductOperands, m gemm.Config) kernels.Spec {
	// The kernel's M0 counts pairs of rows.
	defines := fmt.Sprintf("M0=%d N0=4 WEIGHT_SPACE=global ALIGNMENT=%d ASYMMETRIC=%d SCALED=%d %s",
		m.M0/2, p.alignment(j.Left.View), kernels.Flag(p.asymmetric), kernels.Flag(p.scalesItself), j.Window.Defines())
	s := kernels.Spec{Kernel: "gemm_tensor_int8", Defines: defines, PackedArguments: p.Family.PackArguments}
	return s.WithOperand('X', j.Left.Type)
}

// emitOnTensorCores is the rest of emitGEMM, on a device that has them. It never splits the depth: its tiles are small instead.
func (p *integerProduct) emitOnTensorCores(b clruntime.Emitter, name string, j ProductOperands, packed, zeroPoint backend.Operand) {
	q, batch, rules := j.sizes(), len(j.Left.Shape)-2, slices.Values(p.Family.Int8TensorCoreRules)
	var prebuild []*clcache.Program
	if p.shapes.varies() {
		for other := range p.reachable(q, rules) {
			prebuild = append(prebuild, p.outputPrograms(p.tensorCoreSpec(j, other), j, batch, false)...)
		}
	}

	m := p.Family.FirstMet(q, rules)
	o := p.planOutput(b, p.tensorCoreSpec(j, m), j, batch, 1)
	all := slices.Concat([]backend.Operand{j.Left, packed}, o.out)
	strided.ForEachLaunch(strided.Coalesce(all, 2), func(views []backend.Operand) {
		x, w, out := views[0], views[1], views[2:]
		part := q
		part.Batch = out[0].Shape[:2].Len()
		l := p.NewLaunch(o.spec, part.WorkItems(m))
		l.GroupSize, l.MinGroupSize, l.Prebuild = m.ItemsPerTile(), m.ItemsPerTile(), prebuild

		l.Ints(q.Rows, q.Columns, q.Channels, q.Window.Taps(), out[0].Shape[1])
		l.Strided(x)
		if zeroPoint.Const != nil { // a buffer costs the launch five times what a value does
			l.Operand(backend.Operand{Type: zeroPoint.Type})
			l.Ints(1, int(ir.ToInt64(zeroPoint.Const)[0]))
		} else {
			l.Operand(zeroPoint)
			l.Ints(0, 0)
		}
		l.Strided(w)
		if q.Window.Exists() {
			addWindow(q.Window, l)
		}
		o.addEpilogue(l, out)
		b.Emit(name+"_tensor", l)
	})
	p.emitSeparateEpilogue(b, "gemm_finish", j, o)
}
