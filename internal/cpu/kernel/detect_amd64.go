//go:build !noasm

package kernel

import "golang.org/x/sys/cpu"

func accelerated() (sets []*Set) {
	x := &cpu.X86
	if x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512BW && x.HasAVX512VL {
		if x.HasAVX512VNNI {
			sets = append(sets, &avx512vnni)
		}
		sets = append(sets, &avx512)
	}
	if x.HasAVX2 && x.HasFMA {
		if x.HasAVXVNNI {
			sets = append(sets, &avxvnni)
		}
		sets = append(sets, &avx2)
	}
	return sets
}

// flushBits are flush-to-zero and denormals-are-zero in MXCSR.
const flushBits = 1<<15 | 1<<6
