package clgpu

import (
	"fmt"

	"github.com/anylane/anylane/tensor"
)

// A problem is a batch of matrix products, as far as the choice of a method depends on it.
type problem struct {
	Batch, Rows, Columns, Channels int
	Window                         window `json:",omitzero"`
	// Left and Right are the types in memory.
	Left, Right tensor.Type
	Constant    bool // the right operand is
	HalfMath    bool
	Cores       bool `json:",omitempty"` // tensor cores may solve it
}

func (p problem) depth() int { return paddedDepth(p.Window.taps(), p.Channels) }

func (p problem) flops() float64 {
	return 2 * float64(p.Batch) * float64(p.Rows) * float64(p.Columns) * float64(p.Window.taps()*p.Channels)
}

func (p problem) String() string {
	text := fmt.Sprintf("%d×%d×%d", p.Rows, p.Columns, p.Window.taps()*p.Channels)
	if p.Batch > 1 {
		text = fmt.Sprintf("%d of %s", p.Batch, text)
	}
	if p.Window.exists() {
		text += fmt.Sprintf(", %d taps, stride %d", p.Window.taps(), p.Window.Axes[0].Stride)
	}
	return fmt.Sprintf("%s, %v by %v", text, p.Left, p.Right)
}

// items returns the work-items that a method has without splitting.
func (p problem) items(m method) int {
	rows, columns := m.tile()
	tiles := int64(p.Batch) * int64(ceilDiv(p.Rows, rows)) * int64(ceilDiv(p.Columns, columns))
	return int(min(tiles*int64(m.items()), mostBytes))
}

func (p problem) tiles(m method) int { return p.items(m) / m.items() }

// allows reports whether a method can solve the problem. Under a window there is no left matrix to reshape, and the
// taps of the right one need padding.
func (p problem) allows(m method) bool {
	if m.onCores() && !p.Cores {
		return false
	}
	if p.Window.exists() {
		return m.Right.reshapes() && !m.Left.reshapes()
	}
	return m.Right.reshapes() || !p.Constant
}
