package quantised

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A layout says how a stack of int8 matrices is packed. Each is its panels, followed by the int32 sum of each column, and
// for a kernel that ArrangesDepthwise by the int32 that each must start from. After the last comes one more, a column of
// ones, whose product is the sum of each row.
type layout struct {
	kernel            *matrix.Kernel
	from              ir.View     // the matrices as they are given
	given             tensor.Type // their type; they are packed as signed
	channelsPerMatrix int         // by which each matrix moves on in a list of per-channel parameters

	columns, width int // without and with padding
	// A tap is a run of the given rows. It is padded with zeros to whole depth steps.
	taps, tapDepth, paddedTapDepth int
	depth                          int // the packed rows
	columnSize, matrixSize         int // in bytes
}

func newLayout(k *matrix.Kernel, from ir.View, given tensor.Type, tapDepth int) *layout {
	l := &layout{kernel: k, from: from, given: given, columns: from.Shape.Dim(-1), tapDepth: tapDepth}
	l.width = k.Padded(l.columns)
	l.taps, l.paddedTapDepth = max(1, from.Shape.Dim(-2)/max(tapDepth, 1)), task.RoundUp(tapDepth, k.KR)
	l.depth = l.taps * l.paddedTapDepth
	if k.Format == matrix.Int8AMX {
		l.depth = task.RoundUp(l.depth, matrix.AMXDepthStep)
	}
	l.columnSize = l.depth * k.B.Size()
	perColumn := l.columnSize + 4
	if k.ArrangesDepthwise() {
		perColumn += 4
	}
	l.matrixSize = task.RoundUp(perColumn*l.width, task.CacheLine)
	return l
}

func (l *layout) matrices() int { return l.from.Shape[:len(l.from.Shape)-2].Len() }

// isCompact reports whether the packed weights and their parameters are small enough to be kept. A stack of tiny matrices is
// mostly padding; it is packed in each run, where its memory counts against the limit.
func (l *layout) isCompact() bool {
	const allowance, growth = 4 << 10, 32
	size := float64(l.matrices()) * (float64(l.matrixSize) + 4*channelParameters*float64(l.width))
	return size <= allowance+growth*float64(l.from.Shape.Len())
}

// panels returns those of a matrix from a column on.
func (l *layout) panels(packed []byte, index, column int) matrix.Panels {
	return matrix.Panels{Data: packed[index*l.matrixSize+column*l.columnSize:], Depth: l.depth}
}

func (l *layout) columnSums(packed []byte, index int) []int32 {
	return kernel.As[int32](packed[index*l.matrixSize+l.columnSize*l.width:][:4*l.width])
}

// corrections returns what matrix.Kernel.ArrangeDepthwise wants added to the accumulators, or nil.
func (l *layout) corrections(packed []byte) []int32 {
	if !l.kernel.ArrangesDepthwise() {
		return nil
	}
	return kernel.As[int32](packed[(l.columnSize+4)*l.width:][:4*l.width])
}

// zeroPoint returns that of a column, as it is once the weights are signed. One zero point may serve for all.
func (l *layout) zeroPoint(zeroPoints []byte, index, column int) int32 {
	given := zeroPoints[min(index*l.channelsPerMatrix+column, len(zeroPoints)-1)]
	return int32(int8(given ^ signFlip(l.given, tensor.Int8)))
}

// A packTask packs weights, a panel at a time. The ones are the last panel.
type packTask struct {
	*layout
	packed, weights *backend.Buffer
	zeroPoints      backend.Operand
	panelsPerMatrix int
	tiles           int
}

// emitPack adds the step that packs the weights among the inputs of an ops.IntegerProduct, and returns the result.
func (l *layout) emitPack(e *task.Engine, b emitter, in []backend.Operand) *backend.Buffer {
	t := &packTask{
		layout: l, weights: in[ops.IntegerWeights].Buffer, zeroPoints: in[ops.IntegerWeightsZeroPoint],
		panelsPerMatrix: task.CeilDiv(l.columns, l.kernel.NR),
	}
	size := l.matrices()*l.matrixSize + (l.columnSize+4)*l.kernel.ColumnStep
	t.packed = b.Temporary(tensor.Uint8, ir.Shape{size}).Buffer
	t.tiles = e.CountTiles(float64(l.from.Shape.Len())*float64(4*e.Vector.Lanes), t.weightPanels()+1)
	b.Emit("pack", &task.Step{Task: t, Tiles: t.tiles, Scalar: true})
	return t.packed
}

// packAtLoad packs one matrix of int8 now. It also returns the sum of each column.
func packAtLoad(e *task.Engine, weights *tensor.Tensor) (*layout, matrix.Panels, []int32) {
	given := backend.Operand{View: ir.Dense(weights.Shape()), Type: tensor.Int8, Buffer: task.ConstantBuffer(weights.Bytes())}
	l := newLayout(e.Matrix[matrix.Int8].ForWeights(weights.Bytes(), 0), given.View, given.Type, given.Shape[0])
	packed := l.emitPack(e, atLoad{e}, []backend.Operand{ops.IntegerWeights: given, ops.IntegerWeightsZeroPoint: {}})
	memory := packed.Memory.(task.Memory)
	return l, l.panels(memory, 0, 0), l.columnSums(memory, 0)
}

func (t *packTask) weightPanels() int { return t.matrices() * t.panelsPerMatrix }

// A source is the weights of one panel.
type source struct {
	data []byte
	task.Plane
	flip byte
}

var ones = source{data: []byte{1}}

func (t *packTask) Tile(w *task.Worker, tile int) {
	packed := w.Bytes(t.packed)
	for i, end := task.Span(t.weightPanels()+1, t.tiles, tile); i < end; i++ {
		if i == t.weightPanels() {
			unusedSum := kernel.As[int32](packed[len(packed)-4:])
			t.packInt8(t.kernel.ForRowSums(), t.panels(packed, t.matrices(), 0).Data, ones, unusedSum)
			continue
		}

		b := task.Block{Matrix: i / t.panelsPerMatrix, Column: i % t.panelsPerMatrix * t.kernel.NR}
		from := source{w.Bytes(t.weights), task.PlaneOf(&t.from, b), signFlip(t.given, tensor.Int8)}
		panel := t.panels(packed, b.Matrix, b.Column).Data
		sums := t.columnSums(packed, b.Matrix)[b.Column:min(t.columns, b.Column+t.kernel.NR)]
		if t.kernel.Format != matrix.Int8Depthwise {
			t.packInt8(t.kernel, panel, from, sums)
			continue
		}

		t.packDepthwise(kernel.As[int16](panel), from, sums, w.Dense(t.zeroPoints), b.Column)
		if corrections := t.corrections(packed); corrections != nil {
			t.kernel.ArrangeDepthwise(panel, t.taps, corrections[b.Column:][:t.kernel.Padded(len(sums))])
		}
	}
}

// packInt8 fills a panel of as many columns as there are sums, and sets those.
func (l *layout) packInt8(k *matrix.Kernel, panel []byte, from source, sums []int32) {
	kr, width := k.KR, k.Padded(len(sums))
	clear(panel[:width*l.columnSize])
	clear(sums)
	for row := range l.from.Shape.Dim(-2) {
		at := row/l.tapDepth*l.paddedTapDepth + row%l.tapDepth
		packRow(panel[at/kr*width*kr+at%kr:], kr, from.data, from.Offset+row*from.Row, from.Column, from.flip, sums)
	}
}

// packRow is a function of its own so that its loop keeps everything in registers.
//
//go:noinline
func packRow(dst []byte, kr int, src []byte, at, step int, flip byte, sums []int32) {
	for j := range sums {
		w := src[at+j*step] ^ flip
		dst[j*kr] = w
		sums[j] += int32(int8(w))
	}
}

// packDepthwise is packInt8 for int16 weights, from which it takes the zero points.
func (l *layout) packDepthwise(panel []int16, from source, sums []int32, zeroPoints []byte, column int) {
	width := l.kernel.Padded(len(sums))
	clear(panel[:width*l.depth])
	clear(sums)
	for tap := range l.taps {
		for j := range sums {
			w := int32(int8(from.data[from.Offset+tap*from.Row+j*from.Column]^from.flip)) - l.zeroPoint(zeroPoints, 0, column+j)
			panel[tap*width+j] = int16(w)
			sums[j] += w
		}
	}
}
