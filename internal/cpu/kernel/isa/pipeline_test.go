package isa

import (
	"maps"
	"testing"
)

func TestPipelineOfACore(t *testing.T) {
	for id, want := range map[coreID]Pipeline{
		0x410fd034: CortexA53, 0x51af8014: CortexA53, 0x410fd051: CortexA53, 0x517f803c: CortexA53,
		0x412fd050: CortexA55, 0x51df805e: CortexA55, 0x411fd461: InOrder, 0x410fd801: InOrder,
		0x414fd0b1: OutOfOrder, 0x51df804e: OutOfOrder, 0x611f0221: OutOfOrder, 0x480fd030: OutOfOrder, 0: OutOfOrder,
	} {
		if got := id.pipeline(); got != want {
			t.Errorf("%#x has pipeline %d, want %d", id, got, want)
		}
	}
}

func TestParseCPUInfo(t *testing.T) {
	const (
		a55 = "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x2\nCPU part\t: 0xd05\nCPU revision\t: 0\n\n"
		a76 = "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x4\nCPU part\t: 0xd0b\nCPU revision\t: 1\n\n"
	)
	for text, want := range map[string]map[int]coreID{
		"processor\t: 0\nBogoMIPS\t: 38.40\n" + a55 + "processor\t: 6\n" + a76:   {0: 0x4120d050, 6: 0x4140d0b0},
		"Processor\t: AArch64 Processor\nprocessor\t: 0\nprocessor\t: 1\n" + a55: {0: 0x4120d050, 1: 0x4120d050},
		"processor\t: 0\nvendor_id\t: GenuineIntel\n":                            {},
		"processor\t: -1\n" + a55:                                                {},
	} {
		if got := parseCPUInfo(text); !maps.Equal(got, want) {
			t.Errorf("%q: got %#x, want %#x", text, got, want)
		}
	}
}

func TestThisCoreAllocatesNothing(t *testing.T) {
	t.Log("pipeline", ThisCore())
	if allocations := testing.AllocsPerRun(100, func() { ThisCore() }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
