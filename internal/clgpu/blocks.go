package clgpu

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// blocks say how an operand of a product is reshaped, so that a kernel reads it in the order in which it lies. Its
// lines are the rows of a left operand or the columns of a right one. The zero value leaves it as it is.
//
// It is cut into blocks of Lines×Depth, padded with zeros. A row of the result holds Run neighbouring blocks for the
// start of the depth, then the same lines for the next part of the depth, and so on to its end.
type blocks struct {
	Lines int `json:"lines"`
	Depth int `json:"depth"`
	Run   int `json:"run"`
	// Deep lays a block's vectors along the depth instead of across the lines. That transposes a block of the right
	// operand, and leaves one of the left as it was.
	Deep bool `json:"deep,omitempty"`
	// Interleave takes one vector from each block of a run in turn, instead of one whole block after another.
	Interleave bool `json:"interleave,omitempty"`
	// Fragments orders the inside of a block as fragment.cl describes.
	Fragments bool `json:"fragments,omitempty"`
}

func (k blocks) reshapes() bool { return k.Run > 0 }

// size returns the number of rows, and of elements in each.
func (k blocks) size(lines, depth int) (rows, width int) {
	if k.Fragments {
		depth = roundUp(max(depth, 1), deepestStep)
	}
	return ceilDiv(lines, k.Lines*k.Run), k.Lines * k.Run * roundUp(max(depth, 1), k.Depth)
}

func (k blocks) defines(role string) string {
	return fmt.Sprintf("%[1]s_LINES=%[2]d %[1]s_DEPTH=%[3]d %[1]s_RUN=%[4]d %[1]s_DEEP=%[5]d %[1]s_INTERLEAVE=%[6]d",
		role, k.Lines, k.Depth, k.Run, flag(k.Deep), flag(k.Interleave))
}

// paddedDepth is the depth as kernels count it.
func paddedDepth(taps, channels int) int { return taps * roundUp(channels, 4) }

func reshapeSpec(to, from tensor.Type) spec {
	return spec{kernel: "reshape"}.role('X', from).role('Y', to)
}

// reshape rewrites x [batch..., lines, taps·channels] as y [batch..., rows, pitch], which is dense.
func (e *engine) reshape(b emitter, k blocks, taps int, y, x backend.Operand) {
	slabs(coalesce([]backend.Operand{y, x}, 2), func(slab []backend.Operand) {
		y, x := slab[0], slab[1]
		if k.Fragments {
			e.fragment(b, taps, y, x)
			return
		}
		l := e.launch(reshapeSpec(stored(y), stored(x)), y.Shape.Len())
		l.vector(y.Shape...)
		l.ints(x.Shape[2], taps, x.Shape[3]/taps, k.Lines, k.Depth, k.Run, flag(k.Deep), flag(k.Interleave))
		l.strided(x)
		l.operand(y)
		b.Emit("reshape", l)
	})
}

// once returns a batch of matrices without the repetitions of those that are broadcast.
func once(x backend.Operand) backend.Operand {
	for axis := range len(x.Shape) - 2 {
		if x.Strides[axis] == 0 {
			x.View = x.Slice(axis, 0, 1, 1)
		}
	}
	return x
}

// reshaped returns a copy in blocks of x [batch..., lines, taps·channels]. A matrix that repeats is copied once.
func (e *engine) reshaped(b emitter, k blocks, taps int, x backend.Operand) backend.Operand {
	batch := x.Shape[:len(x.Shape)-2]
	x = once(x)
	rows, width := k.size(x.Shape[len(batch)], paddedDepth(taps, x.Shape[len(batch)+1]/taps))
	t := stored(x)
	if k.Fragments {
		t = tensor.Float16
	}
	y := b.Temporary(t, slices.Concat(x.Shape[:len(batch)], ir.Shape{rows, width}))
	e.reshape(b, k, taps, y, x)
	return y.With(y.Broadcast(slices.Concat(batch, ir.Shape{rows, width})))
}

// weights are a constant right operand in blocks: [groups, rows, pitch].
type weights struct {
	backend.Operand
	form  method
	image *opencl.Image // a view of the same memory, or nil
}

// imageFormats are the pixels of four elements.
var imageFormats = map[tensor.Type]opencl.Format{tensor.Float32: opencl.RGBAFloat32, tensor.Float16: opencl.RGBAFloat16}

// imagePitch returns the elements from one row to the next that let a buffer be seen as an image, or 0 if none would.
func imagePitch(device *opencl.Info, t tensor.Type, rows, width int) int {
	pitch, err := device.RowPitch(imageFormats[t], width/4)
	if err != nil || rows > device.MaxImageHeight {
		return 0
	}
	return pitch / ir.ElementSize(t)
}

// newWeights reshapes a constant, seen as [groups, lines, taps·channels], into a form with elements of type t.
func (e *engine) newWeights(m method, t tensor.Type, taps int, data *tensor.Tensor, v ir.View) (*weights, error) {
	groups := v.Shape[0]
	rows, width := m.Right.size(v.Shape[1], paddedDepth(taps, v.Shape[2]/taps))
	pitch := imagePitch(&e.device.Info, t, groups*rows, width) * flag(m.Image)
	shape := ir.Shape{groups, rows, max(pitch, width)}
	size, err := tensor.Size(t, shape...)
	if err != nil {
		return nil, err
	}
	buffer, err := e.newBuffer(size, nil)
	if err != nil {
		return nil, err
	}
	e.own(buffer)
	source, err := e.newBuffer(len(data.Bytes()), data.Bytes())
	if err != nil {
		return nil, err
	}
	w := &weights{Operand: e.inMemory(buffer, t, ir.Dense(shape)), form: m}
	var s script
	e.reshape(&s, m.Right, taps, w.Operand, e.inMemory(source, data.Type(), v))
	if err := errors.Join(e.runOnce(&s), source.Close()); err != nil || pitch == 0 {
		return w, err
	}
	if w.image, err = buffer.NewImage(imageFormats[t], width/4, groups*rows, pitch*ir.ElementSize(t)); err != nil {
		return nil, err
	}
	e.own(w.image)
	return w, nil
}
