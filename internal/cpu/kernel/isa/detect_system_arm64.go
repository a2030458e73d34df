//go:build !noasm && !windows && !linux && !darwin

package isa

// systemFeatures returns what package cpu misses.
func systemFeatures() Features { return 0 }
