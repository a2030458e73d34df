package pages

import (
	"math"

	"golang.org/x/sys/unix"
)

func headroom() (room int64, limited bool) { return math.MaxInt64 / 2, false }

// exceedsMachine reports whether size is more than twice the memory. macOS maps any size, and adds swap as it goes.
func exceedsMachine(size int64) bool {
	memory, err := unix.SysctlUint64("hw.memsize")
	return err == nil && uint64(size) > 2*memory
}
