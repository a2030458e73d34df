//go:build linux || darwin

package native

import (
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	ignoreSignal = 1 // SIG_IGN
	// watchInterval is how often the handlers are looked at during a guarded call. One that the program installs meanwhile
	// can be put back only if it was seen before a driver replaced it.
	watchInterval = time.Millisecond
)

// handlers holds the program's own actions while any guarded call is in progress. A call that overlaps another must not
// take its own copy, which could hold a handler that a driver has just installed.
var handlers struct {
	sync.Mutex
	guards  int
	saved   [32]action
	watcher *time.Timer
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
	if handlers.watcher == nil {
		handlers.watcher = time.AfterFunc(watchInterval, watch)
	}
	handlers.watcher.Reset(watchInterval)
}

func watch() {
	handlers.Lock()
	defer handlers.Unlock()
	if handlers.guards > 0 {
		readActions()
		handlers.watcher.Reset(watchInterval)
	}
}

// readActions returns the present actions, and saves those that the program has set since SaveSignals.
func readActions() (now [len(handlers.saved)]action, driverHasHandlers bool) {
	for number := 1; number < len(now); number++ {
		current, saved := &now[number], &handlers.saved[number]
		sigaction(syscall.Signal(number), nil, current)
		switch {
		case current.handler == saved.handler:
		case current.handler <= ignoreSignal:
			if current.handler == ignoreSignal && signal.Ignored(syscall.Signal(number)) {
				*saved = *current
			}
		case runtime.FuncForPC(current.handler) == nil && belongsToDriver(current.handler):
			driverHasHandlers = true
		default:
			*saved = *current
		}
	}
	return now, driverHasHandlers
}

// RestoreSignals undoes what a driver did to the handlers since SaveSignals, and keeps what the program did.
func RestoreSignals() {
	handlers.Lock()
	defer handlers.Unlock()
	handlers.guards--
	if handlers.guards == 0 {
		handlers.watcher.Stop()
	}

	now, driverHasHandlers := readActions()
	for number := 1; number < len(now); number++ {
		current, saved := &now[number], &handlers.saved[number]
		switch {
		case current.handler == saved.handler && current.flags == saved.flags:
		case (current.handler <= ignoreSignal || current.handler == saved.handler) && hosted() && !driverHasHandlers:
			// Nothing shows who ignored a signal or changed its flags, but this driver has left the handlers alone.
			*saved = *current
		case syscall.Signal(number) == syscall.SIGFPE && current.handler > ignoreSignal && current.flags&oneShot == 0 &&
			!hosted():
			// A CPU runtime needs its handler to survive a division by zero in a kernel. Go tests its divisors instead of
			// trapping, and asks only that a handler stay off the goroutine's small stack. A one-shot handler is LLVM's
			// crash reporter, which would displace that of a runtime loaded earlier.
			current.flags |= onStack
			sigaction(syscall.Signal(number), current, nil)
		default:
			sigaction(syscall.Signal(number), saved, nil)
		}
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
