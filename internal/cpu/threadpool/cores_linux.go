package threadpool

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func findBigCores() []int {
	// The small cores of other processors have vector units that are worth a thread.
	if runtime.GOARCH != "arm64" && runtime.GOARCH != "arm" {
		return nil
	}
	return selectBigCores(os.DirFS("/sys/devices/system/cpu"), allowedCores())
}

func allowedCores() (cores []int) {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}

// An affinity keeps a goroutine on one thread, and that on the big cores, for a while. The system would put a thread
// that has been asleep on a little core, and move it only after it had been busy for longer than many runs take.
type affinity struct {
	before unix.CPUSet
	pinned bool
}

// pin narrows the thread's cores to the big ones, as long as there is one for each thread that is computing.
func (a *affinity) pin() {
	cores := bigCores()
	if int(pool.busy.Load()) > len(cores) {
		return
	}
	runtime.LockOSThread()
	if unix.SchedGetaffinity(0, &a.before) != nil {
		runtime.UnlockOSThread()
		return
	}
	a.pinned = true

	var fast unix.CPUSet
	for _, core := range cores {
		if a.before.IsSet(core) {
			fast.Set(core)
		}
	}
	// This fails, harmlessly, for an app that Android has confined to the little cores.
	_ = unix.SchedSetaffinity(0, &fast)
}

func (a *affinity) unpin() {
	if a.pinned {
		a.pinned = false
		_ = unix.SchedSetaffinity(0, &a.before)
		runtime.UnlockOSThread()
	}
}
