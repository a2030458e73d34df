//go:build !linux

package pages

func mapFile(string) []byte { return nil }
func shed([]byte)           {}
func unmap([]byte)          {}

// Huge does nothing on this system.
func Huge([]byte) {}
