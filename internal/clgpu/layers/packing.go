package layers

import (
	"errors"
	"slices"
	"sync"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

func packSpec(k gemm.Layout, to, from tensor.Type) kernels.Spec {
	if k.Fragments {
		return fragmentSpec(from)
	}
	return kernels.Spec{Kernel: "pack_blocks", Defines: k.Defines("Y")}.WithOperand('X', from).WithOperand('Y', to)
}

// packGroupWidth makes a work-group a patch, since the source may be contiguous along the lines or along the depth.
const packGroupWidth = 16

// emitPack rewrites x [batch..., lines, taps·channels] as y [batch..., rows, width], which is dense.
func emitPack(e *clruntime.Engine, b clruntime.Emitter, k gemm.Layout, taps int, y, x backend.Operand) {
	strided.ForEachLaunch(strided.Coalesce([]backend.Operand{y, x}, 2), func(views []backend.Operand) {
		y, x := views[0], views[1]
		if k.Fragments {
			emitPackFragments(e, b, taps, y, x)
			return
		}
		lines, channels := x.Shape[2], x.Shape[3]/taps
		rows, width := k.Size(lines, gemm.PaddedDepth(taps, channels))
		s := packSpec(k, clruntime.StorageType(y), clruntime.StorageType(x))
		l := e.NewGridLaunch(s, rows*k.Lines*k.Run, width/(k.Lines*k.Run*4), y.Shape[:2].Len())
		l.GroupWidth = packGroupWidth
		l.Ints(y.Shape[1], lines, taps, channels)
		l.Strided(x)
		l.Strided(y)
		b.Emit("pack", l)
	})
}

// withoutBroadcast returns a batch of matrices without the repetitions of those that are broadcast.
func withoutBroadcast(x backend.Operand) backend.Operand {
	for axis := range len(x.Shape) - 2 {
		if x.Strides[axis] == 0 {
			x.View = x.Slice(axis, 0, 1, 1)
		}
	}
	return x
}

// packOperand returns a copy in blocks of x [batch..., lines, taps·channels]. A matrix that repeats is copied once.
func packOperand(e *clruntime.Engine, b clruntime.Emitter, k gemm.Layout, taps int, x backend.Operand) backend.Operand {
	batch := x.Shape[:len(x.Shape)-2]
	x = withoutBroadcast(x)
	rows, width := k.Size(x.Shape[len(batch)], gemm.PaddedDepth(taps, x.Shape[len(batch)+1]/taps))
	t := clruntime.StorageType(x)
	if k.Fragments {
		t = tensor.Float16
	}
	y := b.Temporary(t, slices.Concat(x.Shape[:len(batch)], ir.Shape{rows, width}))
	emitPack(e, b, k, taps, y, x)
	return y.With(y.Broadcast(slices.Concat(batch, ir.Shape{rows, width})))
}

// PackedWeights are a constant right operand in blocks: [groups, rows, width].
type PackedWeights struct {
	backend.Operand
	format gemm.Config
	// With hasImage, kernels can read image, which is a view of the same memory.
	hasImage bool
	image    *opencl.Image

	mutex       sync.Mutex
	transformed *PackedWeights // for Winograd's method, once it has been used
}

// layOutWeights describes packed weights that have no memory yet.
func layOutWeights(e *clruntime.Engine, format gemm.Config, t tensor.Type, groups, lines, depth int) *PackedWeights {
	rows, width := format.Right.Size(lines, depth)
	view := ir.Dense(ir.Shape{groups, rows, width})
	fitsImage := float64(groups)*float64(rows)*float64(width/4) <= float64(e.CL.MaxImageBufferWidth)
	return &PackedWeights{Operand: backend.Operand{View: view, Type: t}, format: format, hasImage: format.Image && fitsImage}
}

// fill gives the weights memory, and runs the launches that write it.
func (w *PackedWeights) fill(e *clruntime.Engine, emit func(clruntime.Emitter)) error {
	size, err := tensor.Size(w.Type, w.Shape...)
	if err != nil {
		return err
	}
	buffer, err := e.NewBuffer(size, nil)
	if err != nil {
		return err
	}
	w.Operand = e.BufferOperand(buffer, w.Type, w.View)

	var launches clruntime.Recorder
	emit(&launches)
	err = e.RunOnce(&launches)
	if err == nil && w.hasImage {
		w.image, err = buffer.NewImageBuffer(clruntime.ImageFormats[w.Type], w.Shape.Len()/4)
	}
	if err != nil {
		return errors.Join(err, buffer.Close())
	}

	e.CloseWithEngine(buffer)
	e.CloseWithEngine(w.image)
	return nil
}

// PackWeights packs a constant, seen as [groups, lines, taps·channels], into a format with elements of type t.
func PackWeights(
	e *clruntime.Engine, format gemm.Config, t tensor.Type, taps int, data *tensor.Tensor, v ir.View,
) (*PackedWeights, error) {
	if format.Depthwise {
		return uploadDepthwiseWeights(e, tensor.OfBytes(data.Type(), data.Bytes(), v.Shape[:2].Len(), taps, 1))
	}

	source, err := e.NewBuffer(len(data.Bytes()), data.Bytes())
	if err != nil {
		return nil, err
	}
	w := layOutWeights(e, format, t, v.Shape[0], v.Shape[1], gemm.PaddedDepth(taps, v.Shape[2]/taps))
	err = w.fill(e, func(b clruntime.Emitter) {
		emitPack(e, b, format.Right, taps, w.Operand, e.BufferOperand(source, data.Type(), v))
	})
	return w, errors.Join(err, source.Close())
}
