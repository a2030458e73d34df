package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir/ops"
)

func lowerCacheWrite() clruntime.Preparer {
	layouts := backend.Operator{
		InputLayouts: []backend.Layout{backend.InnerContiguous, backend.Strided},
		OutputLayout: backend.InnerContiguous,
	}
	return clruntime.Stateless(layouts, planCacheWrite)
}

func planCacheWrite(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
	past, x, y := in[ops.CachePast], in[ops.CacheRows], out[0]
	e.ChooseStorage(y, clruntime.IsHalf(past))
	length, added := y.Shape[ops.CacheAxis], x.Shape[ops.CacheAxis]
	inPlace := past.Buffer == y.Buffer
	rows := length
	if inPlace {
		rows = max(added, 1) // the bounds are checked even if there is nothing to write
		past.Buffer = nil
	}

	s := kernels.Spec{Kernel: "cache_write", PackedArguments: e.Family.PackArguments}
	l := e.NewGridLaunch(s, y.Shape[3], rows, y.Shape[:2].Len())
	l.Vector(past.Strides...)
	l.Vector(x.Strides...)
	l.Vector(y.Strides...)
	l.Ints(y.Shape[1], past.Shape[ops.CacheAxis], added, length, kernels.Flag(inPlace))
	addFloats(l, past, x, y)
	addForEachEntry(l, in[ops.CacheStarts])
	addForEachEntry(l, in[ops.CacheEnds])
	l.Fault(ops.ErrCacheBounds)
	l.OfferAsSmall(clruntime.SmallCacheWrite, l)
	b.Emit("cache_write", l)
	return nil
}

// addFloats adds operands as any_float.cl takes them.
func addFloats(l *clruntime.Launch, operands ...backend.Operand) {
	for _, o := range operands {
		l.Ints(kernels.Flag(clruntime.IsHalf(o)))
		l.Operand(o)
	}
}

// addForEachEntry adds ENTRY_LIST of index.cl, for a dense operand that may be left out.
func addForEachEntry(l *clruntime.Launch, o backend.Operand) {
	if o.Buffer == nil {
		l.Operand(backend.Operand{})
		l.Ints(-1)
		return
	}
	l.Operand(o)
	l.Ints(kernels.Flag(o.Shape[0] > 1))
}
