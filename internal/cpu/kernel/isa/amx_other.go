//go:build !linux || !amd64

package isa

// PermitAMX reports that the process may not use the tile registers.
func PermitAMX() bool { return false }
