//go:build !noasm

package isa

import "testing"

func TestListedFeatures(t *testing.T) {
	for cpuinfo, want := range map[string]Features{
		"processor\t: 0\nFeatures\t: half thumb fastmult vfp edsp neon vfpv3 tls\nCPU part\t: 0xc09\n": NEON,
		"processor\t: 0\nFeatures\t: fp asimd evtstrm crc32\n":                                         NEON,
		"processor\t: 0\nFeatures\t: swp half thumb vfp edsp vfpv3 vfpv3d16\nHardware\t: neon board\n": 0,
		"": 0,
	} {
		if got := listedFeatures(cpuinfo); got != want {
			t.Errorf("%q: got %v, want %v", cpuinfo, got, want)
		}
	}
}
