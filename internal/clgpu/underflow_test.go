package clgpu

import (
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/opencl"
)

func TestUnderflowIsGuarded(t *testing.T) {
	verify := func(d *Driver, family string, precision backend.Precision, n int) {
		if full() {
			n = 1
		}
		t.Run(family+"/"+precision.String(), func(t *testing.T) {
			suite.Underflows(t, n, tolerances[precision], anylane.On(backend.NewDevice[anylane.Device](d)),
				anylane.Precision(anylane.PrecisionMode(precision)))
		})
	}

	d := newDriver(t, mainDevice(t), sharedCache())
	for _, precision := range subset(reducedPrecisions(d), 2) {
		verify(d, "default", precision, 1)
	}
	verify(withFamily(d, opencl.NVIDIA), "NVIDIA", backend.Mixed, 5)
}
