//go:build linux && amd64

package clgpu

import (
	"testing"

	"github.com/anylane/anylane/opencl"
)

// These serve the tests that go through package gpu, which imports this one.

const RaceDetector = raceDetector

// Traffic is the bytes that the forwarding driver has seen move.
type Traffic struct{ ToDevice, ToHost, OnDevice int64 }

// ForwardedDevice returns a device that can import host memory, and a function that measures what something moves.
func ForwardedDevice(t *testing.T) (*opencl.Device, func(run func()) Traffic) {
	device, b := forwarded(t, overrides{unifiedMemory: uint32(0), deviceExtensions: "cl_arm_import_memory_host"})
	return device, func(run func()) Traffic {
		toDevice, toHost, onDevice := b.toDevice.Load(), b.toHost.Load(), b.copied.Load()
		run()
		return Traffic{b.toDevice.Load() - toDevice, b.toHost.Load() - toHost, b.copied.Load() - onDevice}
	}
}
