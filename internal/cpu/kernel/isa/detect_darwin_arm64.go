//go:build !noasm

package isa

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// systemFeatures returns what package cpu may miss. It reads the sysctl of most extensions, but older releases lack the one
// for the dot products, which every Mac has.
func systemFeatures() (f Features) {
	if runtime.GOOS == "darwin" {
		f = DotProd | FP16
	}
	if has, _ := unix.SysctlUint32("hw.optional.arm.FEAT_BF16"); has == 1 {
		f |= BF16
	}
	return f
}
