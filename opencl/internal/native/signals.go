//go:build linux || darwin

package native

import (
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
)

const ignoreSignal = 1 // SIG_IGN

// handlers holds the actions from before the first of any overlapping guarded calls. A later call must not take its own
// copy, which could hold a handler that a driver has just installed.
var handlers struct {
	sync.Mutex
	guards int
	saved  [32]action
}

// SaveSignals comes before a driver call that may install signal handlers, as those built on LLVM do. Each needs a
// RestoreSignals.
func SaveSignals() {
	handlers.Lock()
	defer handlers.Unlock()
	handlers.guards++
	if handlers.guards > 1 {
		return
	}
	for number := 1; number < len(handlers.saved); number++ {
		sigaction(syscall.Signal(number), nil, &handlers.saved[number])
	}
}

// RestoreSignals undoes what a driver did to the handlers since SaveSignals.
func RestoreSignals() {
	handlers.Lock()
	defer handlers.Unlock()
	handlers.guards--
	for number := 1; number < len(handlers.saved); number++ {
		restore(syscall.Signal(number), &handlers.saved[number])
	}
}

// hosted says whether this is a library inside a program that is not written in Go. That program may need any signal:
// a Java virtual machine makes its ArithmeticException of SIGFPE.
var hosted = sync.OnceValue(func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && (s.Value == "c-shared" || s.Value == "c-archive")
	})
})

func restore(number syscall.Signal, saved *action) {
	var now action
	sigaction(number, nil, &now)
	switch {
	case now.handler == saved.handler && now.flags == saved.flags:
	case number == syscall.SIGFPE && now.handler > ignoreSignal && now.flags&oneShot == 0 && !hosted():
		// A CPU runtime needs its handler to survive a division by zero in a kernel. Go tests its divisors instead of
		// trapping, and asks only that a handler stay off the goroutine's small stack. A one-shot handler is LLVM's
		// crash reporter, which would displace that of a runtime loaded earlier.
		now.flags |= onStack
		sigaction(number, &now, nil)
	case now.handler == ignoreSignal && signal.Ignored(number),
		now.handler != saved.handler && runtime.FuncForPC(now.handler) != nil:
		// The program itself called signal.Ignore or signal.Notify meanwhile.
		*saved = now
	default:
		sigaction(number, saved, nil)
	}
}
