//go:build !linux && !darwin

package native

// SaveSignals has nothing to save: Windows chains exception handlers instead of replacing them.
func SaveSignals() {}

// RestoreSignals has nothing to restore.
func RestoreSignals() {}
