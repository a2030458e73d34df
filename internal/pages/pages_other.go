//go:build !linux

package pages

func mapFile(string) []byte { return nil }
func obtainable(int) bool   { return true }
func shed([]byte)           {}
func unmap([]byte)          {}

// Huge does nothing on this system.
func Huge([]byte) {}
