package isa

import "runtime"

// A FloatMode is how a thread treated denormal numbers before FlushDenormals.
type FloatMode uint32

// FlushDenormals makes the calling goroutine treat denormal numbers as zero, since some cores take a hundred times as
// long to multiply them. The setting belongs to the thread, which is therefore kept from other goroutines until Restore.
// Calls may nest, and the inner ones cost little.
func FlushDenormals() FloatMode {
	runtime.LockOSThread()
	mode := FloatMode(floatMode())
	if !mode.flushes() {
		setFloatMode(uint32(mode | flushBits))
	}
	return mode
}

// Restore undoes FlushDenormals.
func (m FloatMode) Restore() {
	if !m.flushes() {
		setFloatMode(uint32(m))
	}
	runtime.UnlockOSThread()
}

func (m FloatMode) flushes() bool { return m&flushBits == flushBits }
