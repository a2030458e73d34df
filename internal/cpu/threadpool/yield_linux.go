package threadpool

import "golang.org/x/sys/unix"

// yield offers the core to another thread, which may be the very one that this is waiting for.
func yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
