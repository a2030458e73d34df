package clgpu

import (
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
)

// verifyOperators runs every nth case of the suite that all devices share.
func verifyOperators(t *testing.T, d *Driver, precision backend.Precision, n int) {
	count := 0
	t.Run(precision.String(), func(t *testing.T) {
		suite.Operators(t, func(string) bool {
			count++
			return count%n == 0
		}, tolerances[precision], on(d, precision)...)
	})
}

func TestOperators(t *testing.T) {
	every := 17
	if full() {
		every = 1
	}
	verifyOperators(t, newDriver(t, mainDevice(t), sharedCache()), backend.F32, every)
}

// verifyModels runs the real models, or unless the run is full the smallest. None may use the CPU.
func verifyModels(t *testing.T, d *Driver, precision backend.Precision) {
	names := slices.Concat(suite.FloatModels, suite.DynamicModels, suite.QuantisedModels, suite.TFLiteModels)
	for _, name := range subset(names, len(names)) {
		t.Run(precision.String()+"/"+name, func(t *testing.T) {
			c := suite.ReadCase(t, name)
			if precision != backend.F32 {
				c.Tolerance = max(c.Tolerance, 0.02)
			}
			m := c.Check(t, anylane.On(backend.NewDevice[anylane.Device](d)),
				anylane.Precision(anylane.PrecisionMode(precision)))
			if left := m.Fallbacks(); len(left) > 0 {
				t.Errorf("nodes went to the CPU: %v", left)
			}
			if strings.Contains(name, "int8") || strings.Contains(name, "qdq") {
				verifyIntegerKernels(t, m, c.Inputs, name == "vittrack-int8")
			}
		})
	}
}

func TestModels(t *testing.T) {
	d := newDriver(t, mainDevice(t), sharedCache())
	for _, precision := range append(reducedPrecisions(d), backend.F32) {
		verifyModels(t, d, precision)
	}
}

func TestModelsOnPoCL(t *testing.T) {
	testenv.Shared(t, "models")
	inRuntime(t, testenv.PoCL(t), func(d *Driver) { verifyModels(t, d, backend.F32) })
}

func TestDecoding(t *testing.T) {
	d := newDriver(t, mainDevice(t), sharedCache())
	for _, precision := range append(reducedPrecisions(d), backend.F32) {
		t.Run(precision.String(), func(t *testing.T) {
			wanted := func(name string) bool {
				return full() || name == "counts" && precision == backend.F32 || name == "exported" && precision == backend.Mixed
			}
			suite.Decoding(t, wanted, tolerances[precision], on(d, precision)...)
		})
	}
}
