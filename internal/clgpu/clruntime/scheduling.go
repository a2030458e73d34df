package clruntime

import (
	"slices"
	"strconv"
	"strings"

	"github.com/anylane/anylane/opencl"
)

// A phone's GPU also draws the screen. Its contexts and queues therefore ask for a low priority, so that a frame does
// not wait for a model. A hint is never needed: if the driver refuses one, the object is made without.

// The context properties of cl_qcom_perf_hint and cl_qcom_priority_hint.
const (
	qcomPerformanceHint, qcomPerformanceHigh = 0x40C2, 0x40C3
	qcomPriorityHint, qcomPriorityLow        = 0x40C9, 0x40CC
)

func isPhone(device *opencl.Info) bool {
	return slices.Contains([]opencl.Family{opencl.Mali, opencl.Adreno, opencl.PowerVR}, device.Family)
}

func (d *Device) newContext() (*opencl.Context, error) {
	var hints []uintptr
	if d.CL.HasExtension("cl_qcom_perf_hint") {
		hints = append(hints, qcomPerformanceHint, qcomPerformanceHigh)
	}
	if d.CL.HasExtension("cl_qcom_priority_hint") {
		hints = append(hints, qcomPriorityHint, qcomPriorityLow)
	}

	if isPhone(&d.CL.Info) && len(hints) > 0 {
		if context, err := unexported.NewContext(d.CL, hints...); err == nil {
			return context, nil
		}
	}
	return d.CL.NewContext()
}

// newQueue is for all but profiles, whose times would count the work that pre-empts them.
func (e *Engine) newQueue() (*opencl.Queue, error) {
	if isPhone(&e.CL.Info) && e.CL.HasExtension("cl_khr_priority_hints") {
		if queue, err := unexported.NewLowPriorityQueue(e.Context); err == nil {
			return queue, nil
		}
	}
	return e.Context.NewQueue()
}

// A flushInterval is how many steps are sent to the device together, or 0 for a whole run. Some drivers start nothing
// until they are told to, and on others each flush is a system call that gains nothing.
type flushInterval int

// flushIntervalOf has LiteRT's figures for phones, which have not been timed here.
func flushIntervalOf(device *opencl.Info) flushInterval {
	switch device.Family {
	case opencl.Mali:
		return 24
	case opencl.PowerVR:
		if strings.HasPrefix(device.Model, "G") { // Rogue up to Series9, as in GE8320 and GM9446
			return 4
		}
	case opencl.Adreno:
		number, err := strconv.Atoi(strings.TrimRight(device.Model, "L"))
		if err == nil && number > 620 { // older ones have little room for commands
			return 0
		}
	}
	return 16
}

// isDue reports whether to flush after the steps from first up to end. The first step of a run goes at once.
func (n flushInterval) isDue(first, end int) bool {
	return n > 0 && (end-1)/int(n)*int(n) >= first
}
