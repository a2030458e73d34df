package cpu_test

import (
	"os"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/suite"
)

func eachSet(t *testing.T, test func(t *testing.T, on anylane.Option)) {
	for _, set := range kernel.Available() {
		if only := os.Getenv("ANYLANE_ISA"); only == "" || only == set.Name {
			t.Run(set.Name, func(t *testing.T) { test(t, anylane.On(backend.NewDevice(cpu.Driver{Kernels: set}))) })
		}
	}
}

func TestOperators(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) { suite.Operators(t, nil, 1e-5, on) })
}

func TestModels(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		suite.Models(t, slices.Concat(suite.Float, suite.Dynamic, []string{"squeezenet-f16"}), on)
	})
}
