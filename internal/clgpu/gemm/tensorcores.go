package gemm

import (
	"fmt"

	"github.com/anylane/anylane/opencl"
)

// Fragments are the format in which tensor cores read a right operand. They are always halves.
var Fragments = Layout{Lines: 32, Depth: 32, Run: 1, Fragments: true}

// MaxK0 is the largest K0 on tensor cores. Fragments are padded to it, so that no step needs a guard.
const MaxK0 = 128

// Capability returns the major compute capability of a device with NVIDIA's own driver, whose compiler takes PTX. It
// is 0 for any other.
func Capability(device *opencl.Info) (major int) {
	if device.Family == opencl.NVIDIA {
		_, _ = fmt.Sscanf(device.Generation, "%d.", &major)
	}
	return major
}

// HasTensorCores reports whether a device has the instructions of tensor_cores.cl.
func HasTensorCores(device *opencl.Info) bool { return Capability(device) >= 8 }

// fitsTensorCores is config.RunsOn for a config on tensor cores.
func (m Config) fitsTensorCores(device *opencl.Info) bool {
	rows, _ := m.Tile()
	validLayouts := m.Right == Fragments && !m.Left.IsPacked() && !m.Image
	validTile := oneOf(m.M0, 2, 4, 8, 16, 32) && oneOf(m.N0, 4, 8) && m.M0*m.N0 <= 128 && oneOf(m.K0, 32, 64, MaxK0)
	validGroup := oneOf(m.LocalM, 4, 8, 16) && oneOf(m.LocalN, 8, 16, 32, 64) &&
		m.ItemsPerTile() <= min(256, MaxGroupSize(device))
	localBytes := 2 * m.K0 * (rows + 1) * 2 // two buffers of halves, with a row of padding for the banks
	return validLayouts && validTile && validGroup && localBytes < device.LocalMemory
}
