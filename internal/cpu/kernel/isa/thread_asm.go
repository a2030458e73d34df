//go:build !noasm && (amd64 || arm64)

package isa

func floatMode() uint32
func setFloatMode(mode uint32)

// Pause tells the core that this thread is waiting in a loop.
func Pause()
