//go:build !noasm

package isa

import (
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/cpu"
)

var detect = sync.OnceValue(func() Features {
	if cpu.ARM.HasNEON {
		return NEON
	}
	if cpu.Initialized {
		return 0
	}

	// A library in an Android app is given no auxiliary vector, and may not read /proc/self/auxv.
	text, _ := os.ReadFile("/proc/cpuinfo") // without it, nothing is known
	return listedFeatures(string(text))
})

// listedFeatures reads the first list of features in /proc/cpuinfo. Some 64-bit kernels give a 32-bit process their own
// name for NEON.
func listedFeatures(cpuinfo string) Features {
	_, rest, _ := strings.Cut(cpuinfo, "Features")
	line, _, _ := strings.Cut(rest, "\n")
	names := strings.Fields(line)
	if slices.Contains(names, "neon") || slices.Contains(names, "asimd") {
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
