package isa

import (
	"sync"

	"golang.org/x/sys/unix"
)

// PermitAMX asks Linux to let the process use the tile registers, and reports whether it may. Linux refuses if a thread has a
// signal stack too small to save them, as one of a C or Java host may. Once it has agreed it refuses such stacks instead, which
// is why only a model that would use the tiles asks.
var PermitAMX = sync.OnceValue(func() bool {
	const requestPermission, tileData = 0x1023, 18 // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA
	_, _, errno := unix.RawSyscall(unix.SYS_ARCH_PRCTL, requestPermission, tileData, 0)
	return errno == 0
})
