package layers

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

func packSpec(to, from tensor.Type) kernels.Spec {
	return kernels.Spec{Kernel: "pack_blocks"}.WithOperand('X', from).WithOperand('Y', to)
}

// emitPack rewrites x [batch..., lines, taps·channels] as y [batch..., rows, pitch], which is dense.
func emitPack(e *clruntime.Engine, b clruntime.Emitter, k gemm.Layout, taps int, y, x backend.Operand) {
	strided.ForEachLaunch(strided.Coalesce([]backend.Operand{y, x}, 2), func(views []backend.Operand) {
		y, x := views[0], views[1]
		if k.Fragments {
			emitPackFragments(e, b, taps, y, x)
			return
		}
		l := e.NewLaunch(packSpec(clruntime.StorageType(y), clruntime.StorageType(x)), y.Shape.Len())
		l.Vector(y.Shape...)
		l.Ints(x.Shape[2], taps, x.Shape[3]/taps, k.Lines, k.Depth, k.Run, kernels.Flag(k.Deep),
			kernels.Flag(k.Interleave))
		l.Strided(x)
		l.Operand(y)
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

// PackedWeights are a constant right operand in blocks: [groups, rows, pitch].
type PackedWeights struct {
	backend.Operand
	format gemm.Config
	image  *opencl.Image // a view of the same memory, or nil
}

// imageFormats are the pixels of four elements.
var imageFormats = map[tensor.Type]opencl.Format{tensor.Float32: opencl.RGBAFloat32, tensor.Float16: opencl.RGBAFloat16}

// ImagePitch returns the elements from one row to the next that let a buffer be seen as an image, or 0 if none would.
func ImagePitch(device *opencl.Info, t tensor.Type, rows, width int) int {
	pitch, err := device.RowPitch(imageFormats[t], width/4)
	if err != nil || rows > device.MaxImageHeight {
		return 0
	}
	return pitch / ir.ElementSize(t)
}

// PackWeights packs a constant, seen as [groups, lines, taps·channels], into a format with elements of type t.
func PackWeights(
	e *clruntime.Engine, m gemm.Config, t tensor.Type, taps int, data *tensor.Tensor, v ir.View,
) (*PackedWeights, error) {
	groups := v.Shape[0]
	rows, width := m.Right.Size(v.Shape[1], gemm.PaddedDepth(taps, v.Shape[2]/taps))
	pitch := 0
	if m.Image {
		pitch = ImagePitch(&e.CL.Info, t, groups*rows, width)
	}

	shape := ir.Shape{groups, rows, max(pitch, width)}
	size, err := tensor.Size(t, shape...)
	if err != nil {
		return nil, err
	}

	buffer, err := e.NewBuffer(size, nil)
	if err != nil {
		return nil, err
	}
	e.CloseWithEngine(buffer)
	source, err := e.NewBuffer(len(data.Bytes()), data.Bytes())
	if err != nil {
		return nil, err
	}

	w := &PackedWeights{Operand: e.BufferOperand(buffer, t, ir.Dense(shape)), format: m}
	var s clruntime.Recorder
	emitPack(e, &s, m.Right, taps, w.Operand, e.BufferOperand(source, data.Type(), v))
	if err := errors.Join(e.RunOnce(&s), source.Close()); err != nil || pitch == 0 {
		return w, err
	}

	if w.image, err = buffer.NewImage(imageFormats[t], width/4, groups*rows, pitch*ir.ElementSize(t)); err != nil {
		return nil, err
	}
	e.CloseWithEngine(w.image)
	return w, nil
}
