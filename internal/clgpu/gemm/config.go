// Package gemm describes matrix products and the ways to compute them, and chooses a default for each. It calls no
// driver. The JSON names of Problem, Config and the types within them are the format of the tuning file.
//
//	problem.go      Problem: the sizes and types of a product
//	window.go       the sliding window of a convolution or a pool
//	config.go       Config: tile sizes, work-group, layouts and split-K, and which of them a device can run
//	layout.go       the packed layouts of operands
//	tensorcores.go  what tensor cores require
//	family.go       the defaults for each line of GPUs, and the heuristic that chooses among them
//	winograd.go     which convolutions Winograd's method serves
//	phones.go       the defaults for Mali, Adreno and PowerVR
//	nvidia.go       NVIDIA's defaults, and the cost model for its split-K
package gemm

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/opencl"
)

// MaxSplits bounds the memory for the parts of a sum, and the loop that adds them.
const MaxSplits = 256

// A Config is one way to compute a matrix product.
type Config struct {
	// A work-item makes M0×N0 results, and takes K0 of the depth in a step.
	M0 int `json:"m0"`
	N0 int `json:"n0"`
	K0 int `json:"k0"`
	// LocalM×LocalN work-items share a tile through local memory. Both are 0 in the style that has only registers,
	// whose work-groups have Group items, or with 0 as many as the family's.
	LocalM int `json:"down,omitempty"`
	LocalN int `json:"across,omitempty"`
	Group  int `json:"group,omitempty"`

	Left  Layout `json:"left,omitzero"`
	Right Layout `json:"right,omitzero"`
	// Image reads constant weights through an image, where one can be made from their buffer.
	Image bool `json:"image,omitempty"`
	// LeftImage reads the left operand through an image, if it is in quads and in an arena.
	LeftImage bool `json:"left_image,omitempty"`
	// Splits is into how many parts the depth is cut, or 0 for as many as keep the device busy.
	Splits int `json:"splits,omitempty"`

	// Winograd computes a 3×3 convolution by Winograd's method. Its products are a problem of their own, and the rest of
	// this config serves only if they would not fit in memory.
	Winograd bool `json:"winograd,omitempty"`
	// Depthwise is set for the depthwise kernel, in which a work-item makes four channels of M0 pixels.
	Depthwise bool `json:"depthwise,omitempty"`
}

// Tiled reports whether a work-group shares a tile through local memory.
func (m Config) Tiled() bool { return m.LocalM > 0 }

// UsesTensorCores reports whether the config is for gemm_tensor.cl.
func (m Config) UsesTensorCores() bool { return m.Right.Fragments }

// Style names the config's kernel.
func (m Config) Style() string {
	switch {
	case m.UsesTensorCores():
		return "tensor"
	case m.Tiled():
		return "tiled"
	}
	return "direct"
}

// WeightFormat returns the part of a config that is fixed once weights have been packed.
func (m Config) WeightFormat() Config {
	return Config{Right: m.Right, Image: m.Image, Depthwise: m.Depthwise}
}

// Tile returns the size of what a work-group makes in the tiled style, or a work-item in the other.
func (m Config) Tile() (rows, columns int) { return m.M0 * max(m.LocalM, 1), m.N0 * max(m.LocalN, 1) }

// ItemsPerTile returns how many work-items make a tile.
func (m Config) ItemsPerTile() int { return max(m.LocalM*m.LocalN, 1) }

// String names the config in profiles.
func (m Config) String() string {
	rows, columns := m.Tile()
	name := fmt.Sprintf("gemm_%s_%dx%dx%d", m.Style(), rows, columns, m.K0)
	switch {
	case m.Winograd:
		return "winograd"
	case m.Depthwise:
		name = fmt.Sprintf("depthwise_%dx%d", rows, columns)
	case m.Left.IsPacked():
		name += "_both"
	case !m.Right.IsPacked():
		name += "_native"
	}

	if m.LeftImage {
		name += "_texture"
	}
	if m.Image {
		name += "_image"
	}
	return name
}

func oneOf(n int, allowed ...int) bool { return slices.Contains(allowed, n) }

// RunsOn reports whether the kernels implement a config, and it is within the limits of a device.
func (m Config) RunsOn(device *opencl.Info) bool {
	if m.Splits < 0 || m.Splits > MaxSplits {
		return false
	}
	if m.LeftImage && (m.Tiled() || m.Left.IsPacked()) {
		return false
	}
	if m.Depthwise && (m.Tiled() || m.N0 != 4 || m.Right.IsPacked() || m.Image) {
		return false
	}
	if m.UsesTensorCores() {
		return m.fitsTensorCores(device)
	}

	valid := func(k Layout) bool {
		return k == Layout{} || k.Run > 0 && k.Run <= 64 && oneOf(k.Depth, 4, 8, 16) && m.K0%k.Depth == 0 &&
			k.Lines > 0 && k.Lines <= 16 && (k.Deep || k.Lines%4 == 0)
	}
	validTile := m.M0 >= 1 && m.M0 <= 16 && oneOf(m.N0, 4, 8, 16) && oneOf(m.K0, 4, 8, 16, 32)
	validLayouts := !m.Left.Fragments && valid(m.Left) && valid(m.Right) && m.Right.Lines%4 == 0
	if !validTile || !validLayouts {
		return false
	}

	if !m.Tiled() {
		leftInQuads := m.Left.Deep || !m.Left.IsPacked() || m.M0%4 == 0
		validGroup := m.Group == 0 || m.Group == intmath.FloorPowerOfTwo(m.Group) && m.Group <= MaxGroupSize(device)
		return m.LocalM == 0 && m.LocalN == 0 && leftInQuads && validGroup
	}

	rows, columns := m.Tile()
	validGroup := oneOf(m.LocalM, 4, 8, 16, 32) && oneOf(m.LocalN, 8, 16, 32) &&
		columns/4 <= m.ItemsPerTile() && m.ItemsPerTile() <= MaxGroupSize(device)
	localBytes := 2 * m.K0 * (rows + 4 + columns) * 4 // two buffers of floats, with a quad of padding for the banks
	return validGroup && m.M0%4 == 0 && !m.Left.IsPacked() && !m.Right.Deep && localBytes < device.LocalMemory
}

// MaxGroupSize returns the most items in a work-group of one dimension.
func MaxGroupSize(device *opencl.Info) int {
	return max(1, min(device.MaxWorkGroupSize, device.MaxWorkItemSizes[0]))
}
