package plan

import (
	"flag"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx"
	"github.com/anylane/anylane/internal/passes"
	"github.com/anylane/anylane/tensor"
)

var modelFile = flag.String("model", "../../cmd/anylane/demo/upscaler.onnx", "the ONNX model whose planning is timed")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// BenchmarkPlanning plans, without running, for inputs whose open dimensions never repeat in 10,000 iterations. It also
// reports by how much the heap has grown since the cache filled.
func BenchmarkPlanning(b *testing.B) {
	source, driver := must(onnx.Import(ir.Load{}, must(os.ReadFile(*modelFile)), nil, ir.Limits{})), must(cpu.Default())
	target := Target{Device: driver}
	optimised := must(passes.Optimise(ir.Load{}, source.Graph, nil))
	source.Graph = must(passes.Fuse(ir.Load{}, optimised, func(n *ir.Node) bool {
		return driver.Supports(n, target.Settings) == nil
	}))
	model := must(Compile(source, target))
	f := must(model.takeSession()).frame
	iteration := 0
	var filled, last runtime.MemStats
	measure := func(stats *runtime.MemStats) { runtime.GC(); runtime.ReadMemStats(stats) }
	for b.Loop() {
		for i, port := range model.Inputs {
			shape := slices.Clone(port.Shape)
			for axis, d := range shape {
				switch {
				case d == ir.Unknown && axis == 0:
					shape[axis] = 1 + iteration/500%20
				case d == ir.Unknown:
					shape[axis] = 1 + iteration%500
				}
			}
			f.tensors[i] = &stageTensor{resident: true, typ: port.Type, shape: shape, host: new(tensor.Tensor)}
		}
		must(f.runners[0].(*staticRunner).findPlan(b.Context(), f))
		iteration++
		if iteration == 2*maxCachedPlans {
			b.StopTimer()
			measure(&filled)
			b.StartTimer()
		}
	}
	measure(&last)
	b.ReportMetric((float64(last.HeapAlloc)-float64(filled.HeapAlloc))/1e3, "kB-grown")
	runtime.KeepAlive(f)
}
