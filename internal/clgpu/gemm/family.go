package gemm

import (
	"iter"
	"slices"

	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/opencl"
)

// A Family holds the defaults for one line of GPUs.
type Family struct {
	GroupSize       int // work-items in a group, a power of two
	itemsPerUnit    int // work-items that keep one compute unit busy
	SaturatingItems int // and the whole device
	units           int // compute units
	// MaxQueuedFlops is the arithmetic that a run which can be cancelled queues ahead.
	MaxQueuedFlops float64
	// weights are the blocks of a constant right operand, and image whether to read them through an image.
	weights Layout
	Image   bool
	// A product takes the first rule that it meets. The last has no conditions.
	Rules []Rule
	// TensorCoreRules are those for tensor cores.
	TensorCoreRules []Rule
	// FusedSplitK says that the groups of one launch can hand sums to each other, so that a split depth needs no second
	// one.
	FusedSplitK bool
	// PackArguments passes few arguments: values in one struct, and null for memory that is not used. NVIDIA's driver
	// spends 0.1 µs of every launch on each value, and 0.5 µs on each buffer.
	PackArguments bool
	// MinWinogradGain is the arithmetic that Winograd's method must save to pay for two more launches, or 0 for never.
	MinWinogradGain float64
}

// A Rule is a config for products of at least some size. The config's right operand is left to the family.
type Rule struct {
	Config
	Rows, Columns, Depth int
	// Occupancy is the share, in per cent, of the family's busy work-items that the product must have without
	// splitting.
	Occupancy int
}

// ThinColumns is the most columns for which the family's blocks would be mostly padding, as in grouped convolutions.
const ThinColumns = 8

var (
	// Panels are 64 columns wide, one step of the depth after another: what a tile fetches, and what neighbouring
	// work-items of a matrix-vector product read together.
	Panels = Layout{Lines: 4, Depth: 4, Run: 16, Interleave: true}
	// thinLayout have no padding beyond a quad.
	thinLayout = Layout{Lines: 4, Depth: 4, Run: 1}

	// These were timed on an H200. The large tile is a quarter faster once there are enough of them to go round.
	desktopRules = []Rule{
		{Config: Config{M0: 8, N0: 4, K0: 16, LocalM: 8, LocalN: 16}, Rows: 64, Columns: 33, Occupancy: 45},
		{Config: Config{M0: 4, N0: 4, K0: 16, LocalM: 8, LocalN: 16}, Rows: 9, Columns: 33},
		{Config: Config{M0: 4, N0: 4, K0: 16, LocalM: 8, LocalN: 8}, Rows: 9, Columns: ThinColumns + 1},
		{Config: Config{M0: 1, N0: 4, K0: 4}},
	}
	desktop = Family{GroupSize: 256, itemsPerUnit: 512, weights: Panels, Rules: desktopRules}

	// A phone's work-item has registers for about 64 floats, and groups of 64 are allowed however many registers it
	// takes.
	phoneRules = []Rule{
		{Config: Config{M0: 4, N0: 4, K0: 4}, Rows: 4},
		{Config: Config{M0: 1, N0: 4, K0: 4}},
	}
	phone = Family{
		GroupSize: 64, itemsPerUnit: 1024, weights: Layout{Lines: 4, Depth: 4, Run: 4, Interleave: true}, Image: true,
		Rules: phoneRules,
	}
)

// Families has no row for a GPU that is not known, which goes by whether it has local memory of its own. The rows for
// phones are reasoned from their designs, and have not been timed.
var Families = map[opencl.Family]Family{
	opencl.NVIDIA: Nvidia,
	opencl.AMD:    desktop,
	opencl.Apple:  desktop,
	opencl.Intel:  {GroupSize: 128, itemsPerUnit: 64, weights: Panels, Rules: desktopRules}, // a unit is only 8 or 16 lanes
	// Mali has small caches, so that a large product gains from packing its left operand too.
	opencl.Mali: {
		GroupSize: 64, itemsPerUnit: 1024,
		weights: Layout{Lines: 4, Depth: 4, Run: 8, Deep: true, Interleave: true}, Image: true,
		Rules: slices.Concat([]Rule{{
			Config: Config{M0: 4, N0: 4, K0: 4, Left: Layout{Lines: 4, Depth: 4, Run: 2, Interleave: true}},
			Rows:   256, Columns: 256, Depth: 256,
		}}, phoneRules),
	},
	// Adreno's only first-level cache is for textures, and its waves of 64 or 128 lanes have more registers.
	opencl.Adreno: {
		GroupSize: 128, itemsPerUnit: 2048, weights: Panels, Image: true,
		Rules: slices.Concat([]Rule{{
			Config: Config{M0: 4, N0: 8, K0: 4}, Rows: 64, Columns: 64, Occupancy: 100,
		}}, phoneRules),
	},
	opencl.PowerVR: {GroupSize: 32, itemsPerUnit: 1024, weights: phone.weights, Image: true, Rules: phoneRules},
}

// FamilyOf returns the defaults for a device, cut down to its limits.
func FamilyOf(device *opencl.Info) Family {
	f, known := Families[device.Family]
	switch {
	case known:
	case device.Kind == opencl.GPU && device.DedicatedLocalMemory && !device.Embedded:
		f = desktop
	default:
		f = phone
	}

	f.Image = f.Image && device.ImageFromBuffer
	f.GroupSize = min(f.GroupSize, intmath.FloorPowerOfTwo(MaxGroupSize(device)))
	f.units = min(max(device.ComputeUnits, 1), 1<<12)
	f.SaturatingItems = f.itemsPerUnit * f.units
	f.MaxQueuedFlops = 1e9 * float64(max(device.ComputeUnits, 1)) // a few milliseconds on a desktop, some tens on a phone
	f.Rules = slices.DeleteFunc(slices.Clone(f.Rules), func(r Rule) bool { return !r.RunsOn(device) })
	f.TensorCoreRules = slices.DeleteFunc(slices.Clone(f.TensorCoreRules), func(r Rule) bool {
		r.Right = Fragments
		return !HasTensorCores(device) || !r.RunsOn(device)
	})
	return f
}

// WeightFormat returns the format in which the default configs read a problem's right operand.
func (f Family) WeightFormat(p Problem) Config {
	switch {
	case !p.Constant && !p.Window.Exists():
		return Config{}
	case p.Columns <= ThinColumns:
		return Config{Right: thinLayout, Image: f.Image && p.Constant}
	case p.TensorCores && p.Constant:
		return Config{Right: Fragments}
	}
	return Config{Right: f.weights, Image: f.Image && p.Constant}
}

// RulesFor yields the rules that can serve a problem whose right operand has a given format, whatever its size.
func (f Family) RulesFor(p Problem, format Config, device *opencl.Info) iter.Seq[Rule] {
	return func(yield func(Rule) bool) {
		for i, r := range f.TensorCoreRules {
			r.Right = Fragments
			if !p.Constant {
				r.Depth = max(r.Depth, MinDynamicTensorCoreDepth)
			}
			worthPacking := i < dynamicTensorCoreRules && p.TensorCores && !p.Constant
			if (format.UsesTensorCores() || worthPacking) && !yield(r) {
				return
			}
		}

		if format.UsesTensorCores() {
			return
		}
		for _, r := range f.Rules {
			r.Right, r.Image, r.K0 = format.Right, format.Image, max(r.K0, format.Right.Depth)
			if p.Allows(r.Config) && r.RunsOn(device) && !yield(r) {
				return
			}
		}
	}
}

// Choose returns the default config for a problem whose right operand has a given format.
func (f Family) Choose(p Problem, format Config, device *opencl.Info) (m Config) {
	for r := range f.RulesFor(p, format, device) {
		m = r.Config
		largeEnough := p.Rows >= r.Rows && p.Columns >= r.Columns && p.Depth() >= r.Depth
		if largeEnough && p.WorkItems(m) >= f.SaturatingItems/100*r.Occupancy {
			break
		}
	}
	return m
}

// Below these depths the launch that adds the parts costs more than they save.
const (
	MinSplitChunk      = 64  // of each part
	MinSplitDepth      = 256 // of a product in registers, which waits for memory at every step
	minTiledSplitDepth = 600 // of one in tiles, which takes 30 ns for each on an H200, against 6 to 9 µs for a launch
)

// MinSplitDepth returns the least depth that is worth splitting.
func (m Config) MinSplitDepth() int {
	if m.Tiled() {
		return minTiledSplitDepth
	}
	return MinSplitDepth
}

// Splits returns into how many parts a config cuts the depth of a problem, and the depth of each.
func (f Family) Splits(p Problem, m Config) (count, chunk int) {
	count = m.Splits
	switch {
	case count > 0:
	case m.Tiled() && f.FusedSplitK:
		count = f.fusedSplits(p, m)
	case p.Depth() >= m.MinSplitDepth():
		count = min(f.SaturatingItems/max(p.WorkItems(m), 1), p.Depth()/MinSplitChunk, MaxSplits)
	}
	return m.splitDepth(p, count)
}

// splitDepth returns the nearest to a number of parts that whole steps allow, and the depth of each.
func (m Config) splitDepth(p Problem, parts int) (count, chunk int) {
	chunk = intmath.RoundUp(max(1, intmath.CeilDiv(p.Depth(), max(parts, 1))), m.K0)
	return max(1, intmath.CeilDiv(p.Depth(), chunk)), chunk
}
