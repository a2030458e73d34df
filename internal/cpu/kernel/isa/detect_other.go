//go:build noasm || !(amd64 || arm || arm64)

package isa

func detect() Features { return 0 }

const flushBits = 0

func floatMode() uint32   { return 0 }
func setFloatMode(uint32) {}

// Pause tells the core that this thread is waiting in a loop.
func Pause() {}
