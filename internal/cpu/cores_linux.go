package cpu

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func findFastCores() []int {
	// The small cores of other processors have vector units that are worth a thread.
	if runtime.GOARCH != "arm64" && runtime.GOARCH != "arm" {
		return nil
	}
	return bigCores(os.DirFS("/sys/devices/system/cpu"), allowedCores())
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

// A placement keeps a goroutine on one thread, and that on the fast cores, for a while. The system would put a thread
// that has been asleep on a little core, and move it only after it had been busy for longer than many runs take.
type placement struct {
	before unix.CPUSet
	held   bool
}

// hold narrows the thread's cores to the fast ones, as long as there is one for each thread that is computing.
func (p *placement) hold() {
	cores := fastCores()
	if int(pool.busy.Load()) > len(cores) {
		return
	}
	runtime.LockOSThread()
	if unix.SchedGetaffinity(0, &p.before) != nil {
		runtime.UnlockOSThread()
		return
	}
	p.held = true

	var fast unix.CPUSet
	for _, core := range cores {
		if p.before.IsSet(core) {
			fast.Set(core)
		}
	}
	// This fails, harmlessly, for an app that Android has confined to the little cores.
	_ = unix.SchedSetaffinity(0, &fast)
}

func (p *placement) release() {
	if p.held {
		p.held = false
		_ = unix.SchedSetaffinity(0, &p.before)
		runtime.UnlockOSThread()
	}
}
