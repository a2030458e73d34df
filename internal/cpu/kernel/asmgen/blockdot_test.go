package main

import "testing"

// A step of the largest tile unpacks its 4-bit weights too, and plain NEON also adds up its products.
func TestBlockDotProductsByLLVM(t *testing.T) {
	for _, c := range []struct {
		core, target string
		least        float64 // multiply-adds in a cycle
	}{
		{"cortex-a53", "neon", 2.5}, {"cortex-a57", "neon", 7}, {"cortex-a55", "dotprod", 8},
		{"neoverse-n1", "dotprod", 24}, {"cortex-a510", "i8mm", 23}, {"neoverse-v2", "i8mm", 80},
	} {
		cycles, _ := arm64.estimate(t, c.core, arm64.innerLoop(t, c.target, "blockdot", "dot_block4_4x8", "step"))
		rate := 4 * 8 * 16 / cycles
		t.Logf("%s on %s: %.1f multiply-adds in a cycle", c.target, c.core, rate)
		if rate < c.least {
			t.Errorf("%s on %s is under %.1f", c.target, c.core, c.least)
		}
	}
}
