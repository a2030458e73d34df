package main

import (
	"strings"
	"testing"
)

// Each core is given the kernel that it runs, but for the Cortex-A55, which has a test of its own.
func TestInt8ProductsByLLVM(t *testing.T) {
	for _, c := range []struct {
		core, target, kernel string
		least                float64
	}{
		{"cortex-a53", "neon", "gemm_int8_6x16", 0.80}, {"cortex-a57", "neon", "gemm_int8_6x16", 0.95},
		{"neoverse-n1", "dotprod", "gemm_int8_6x16", 0.88}, {"neoverse-v2", "i8mm", "gemm_int8_6x16", 0.85},
	} {
		loop := arm64.innerLoop(t, c.target, "int8", c.kernel, "depth")
		share := arm64.shareOfOwnMultiplyAdds(t, c.core, loop)
		t.Logf("%s on %s: %.1f%% of a bare loop", c.target, c.core, 100*share)
		if share < c.least {
			t.Errorf("%s on %s is under %.0f%%", c.target, c.core, 100*c.least)
		}
	}
}

func TestInt8ProductIn32Bits(t *testing.T) {
	loop := arm32.innerLoop(t, "neon", "int8", "gemm_int8_4x8", "depth")
	share := arm32.shareOfOwnMultiplyAdds(t, "cortex-a9", loop)
	t.Logf("%.1f%% of a bare loop", 100*share)
	if share < 0.80 {
		t.Error("that is under 80%")
	}
}

// llvm-mca's model of the Cortex-A55 issues nothing beside an SDOT, though the core issues a load of 64 bits. A turn has 96
// of those, 22 vectors to load, 6 whose signs to flip and a branch, so that no order reaches 80% there. The rules in
// gemmdualissue.go judge the core's own schedule instead.
func TestInt8ProductOnTheCortexA55(t *testing.T) {
	const core = "cortex-a55"
	whole := arm64.innerLoop(t, "dotprod", "int8", "gemm_int8_inorder", "depth")
	bare, _ := arm64.estimate(t, core, onlyMultiplyAdds(whole))
	if loaded, _ := arm64.estimate(t, core, onlyMultiplyAdds(whole)+"ldr d7, [x1]\n"); loaded < bare+0.9 {
		t.Error("the model now issues a load beside an SDOT, and can judge the schedule")
	}
	cycles, _ := arm64.estimate(t, core, whole)
	t.Logf("with whole loads, by the model: %.1f%% of a bare loop", 100*bare/cycles)
	if bare/cycles < 0.72 {
		t.Error("that is under 72%")
	}

	// To those rules, SDOT is a multiply-add like any other, and EOR of a general register is like an addition.
	own := arm64.innerLoop(t, "dotprod", "int8", "gemm_int8_cortexa55", "depth")
	share := multiplyAddsPerCycle(t, false, strings.NewReplacer("sdot", "fmla", "eor x", "add x").Replace(own))
	t.Logf("its own schedule, by the rules: %.1f%%", 100*share)
	if share < 0.95 {
		t.Error("that is under 95%")
	}
}

// A tap is 50 instructions, and takes 109 cycles if each row is loaded and widened just before its use.
func TestInt8DepthwiseOnAnInOrderCore(t *testing.T) {
	loop := arm64.innerLoop(t, "neon", "int8depthwise", "depthwise_int8_6x16", "tap")
	if cycles, _ := arm64.estimate(t, "cortex-a53", loop); cycles > 62 {
		t.Errorf("a tap takes %.0f cycles, want at most 62", cycles)
	}
}
