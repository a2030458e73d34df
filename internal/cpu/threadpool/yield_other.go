//go:build !linux

package threadpool

import "runtime"

// yield offers the processor to another goroutine, which may be the very one that this is waiting for.
func yield() { runtime.Gosched() }
