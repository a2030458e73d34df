//go:build !noasm

package isa

import "golang.org/x/sys/cpu"

func detect() Features {
	f := NEON // which Go itself requires on arm64
	if cpu.ARM64.HasASIMDDP {
		f |= DotProd
	}
	if cpu.ARM64.HasI8MM {
		f |= I8MM
	}
	return f
}

// flushBits is flush-to-zero in FPCR.
const flushBits = 1 << 24
