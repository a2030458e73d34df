//go:build !noasm

package isa

import "golang.org/x/sys/cpu"

func detect() Features {
	if cpu.ARM.HasNEON {
		return NEON
	}
	return 0
}

// flushBits is empty, because NEON on 32-bit Arm flushes denormal numbers whatever the thread's mode is.
const flushBits = 0

func floatMode() uint32   { return 0 }
func setFloatMode(uint32) {}

// Pause tells the core that this thread is waiting in a loop.
func Pause()
