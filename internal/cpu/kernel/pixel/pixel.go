// Package pixel holds the CPU's kernels for 8-bit images. Each makes one row of a result.
package pixel

import "github.com/anylane/anylane/internal/cpu/kernel/isa"

// A Set is the kernels of one instruction set. Where an entry is nil, the Go fallback runs.
type Set struct {
	Name  string
	Needs isa.Features
	Lanes int // 32-bit elements in a vector

	lines [lineKinds]func(*lineArgs)
}

var fallback = Set{Name: "go", Lanes: 4}

// Select returns the fastest set that needs no more than the given features.
func Select(features isa.Features) *Set {
	for i := range accelerated {
		if features.Has(accelerated[i].Needs) {
			return &accelerated[i]
		}
	}
	return &fallback
}
