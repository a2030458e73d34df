//go:build !noasm

package kernel

import "golang.org/x/sys/cpu"

func accelerated() (sets []*Set) {
	if cpu.ARM64.HasI8MM {
		sets = append(sets, &i8mm)
	}
	if cpu.ARM64.HasASIMDDP {
		sets = append(sets, &dotprod)
	}
	return append(sets, &neon) // Go itself requires NEON on arm64
}

// flushBits is flush-to-zero in FPCR.
const flushBits = 1 << 24
