//go:build noasm || !(linux && arm64)

package isa

// ThisCore returns the pipeline of the core that the calling thread is on. Only 64-bit Arm Linux tells cores apart.
func ThisCore() Pipeline { return OutOfOrder }
