// Package intmath rounds the sizes of launches, tiles and buffers.
package intmath

import "math/bits"

// CeilDiv returns n/d, rounded up.
func CeilDiv(n, d int) int { return (n + d - 1) / d }

// RoundUp returns the smallest multiple that is at least n.
func RoundUp(n, multiple int) int { return CeilDiv(n, multiple) * multiple }

// FloorPowerOfTwo returns the largest power of two that is at most n, or 1 if there is none.
func FloorPowerOfTwo(n int) int { return 1 << (bits.Len(uint(max(n, 1))) - 1) }

// CeilPowerOfTwo returns the smallest power of two that is at least n.
func CeilPowerOfTwo(n int) int { return FloorPowerOfTwo(2*n - 1) }
