//go:build noasm || !(amd64 || arm64)

package kernel

func accelerated() []*Set { return nil }

const flushBits = 0

func floatMode() uint32   { return 0 }
func setFloatMode(uint32) {}

// Pause tells the core that this thread is waiting in a loop.
func Pause() {}
