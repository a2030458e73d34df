//go:build !noasm

package isa

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

func detect() (f Features) {
	x86 := &cpu.X86
	if x86.HasAVX2 && x86.HasFMA {
		f |= AVX2
		if x86.HasAVXVNNI {
			f |= AVXVNNI
		}
	}
	if x86.HasAVX512F && x86.HasAVX512DQ && x86.HasAVX512BW && x86.HasAVX512VL {
		f |= AVX512
		if x86.HasAVX512VNNI {
			f |= AVX512VNNI
		}
	}
	if f.Has(AVX512VNNI) && x86.HasAVX512BF16 {
		f |= BF16
	}
	if f.Has(BF16) && x86.HasAMXTile && x86.HasAMXInt8 && x86.HasAMXBF16 && runtime.GOOS == "linux" {
		f |= AMX
	}
	return f
}

// flushBits are flush-to-zero and denormals-are-zero in MXCSR.
const flushBits = 1<<15 | 1<<6
