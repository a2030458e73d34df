package threadpool

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Linux keeps the mask that a thread asks for, and runs it on those of the cores that are online and in its cpuset. Only that
// intersection can be read back.

const callingThread = 0

// coresOf returns the cores that a thread can run on now, or none if the system will not say. Tests replace it and
// requestCores, to stand in for a cpuset.
var coresOf = func(thread int) (cores unix.CPUSet) {
	_ = unix.SchedGetaffinity(thread, &cores)
	return cores
}

// requestCores sets the calling thread's mask. It fails, and changes nothing, if the thread could run on none of them.
var requestCores = func(mask unix.CPUSet) error { return unix.SchedSetaffinity(callingThread, &mask) }

// An affinity keeps a goroutine on one thread, and that on the big cores, for a while. The system would put a thread
// that has been asleep on a little core, and move it only after it had been busy for longer than many runs take.
type affinity struct {
	before, during unix.CPUSet
	pinned         bool
}

// pin narrows the thread's cores to the big ones, as long as there is one for each thread that is computing.
func (a *affinity) pin() {
	runtime.LockOSThread()
	allowed := coresOf(callingThread)
	l := thisProcessor.layoutWith(allowed)
	a.during = intersection(allowed, l.big)
	if a.during == allowed || int(pool.busy.Load()) > a.during.Count() {
		runtime.UnlockOSThread()
		return
	}

	a.before, a.pinned = requestedCores(allowed, l), true
	_ = requestCores(a.during) // if the big cores have just been taken away, the thread stays where it is
}

// requestedCores returns the mask to give back to a thread that is allowed some cores. If only the system keeps it from the
// others, that is all of them, or else it would not get them when the system allows them again. Finding out changes the
// thread's mask.
func requestedCores(allowed unix.CPUSet, l *layout) (mask unix.CPUSet) {
	mask.Fill()
	if allowed == l.seen {
		return mask
	}

	_ = requestCores(mask)
	if coresOf(callingThread) == allowed {
		return mask
	}
	return allowed
}

func (a *affinity) unpin() {
	if !a.pinned {
		return
	}
	a.pinned = false
	_ = requestCores(a.maskAfterRun())
	runtime.UnlockOSThread()
}

// maskAfterRun returns the mask from before the run, unless someone else has given the thread another since.
func (a *affinity) maskAfterRun() unix.CPUSet {
	now := coresOf(callingThread)
	if now == a.during {
		return a.before
	}

	// If the change was the system's, asking for the same cores again does not undo it.
	if requestCores(a.during) != nil || coresOf(callingThread) == now {
		return a.before
	}
	return now
}
