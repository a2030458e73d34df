package matrix

import "github.com/anylane/anylane/internal/cpu/kernel/isa"

// workPerLook is the multiply-adds after which a thread looks again at which core it is on. They take from 0.1 to 1 ms, so
// looking costs under 1%, and a thread that has moved is soon on the right schedule.
const workPerLook = 4 << 20

// A coreTracker remembers the kind of core that a thread was last seen on.
type coreTracker struct {
	pipeline isa.Pipeline
	credit   int64 // the multiply-adds that are left before the next look
}

// track counts the work of a call that is about to be made, and looks at the core if it is time to.
func (t *coreTracker) track(c *Call) {
	t.credit -= int64(len(c.Starts)*c.Columns) * int64(len(c.Taps)*c.Depth)
	if t.credit < 0 {
		t.pipeline, t.credit = isa.ThisCore(), workPerLook
	}
}

// tile returns the kernel for a number of rows and an index of width, in the schedule for a kind of core.
func (k *Kernel) tile(rows, width int, pipeline isa.Pipeline) func(*tileArgs) {
	widths := k.tiles[rows>>(k.RowStep-1)-1]
	if scheduled := k.schedules[pipeline]; scheduled != nil && rows == k.MR && width == len(widths)-1 {
		return scheduled
	}
	return widths[width]
}
