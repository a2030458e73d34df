package clruntime

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/kernels"
)

// tryPTX lets the engine's kernels hold PTX, if that builds: no driver promises so. Otherwise they do without.
func (e *Engine) tryPTX() {
	e.ptx = gemm.Capability(&e.CL.Info)
	if e.ptx == 0 {
		return
	}
	if e.Library.Build(e.Context, e.Program(kernels.Spec{Kernel: "ptx_probe", Defines: "WEIGHT_SPACE=global"})) != nil {
		e.ptx = 0
		e.Family.FusedSplitK = false
		e.Family.TensorCoreRules = nil
	}
}

// UsesTensorCores reports whether the engine multiplies on tensor cores.
func (e *Engine) UsesTensorCores() bool {
	return e.Precision != backend.F32 && len(e.Family.TensorCoreRules) > 0
}
