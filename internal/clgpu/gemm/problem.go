package gemm

import (
	"fmt"

	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Problem is a batch of matrix products, as far as the choice of a config depends on it. The batch of a convolution is
// its groups.
type Problem struct {
	Batch, Rows, Columns, Channels int
	Window                         Window `json:",omitzero"`
	// Left and Right are the types in memory.
	Left, Right tensor.Type
	Constant    bool // the right operand is
	HalfMath    bool
	TensorCores bool `json:"Cores,omitempty"` // tensor cores may solve it
}

// Depth returns K, with each tap's channels padded to a multiple of four.
func (p Problem) Depth() int { return PaddedDepth(p.Window.Taps(), p.Channels) }

// Flops counts a multiply-add as two.
func (p Problem) Flops() float64 {
	return 2 * float64(p.Batch) * float64(p.Rows) * float64(p.Columns) * float64(p.Window.Taps()*p.Channels)
}

// String names the problem in the tuner's report.
func (p Problem) String() string {
	text := fmt.Sprintf("%d×%d×%d", p.Rows, p.Columns, p.Window.Taps()*p.Channels)
	if p.IsDepthwise() {
		text = fmt.Sprintf("depthwise %d×%d", p.Rows, p.Batch*p.Columns)
	} else if p.Batch > 1 {
		text = fmt.Sprintf("%d of %s", p.Batch, text)
	}
	if p.Window.Exists() {
		text += fmt.Sprintf(", %d taps, stride %d", p.Window.Taps(), p.Window.Axes[0].Stride)
	}
	return fmt.Sprintf("%s, %v by %v", text, p.Left, p.Right)
}

// WorkItems returns the work-items that a config has without splitting.
func (p Problem) WorkItems(m Config) int {
	rows, columns := m.Tile()
	batch, across := p.Batch, p.Columns
	if m.Depthwise {
		batch, across = 1, p.Batch*p.Columns
	}
	tiles := int64(batch) * int64(intmath.CeilDiv(p.Rows, rows)) * int64(intmath.CeilDiv(across, columns))
	return int(min(tiles*int64(m.ItemsPerTile()), kernels.MaxBufferBytes))
}

// Tiles returns into how many tiles a config cuts the results.
func (p Problem) Tiles(m Config) int { return p.WorkItems(m) / m.ItemsPerTile() }

// Allows reports whether a config can solve the problem. Under a window there is no left matrix to pack, and the
// taps of the right one need padding.
func (p Problem) Allows(m Config) bool {
	switch {
	case m.Depthwise || p.IsDepthwise():
		return m.Depthwise && p.IsDepthwise() && p.Window.fitsRegisters(m.M0)
	case m.UsesTensorCores() && !p.TensorCores:
		return false
	case m.Winograd && (!p.SuitsWinograd() || m.Right.Depth != 4):
		return false
	}
	if p.Window.Exists() {
		return m.Right.IsPacked() && !m.Left.IsPacked()
	}
	return m.Right.IsPacked() || !p.Constant
}

// IsDepthwise reports whether the problem is a convolution whose groups each have one channel.
func (p Problem) IsDepthwise() bool { return p.Window.Exists() && p.Batch > 1 && p.Channels == 1 }

// LineLength returns how many rows follow each other in memory: those of a matrix, or the pixels of a line of an image.
// A work-item's block does not reach across lines.
func (p Problem) LineLength() int {
	if !p.Window.Exists() {
		return p.Rows
	}
	x := p.Window.Axes[0]
	if p.Window.Transposed {
		return intmath.CeilDiv(x.Out, x.Stride)
	}
	return x.Out
}

// Pixels returns the shape of the left operand without its channels, the outermost axis first.
func (p Problem) Pixels() ir.Shape {
	if !p.Window.Exists() {
		return ir.Shape{1, 1, 1, p.Rows}
	}
	x, y, z := p.Window.Axes[0], p.Window.Axes[1], p.Window.Axes[2]
	return ir.Shape{p.Rows / (x.Out * y.Out * z.Out), z.In, y.In, x.In}
}

// A WeightShape is what is known of a problem when its weights are packed. Problems that agree in it share a format.
type WeightShape struct {
	Groups, Columns, Taps, Channels int
	ElementType                     tensor.Type
}

// WeightShape returns the part of the problem that its weights decide.
func (p Problem) WeightShape() WeightShape {
	return WeightShape{p.Batch, p.Columns, p.Window.Taps(), p.Channels, p.Right}
}
