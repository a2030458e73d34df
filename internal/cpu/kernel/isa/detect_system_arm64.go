//go:build !noasm && !windows

package isa

import "runtime"

// systemFeatures returns what package cpu may miss. On Apple's systems it reads the sysctl of every extension, but older
// releases lack the one for the dot products, which every Mac has.
func systemFeatures() Features {
	if runtime.GOOS == "darwin" {
		return DotProd | FP16
	}
	return 0
}
