package quantised

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
)

// A layer of a streaming model makes a few rows, in less time than the driver's loops take to start. Such a product is
// prepared when it is planned, so that a run only calls the assembly.

// SmallLimits say which products are small. Beyond them, the driver's 0.3 µs are under a tenth of the time, and preparing
// would only slow planning down. Only tests change them.
var SmallLimits = struct{ Rows, Columns, MultiplyAdds int }{Rows: 16, Columns: 512, MultiplyAdds: 128 << 10}

// A smallProduct is the task of a whole product, with the conversion of its input. It gives the same bits as the driver would.
type smallProduct struct {
	*int8Format
	call         *matrix.Prepared
	rows         int
	input, out   *backend.Buffer
	inputAt      int        // in bytes
	to           task.Plane // in the output, for results that are bytes
	results      smallResults
	scale, shift []float32
}

// smallResults says what the kernel of a smallProduct stores.
type smallResults uint8

const (
	bytesInPlace  smallResults = iota
	paddedBytes                // in the scratch, since the columns are not whole vectors
	accumulations              // in the scratch, for the requantisation kernel and any epilogue
)

// isSmall reports whether the product is small, and all but its input is constant.
func (f *int8Format) isSmall() bool {
	p, limits := &f.product, &SmallLimits
	isConstant := f.packed != nil && f.packed.Space == backend.InWeights && f.parameters.Space == backend.InWeights
	isPlain := f.kernel.CanPrepare() && !f.needsRowSums && f.output != matrix.RequantisedSum
	if !isConstant || !isPlain || !p.IsOneChunk() || !task.IsDirect(p.Input.Buffer, p.Output.Out.Buffer) {
		return false
	}
	rows := p.Input.Rows.Shape.Len()
	return rows > 0 && rows <= limits.Rows && f.width <= limits.Columns && f.depth <= limits.MultiplyAdds/(rows*f.width)
}

// newSmallProduct returns the task of a product that isSmall and whose strides allow it, or else nil.
func newSmallProduct(f *int8Format) *smallProduct {
	if !f.isSmall() {
		return nil
	}
	p := &f.product
	t := &smallProduct{
		int8Format: f, rows: p.Input.Rows.Shape.Len(), inputAt: f.kernel.A.Size() * p.Input.Stack.Offset,
		input: p.Input.Buffer, out: p.Output.Out.Buffer, to: task.PlaneOf(&p.Output.Out.View, task.Block{}),
	}
	own := f.channelsOf(kernel.As[int32](f.parameters.Memory.(task.Memory)), 0, 0)
	t.scale, t.shift = own.scale, own.shift

	c := &matrix.Call{
		Taps: p.Depth[0].Taps, Depth: p.Depth[0].Depth, Columns: f.columns,
		B: f.panels(f.packed.Memory.(task.Memory), 0, 0), Bias: kernel.As[byte](own.initial),
	}
	for _, at := range p.Input.Rows.All() {
		c.Starts = append(c.Starts, f.kernel.A.Size()*at)
	}

	switch {
	case f.inRegisters:
		c.Requantise = t.requantisation(t.to.Row)
	case f.kernel.CanRequantise(f.output, f.width, false):
		t.results, c.Columns, c.Requantise = paddedBytes, f.width, t.requantisation(f.width)
	default:
		t.results, c.C.Pitch = accumulations, 4*p.NC
	}
	if t.call = f.kernel.Prepare(c); t.call == nil {
		return nil
	}
	return t
}

func (t *smallProduct) requantisation(pitch int) *matrix.Requantisation {
	return &matrix.Requantisation{
		Output: t.output, Quantiser: t.quantiser, Scale: t.scale, Shift: t.shift, Out: kernel.Bytes{Pitch: pitch},
	}
}

// Tile implements task.Task.
func (t *smallProduct) Tile(w *task.Worker, _ int) {
	if t.shortInput != nil {
		t.shortInput.Tile(w, 0)
	}

	own, a := locals.Of(w), w.BytesFrom(t.input, t.inputAt)
	if t.results == accumulations {
		t.call.Multiply(&own.small, a, kernel.As[byte](w.Scratch))
		t.finishAccumulators(w, &own.requantisation)
		return
	}

	out := w.BytesFrom(t.out, t.to.Offset)
	if t.results == bytesInPlace {
		t.call.Multiply(&own.small, a, out)
	} else {
		padded := kernel.As[byte](w.Scratch)
		t.call.Multiply(&own.small, a, padded)
		for i := range t.rows {
			copy(out[i*t.to.Row:][:t.columns], padded[i*t.width:])
		}
	}
	if t.table != nil {
		t.table.apply(kernel.Bytes{Data: out, Pitch: t.to.Row}, t.rows, t.columns)
	}
}

func (t *smallProduct) finishAccumulators(w *task.Worker, r *matrix.Requantisation) {
	whole := task.Block{Rows: t.rows, Columns: t.columns}
	t.beginRequantisation(w, r, t.rows)
	r.Columns, r.Scale, r.Shift = t.columns, t.scale, t.shift
	t.EndChunk(w, whole)
	w.ScratchOrigin = 0
	t.product.Output.Evaluate(w, whole)
}
