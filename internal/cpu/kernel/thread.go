package kernel

import "runtime"

// A FloatMode is how a thread treated denormal numbers before FlushDenormals.
type FloatMode uint32

// FlushDenormals makes the calling goroutine treat denormal numbers as zero, since some cores take a hundred times as
// long over them. The setting belongs to the thread, which is therefore kept from other goroutines until Restore.
func FlushDenormals() FloatMode {
	runtime.LockOSThread()
	mode := floatMode()
	setFloatMode(mode | flushBits)
	return FloatMode(mode)
}

// Restore undoes FlushDenormals.
func (m FloatMode) Restore() {
	setFloatMode(uint32(m))
	runtime.UnlockOSThread()
}
