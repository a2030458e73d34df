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

// HasPTX reports whether the engine's kernels run on NVIDIA's own driver, and know it.
func (e *Engine) HasPTX() bool { return e.ptx > 0 }

// HasTensorCores reports whether the engine multiplies bytes on tensor cores, which is exact.
func (e *Engine) HasTensorCores() bool { return len(e.Family.TensorCoreRules) > 0 }

// UsesTensorCores reports whether it multiplies floating-point numbers there too.
func (e *Engine) UsesTensorCores() bool { return e.Precision != backend.F32 && e.HasTensorCores() }
