//go:build !noasm

package isa

import "golang.org/x/sys/unix"

// systemFeatures returns what package cpu misses.
func systemFeatures() Features {
	const hwcap2, hasBF16 = 26, 1 << 14 // AT_HWCAP2 and HWCAP2_BF16
	entries, _ := unix.Auxv()           // a library in a C program may get none, which claims nothing
	for _, entry := range entries {
		if entry[0] == hwcap2 && entry[1]&hasBF16 != 0 {
			return BF16
		}
	}
	return 0
}
