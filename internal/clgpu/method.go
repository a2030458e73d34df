package clgpu

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/opencl"
)

// mostSplits bounds the memory for the parts of a sum, and the loop that adds them.
const mostSplits = 256

// A method is one way to compute a matrix product.
type method struct {
	// A work-item makes M0×N0 results, and takes K0 of the depth in a step.
	M0 int `json:"m0"`
	N0 int `json:"n0"`
	K0 int `json:"k0"`
	// Down×Across work-items share a tile through local memory. Both are 0 in the style that has only registers, whose
	// work-groups have Group items, or with 0 as many as the family's.
	Down   int `json:"down,omitempty"`
	Across int `json:"across,omitempty"`
	Group  int `json:"group,omitempty"`

	Left  blocks `json:"left,omitzero"`
	Right blocks `json:"right,omitzero"`
	// Image reads constant weights through an image, where one can be made from their buffer.
	Image bool `json:"image,omitempty"`
	// Splits is into how many parts the depth is cut, or 0 for as many as keep the device busy.
	Splits int `json:"splits,omitempty"`
}

func (m method) tiled() bool { return m.Down > 0 }

func (m method) onCores() bool { return m.Right.Fragments }

// style names the method's kernel.
func (m method) style() string {
	return [...]string{"direct", "tiled", "tensor"}[flag(m.tiled())+flag(m.onCores())]
}

// form returns the part of a method that is fixed once weights have been reshaped.
func (m method) form() method { return method{Right: m.Right, Image: m.Image} }

// tile returns the size of what a work-group makes in the tiled style, or a work-item in the other.
func (m method) tile() (rows, columns int) { return m.M0 * max(m.Down, 1), m.N0 * max(m.Across, 1) }

// items returns how many work-items make a tile.
func (m method) items() int { return max(m.Down*m.Across, 1) }

// String names the method in profiles.
func (m method) String() string {
	rows, columns := m.tile()
	name := fmt.Sprintf("gemm_%s_%dx%dx%d", m.style(), rows, columns, m.K0)
	switch {
	case m.Left.reshapes():
		name += "_both"
	case !m.Right.reshapes():
		name += "_native"
	}
	return name + [...]string{"", "_image"}[flag(m.Image)]
}

func among(n int, allowed ...int) bool { return slices.Contains(allowed, n) }

// runsOn reports whether the kernels implement a method, and it is within the limits of a device.
func (m method) runsOn(device *opencl.Info) bool {
	if m.Splits < 0 || m.Splits > mostSplits {
		return false
	}
	if m.onCores() {
		return m.fitsCores(device)
	}
	valid := func(k blocks) bool {
		return k == blocks{} || k.Run > 0 && k.Run <= 64 && among(k.Depth, 4, 8, 16) && m.K0%k.Depth == 0 &&
			k.Lines > 0 && k.Lines <= 16 && (k.Deep || k.Lines%4 == 0)
	}
	if m.M0 < 1 || m.M0 > 16 || !among(m.N0, 4, 8, 16) || !among(m.K0, 4, 8, 16, 32) ||
		m.Left.Fragments || !valid(m.Left) || !valid(m.Right) || m.Right.Lines%4 != 0 {
		return false
	}
	if !m.tiled() {
		return m.Down == 0 && m.Across == 0 && (m.Left.Deep || !m.Left.reshapes() || m.M0%4 == 0) &&
			(m.Group == 0 || m.Group == floorPowerOfTwo(m.Group) && m.Group <= largestGroup(device))
	}
	rows, columns := m.tile()
	return m.M0%4 == 0 && among(m.Down, 4, 8, 16, 32) && among(m.Across, 8, 16, 32) && !m.Left.reshapes() &&
		!m.Right.Deep && columns/4 <= m.items() && m.items() <= largestGroup(device) &&
		2*m.K0*(rows+4+columns)*4 < device.LocalMemory
}

// largestGroup returns the most items in a work-group of one dimension.
func largestGroup(device *opencl.Info) int {
	return max(1, min(device.MaxWorkGroupSize, device.MaxWorkItemSizes[0]))
}
