package gemm

import (
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Winograd's F(4,3) makes a tile of 4×4 pixels with 36 products in place of 144.
const (
	WinogradTile   = 4
	WinogradPoints = 36
)

// A WinogradRule says from which size Winograd's method is the default. The zero rule stands for never.
type WinogradRule struct {
	// With fewer Channels, in or out, moving the transformed pixels takes longer than the products that are saved. With
	// fewer Tiles, reading the transformed filters does.
	Channels, Tiles int
	// Gain is the arithmetic that it must save to pay for two more launches.
	Gain float64
}

// SuitsWinograd reports whether the problem is a plain 3×3 convolution, whatever the size of its input.
func (p Problem) SuitsWinograd() bool {
	plain := func(s ops.WindowAxis) bool { return s.Size == 3 && s.Stride == 1 && s.Dilation == 1 }
	w := p.Window
	plain3x3 := p.Batch == 1 && plain(w.Axes[0]) && plain(w.Axes[1]) && !w.Volume && !w.Transposed
	hasOutput := w.Axes[0].Out > 0 && w.Axes[1].Out > 0
	return plain3x3 && hasOutput && p.Constant && !p.TensorCores && p.Channels > 0 && p.Channels%4 == 0 && p.Columns%4 == 0
}

// WinogradTiles returns how many tiles cover the output: in a line, in the height of an image, and in all.
func (p Problem) WinogradTiles() (across, down, all int) {
	x, y := p.Window.Axes[0].Out, p.Window.Axes[1].Out
	across, down = intmath.CeilDiv(x, WinogradTile), intmath.CeilDiv(y, WinogradTile)
	return across, down, p.Rows / (x * y) * across * down
}

// MayPrefer reports whether the method is the default for a problem once its input is large enough. Its transformed
// values are float32, so that halves gain less from it.
func (r WinogradRule) MayPrefer(p Problem) bool {
	wide := p.Left == tensor.Float32 && p.Right == tensor.Float32
	return r.Channels > 0 && p.SuitsWinograd() && wide && min(p.Channels, p.Columns) >= r.Channels
}

// Prefers reports whether the method is the default for a problem.
func (r WinogradRule) Prefers(p Problem) bool {
	if !r.MayPrefer(p) {
		return false
	}
	_, _, tiles := p.WinogradTiles()
	saved := p.Flops() - 2*WinogradPoints*float64(tiles)*float64(p.Channels)*float64(p.Columns)
	return tiles >= r.Tiles && saved >= r.Gain
}
