package clgpu

import (
	"iter"
	"slices"

	"github.com/anylane/anylane/opencl"
)

// A family holds the defaults for one line of GPUs.
type family struct {
	group   int // work-items in a group, a power of two
	perUnit int // work-items that keep one compute unit busy
	busy    int // and the whole device
	units   int // compute units
	// pace is the arithmetic that a run which can be cancelled queues ahead.
	pace float64
	// weights are the blocks of a constant right operand, and image whether to read them through an image.
	weights blocks
	image   bool
	// A product takes the first rule that it meets. The last has no conditions.
	rules []rule
	// coreRules are those for tensor cores.
	coreRules []rule
	// joins says that the groups of one launch can hand sums to each other, so that a split depth needs no second one.
	joins bool
	// frugal passes few arguments: values in one struct, and null for memory that is not used. NVIDIA's driver spends
	// 0.1 µs of every launch on each value, and 0.5 µs on each buffer.
	frugal bool
	// leastWinogradGain is the arithmetic that Winograd's method must save to pay for two more launches, or 0 for never.
	leastWinogradGain float64
}

// A rule is a method for products of at least some size. The method's right operand is left to the family.
type rule struct {
	method
	rows, columns, depth int
	// fill is the share, in per cent, of the family's busy work-items that the product must have without splitting.
	fill int
}

// narrowColumns is the most columns for which the family's blocks would be mostly padding, as in grouped convolutions.
const narrowColumns = 8

var (
	// panels are 64 columns wide, one step of the depth after another: what a tile fetches, and what neighbouring
	// work-items of a matrix-vector product read together.
	panels = blocks{Lines: 4, Depth: 4, Run: 16, Interleave: true}
	// narrowBlocks have no padding beyond a quad.
	narrowBlocks = blocks{Lines: 4, Depth: 4, Run: 1}

	// These were timed on an H200. The large tile is a quarter faster once there are enough of them to go round.
	desktopRules = []rule{
		{method: method{M0: 8, N0: 4, K0: 16, Down: 8, Across: 16}, rows: 64, columns: 33, fill: 45},
		{method: method{M0: 4, N0: 4, K0: 16, Down: 8, Across: 16}, rows: 9, columns: 33},
		{method: method{M0: 4, N0: 4, K0: 16, Down: 8, Across: 8}, rows: 9, columns: narrowColumns + 1},
		{method: method{M0: 1, N0: 4, K0: 4}},
	}
	desktop = family{group: 256, perUnit: 512, weights: panels, rules: desktopRules}

	// A phone's work-item has room for about 64 floats, and groups of 64 are allowed however many registers it takes.
	phoneRules = []rule{
		{method: method{M0: 4, N0: 4, K0: 4}, rows: 4},
		{method: method{M0: 1, N0: 4, K0: 4}},
	}
	phone = family{
		group: 64, perUnit: 1024, weights: blocks{Lines: 4, Depth: 4, Run: 4, Interleave: true}, image: true,
		rules: phoneRules,
	}
)

// families has no row for a GPU that is not known, which goes by whether it has local memory of its own. The rows for
// phones are reasoned from their designs, and have not been timed.
var families = map[opencl.Family]family{
	opencl.NVIDIA: nvidia,
	opencl.AMD:    desktop,
	opencl.Apple:  desktop,
	opencl.Intel:  {group: 128, perUnit: 64, weights: panels, rules: desktopRules}, // a unit is only 8 or 16 lanes
	// Mali has small caches, so that a large product gains from reshaping its left operand too.
	opencl.Mali: {
		group: 64, perUnit: 1024,
		weights: blocks{Lines: 4, Depth: 4, Run: 8, Deep: true, Interleave: true}, image: true,
		rules: slices.Concat([]rule{{
			method: method{M0: 4, N0: 4, K0: 4, Left: blocks{Lines: 4, Depth: 4, Run: 2, Interleave: true}},
			rows:   256, columns: 256, depth: 256,
		}}, phoneRules),
	},
	// Adreno's only first-level cache is for textures, and its waves of 64 or 128 lanes have more registers.
	opencl.Adreno: {
		group: 128, perUnit: 2048, weights: panels, image: true,
		rules: slices.Concat([]rule{{
			method: method{M0: 4, N0: 8, K0: 4}, rows: 64, columns: 64, fill: 100,
		}}, phoneRules),
	},
	opencl.PowerVR: {group: 32, perUnit: 1024, weights: phone.weights, image: true, rules: phoneRules},
}

// familyOf returns the defaults for a device, cut down to its limits.
func familyOf(device *opencl.Info) family {
	f, known := families[device.Family]
	switch {
	case known:
	case device.Kind == opencl.GPU && device.DedicatedLocalMemory && !device.Embedded:
		f = desktop
	default:
		f = phone
	}
	f.image = f.image && device.ImageFromBuffer
	f.group = min(f.group, floorPowerOfTwo(largestGroup(device)))
	f.units = min(max(device.ComputeUnits, 1), 1<<12)
	f.busy = f.perUnit * f.units
	f.pace = 1e9 * float64(max(device.ComputeUnits, 1)) // a few milliseconds on a desktop, some tens on a phone
	f.rules = slices.DeleteFunc(slices.Clone(f.rules), func(r rule) bool { return !r.runsOn(device) })
	f.coreRules = slices.DeleteFunc(slices.Clone(f.coreRules), func(r rule) bool {
		r.Right = fragments
		return !hasTensorCores(device) || !r.runsOn(device)
	})
	return f
}

// formFor returns the form in which the default methods read a problem's right operand.
func (f family) formFor(p problem) method {
	switch {
	case !p.Constant && !p.Window.exists():
		return method{}
	case p.Columns <= narrowColumns:
		return method{Right: narrowBlocks, Image: f.image && p.Constant}
	case p.Cores && p.Constant:
		return method{Right: fragments}
	}
	return method{Right: f.weights, Image: f.image && p.Constant}
}

// rulesFor yields the rules that can serve a problem whose right operand has a given form, whatever its size.
func (f family) rulesFor(p problem, form method, device *opencl.Info) iter.Seq[rule] {
	return func(yield func(rule) bool) {
		for i, r := range f.coreRules {
			if r.Right = fragments; !p.Constant {
				r.depth = max(r.depth, varyingCoreDepth)
			}
			if (form.onCores() || i < varyingCoreRules && p.Cores && !p.Constant) && !yield(r) {
				return
			}
		}
		if form.onCores() {
			return
		}
		for _, r := range f.rules {
			r.Right, r.Image, r.K0 = form.Right, form.Image, max(r.K0, form.Right.Depth)
			if p.allows(r.method) && r.runsOn(device) && !yield(r) {
				return
			}
		}
	}
}

// choose returns the default method for a problem whose right operand has a given form.
func (f family) choose(p problem, form method, device *opencl.Info) (m method) {
	for r := range f.rulesFor(p, form, device) {
		if m = r.method; p.Rows >= r.rows && p.Columns >= r.columns && p.depth() >= r.depth &&
			p.items(m) >= f.busy/100*r.fill {
			break
		}
	}
	return m
}

// Below these depths the launch that adds the parts costs more than they save.
const (
	leastChunk      = 64  // of each part
	leastSplit      = 256 // of a product in registers, which waits for memory at every step
	leastTiledSplit = 600 // of one in tiles, which takes 30 ns for each on an H200, against 6 to 9 µs for a launch
)

func (m method) leastSplit() int { return [...]int{leastSplit, leastTiledSplit}[flag(m.tiled())] }

// splits returns into how many parts a method cuts the depth of a problem, and the depth of each.
func (f family) splits(p problem, m method) (count, chunk int) {
	switch count = m.Splits; {
	case count > 0:
	case m.tiled() && f.joins:
		count = f.joinedSplits(p, m)
	case p.depth() >= m.leastSplit():
		count = min(f.busy/max(p.items(m), 1), p.depth()/leastChunk, mostSplits)
	}
	return m.cut(p, count)
}

// cut returns the nearest to a number of parts that whole steps allow, and the depth of each.
func (m method) cut(p problem, parts int) (count, chunk int) {
	chunk = roundUp(max(1, ceilDiv(p.depth(), max(parts, 1))), m.K0)
	return max(1, ceilDiv(p.depth(), chunk)), chunk
}
