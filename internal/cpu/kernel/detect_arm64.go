//go:build !noasm

package kernel

// Go itself requires NEON on arm64.
func accelerated() []*Set { return []*Set{&neon} }

// flushBits is flush-to-zero in FPCR.
const flushBits = 1 << 24
