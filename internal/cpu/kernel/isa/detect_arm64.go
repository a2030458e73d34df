//go:build !noasm

package isa

import (
	"sync"

	"golang.org/x/sys/cpu"
)

var detect = sync.OnceValue(func() Features {
	f := NEON | systemFeatures() // Go itself requires NEON on arm64
	if cpu.ARM64.HasASIMDDP {
		f |= DotProd
	}
	if cpu.ARM64.HasI8MM {
		f |= I8MM
	}
	// On Apple's systems HasASIMDHP only means that halves can be converted, and HasFPHP stands for all the arithmetic.
	if cpu.ARM64.HasFPHP && cpu.ARM64.HasASIMDHP {
		f |= FP16
	}
	return f
})

// flushBits is flush-to-zero in FPCR.
const flushBits = 1 << 24
