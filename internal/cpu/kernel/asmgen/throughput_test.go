package main

import (
	"fmt"
	"strings"
	"testing"
)

// bareLoop returns the multiply-adds of one depth step of the largest tile, and nothing else.
func bareLoop() string {
	var loop strings.Builder
	for sum := range 24 {
		fmt.Fprintf(&loop, "fmla v%d.4s, v30.4s, v24.s[0]\n", sum)
	}
	return loop.String()
}

// shareOfBareLoop returns a loop's multiply-adds in a cycle, as a share of bareLoop's.
func shareOfBareLoop(t *testing.T, core, loop string) float64 {
	rate := func(loop string) float64 {
		cycles, _ := arm64.estimate(t, core, loop)
		return float64(strings.Count(loop, "fmla")) / cycles
	}
	return rate(loop) / rate(bareLoop())
}

// On a Neoverse N1 the inner loops are bound by a pipe and not by latency.
func TestNEONLoopsDoNotStall(t *testing.T) {
	for _, c := range []struct{ family, kernel, stem string }{
		{"float32", "gemm_f32_6x16", "depth"},
		{"depthwise", "depthwise_3s1_2", "interior"}, {"depthwise", "depthwise_3s2_2", "interior"},
		{"depthwise", "depthwise_5s1_2", "window"}, {"depthwise", "depthwise_7s1_1", "window"},
	} {
		loop := arm64.innerLoop(t, "neon", c.family, c.kernel, c.stem)
		cycles, busy := arm64.estimate(t, "neoverse-n1", loop)
		t.Logf("%s: the busiest pipes at %.0f%%, multiply-adds at %.0f%% of the peak",
			c.kernel, 100*busy/cycles, 100*float64(strings.Count(loop, "fmla"))/2/cycles)
		if busy/cycles < 0.85 {
			t.Errorf("%s stalls", c.kernel)
		}
	}
}

// Each core is given the schedule that it runs. The last two models are wrong in the ways that the next test shows, so
// their figures are only kept from slipping, and TestDualIssueSchedules judges those schedules.
func TestFloat32ProductsByLLVM(t *testing.T) {
	for _, c := range []struct {
		core, kernel string
		least        float64
	}{
		{"neoverse-n1", "gemm_f32_6x16", 0.95}, {"neoverse-v2", "gemm_f32_6x16", 0.95},
		{"cortex-a57", "gemm_f32_6x16", 0.95},
		{"cortex-a510", "gemm_f32_inorder", 0.85}, {"cortex-a510", "gemm_f32_4x16", 0.85},
		{"cortex-a55", "gemm_f32_cortexa55", 0.38}, {"cortex-a53", "gemm_f32_cortexa53", 0.17},
	} {
		share := shareOfBareLoop(t, c.core, arm64.innerLoop(t, "neon", "float32", c.kernel, "depth"))
		t.Logf("%s on %s: %.0f%% of a bare loop", c.kernel, c.core, 100*share)
		if share < c.least {
			t.Errorf("%s on %s is under %.0f%%", c.kernel, c.core, 100*c.least)
		}
	}
}

// A turn of the largest tile has 96 multiply-adds and 22 vectors to load. In these models no order of those reaches 80% of
// a bare loop. If this test fails, a model has been corrected, and can judge its schedule.
func TestWhereLLVMIsWrongAboutInOrderCores(t *testing.T) {
	// The A55's model issues two multiply-adds of 128 bits in a cycle, though the core has pipes for one. Every other
	// instruction thus displaces one, where the core has a slot to spare: with a branch and its counter, 96 of 121 at best.
	if cycles, _ := arm64.estimate(t, "cortex-a55", bareLoop()); cycles > 13 {
		t.Errorf("24 multiply-adds take %.0f cycles on the Cortex-A55", cycles)
	}

	// The A53's model makes results arrive in order, and gives a multiply-add 10 cycles. Whatever follows one waits for it,
	// even a scalar addition. The best order would have all the loads together, had it the registers.
	bare, _ := arm64.estimate(t, "cortex-a53", bareLoop())
	if cycles, _ := arm64.estimate(t, "cortex-a53", bareLoop()+"add x1, x1, #1\n"); cycles < bare+5 {
		t.Errorf("an addition costs %.0f cycles on the Cortex-A53", cycles-bare)
	}
	best := strings.Repeat(bareLoop(), 4) + strings.Repeat("ldr q31, [x1]\n", 22)
	if share := shareOfBareLoop(t, "cortex-a53", best); share >= 0.8 {
		t.Errorf("the best order reaches %.0f%% on the Cortex-A53", 100*share)
	}
}

// The 3×3 kernels load ahead and interleave their sums. Without that they take 106 and 122 cycles.
func TestDepthwiseOnAnInOrderCore(t *testing.T) {
	for kernel, most := range map[string]float64{"depthwise_3s1_2": 76, "depthwise_3s2_2": 95} {
		loop := arm64.innerLoop(t, "neon", "depthwise", kernel, "interior")
		if cycles, _ := arm64.estimate(t, "cortex-a55", loop); cycles > most {
			t.Errorf("%s takes %.0f cycles, want at most %.0f", kernel, cycles, most)
		}
	}
}

// By llvm-mca, with every load a hit, the product's inner loop is within a fifth of a bare loop of multiply-adds. Its model
// of the Cortex-A9 charges a load only its issue slot, so that of the A57, which has a pipe for them, is asked too.
func TestNEON32ProductNearsThePeak(t *testing.T) {
	product := arm32.innerLoop(t, "neon", "float32", "gemm_f32_4x8", "depth")
	for _, core := range []string{"cortex-a9", "cortex-a57"} {
		share := arm32.shareOfOwnMultiplyAdds(t, core, product)
		t.Logf("%s: %.0f%% of the peak", core, 100*share)
		if share < 0.8 {
			t.Errorf("the product stalls on %s", core)
		}
	}
}
