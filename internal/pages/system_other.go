//go:build !linux && !darwin

package pages

import "math"

func headroom() (room int64, limited bool) { return math.MaxInt64 / 2, false }

func exceedsMachine(int64) bool { return false }
