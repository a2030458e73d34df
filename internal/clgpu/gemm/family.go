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
	GroupWidth      int // of those, how many lie along the columns of a product in registers; 0 for all
	itemsPerUnit    int // work-items that keep one compute unit busy
	SaturatingItems int // and the whole device
	units           int // compute units
	// MaxQueuedFlops is the arithmetic that a run which can be cancelled queues ahead.
	MaxQueuedFlops float64
	// weights are the blocks of a constant right operand. Image says to read them through an image, and LeftImage the
	// activations.
	weights          Layout
	Image, LeftImage bool
	// A product takes the first rule that it meets. The last has no conditions.
	Rules []Rule
	// TensorCoreRules are those for tensor cores, and DepthwiseRules those for depthwise convolutions.
	TensorCoreRules, DepthwiseRules []Rule
	// Int8Rules and BlockQuantisedRules are those for the products of quantised operands.
	Int8Rules, BlockQuantisedRules []Rule
	// Int8TensorCoreRules take the place of the first of those on a device that has TensorCoreRules.
	Int8TensorCoreRules []Rule
	// MaxGEMVRows is the most rows that a block-quantised product takes one at a time. GEMVSteps is how many steps of eight
	// weights a work-item then loads together.
	MaxGEMVRows, GEMVSteps int
	// ConvertsBytes says that one quick instruction makes a float of any byte of a word.
	ConvertsBytes bool
	// SteppedAddresses says that a load takes no offset, so that a kernel should step a pointer from one to the next.
	SteppedAddresses bool
	// MixedSignDot says that the instruction for a dot product of bytes takes unsigned inputs and signed weights.
	MixedSignDot bool
	// FusedSplitK says that the groups of one launch can hand sums to each other, so that a split depth needs no second
	// one.
	FusedSplitK bool
	// PackArguments passes few arguments: values in one struct, and null for memory that is not used. NVIDIA's driver
	// spends 0.1 µs of every launch on each value, and 0.5 µs on each buffer. Neighbouring steps then share launches too.
	PackArguments bool
	Winograd      WinogradRule
}

// A Rule is a config for products of at least some size. The config's right operand is left to the family.
type Rule struct {
	Config
	// Rows are counted within a line of an image if the config is not tiled.
	Rows, Columns, Depth int
	MaxColumns           int // or 0 for any number
	// Occupancy is the share, in per cent, of the family's busy work-items that the product must have without
	// splitting.
	Occupancy int
}

// MinPackingRows is from where a product in registers gains by packing a right operand that is not constant.
const MinPackingRows = 8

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
	desktopQuantisedRules = []Rule{
		{Config: Config{M0: 8, N0: 4, K0: 4}, Rows: 8, Occupancy: 20}, {Config: Config{M0: 4, N0: 4, K0: 4}},
	}
	desktop = Family{GroupSize: 256, itemsPerUnit: 512, weights: Panels, Rules: desktopRules}
)

// singlePixel is the last rule for depthwise convolutions, and on desktop GPUs the only one.
var singlePixel = Rule{Config: Config{M0: 1, N0: 4, K0: 4, Depthwise: true}}

// Families has the defaults for desktop GPUs, and phoneFamily the others.
var Families = map[opencl.Family]Family{
	opencl.NVIDIA: Nvidia,
	opencl.AMD:    desktop,
	opencl.Apple:  desktop,
	opencl.Intel:  {GroupSize: 128, itemsPerUnit: 64, weights: Panels, Rules: desktopRules}, // a unit is only 8 or 16 lanes
}

// FamilyOf returns the defaults for a device, cut down to its limits. A GPU that is not known goes by whether it has local
// memory of its own.
func FamilyOf(device *opencl.Info) Family {
	f, known := Families[device.Family]
	switch {
	case known:
	case device.Family == "" && device.Kind == opencl.GPU && device.DedicatedLocalMemory && !device.Embedded:
		f = desktop
	default:
		f = phoneFamily(device.Family, device.Generation)
	}

	if f.Tiled() {
		f.DepthwiseRules, f.Int8Rules, f.BlockQuantisedRules = []Rule{singlePixel}, blockRules, desktopQuantisedRules
		f.MaxGEMVRows, f.GEMVSteps = 4, 4
	}
	f.Image = f.Image && device.MaxImageBufferWidth > 0
	f.LeftImage = f.LeftImage && device.MaxImageBufferWidth > 0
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

// Tiled reports whether the family's products share tiles through local memory, as on desktop GPUs.
func (f Family) Tiled() bool { return f.Rules[0].Tiled() }

// Specialised reports whether programs are built for a class of operands where a test at run time would do. That costs
// more programs, and saves the instructions that only a phone misses.
func (f Family) Specialised() bool { return !f.Tiled() }

// WeightFormat returns the format in which the default configs read a problem's right operand.
func (f Family) WeightFormat(p Problem) Config {
	switch {
	case p.IsDepthwise():
		return Config{Depthwise: true}
	case !p.Constant && !p.Window.Exists() && (f.Tiled() || p.Rows < MinPackingRows):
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
		rules := f.Rules
		if format.Depthwise {
			rules = f.DepthwiseRules
		} else if !format.Right.IsPacked() && !f.Tiled() { // it has fewer than MinPackingRows
			rules = rules[len(rules)-1:]
		}
		for _, r := range rules {
			r.Right, r.Image, r.K0 = format.Right, format.Image, max(r.K0, format.Right.Depth)
			r.LeftImage = f.LeftImage
			if p.Allows(r.Config) && r.RunsOn(device) && !yield(r) {
				return
			}
		}
	}
}

// Choose returns the default config for a problem whose right operand has a given format.
func (f Family) Choose(p Problem, format Config, device *opencl.Info) Config {
	m := f.FirstMet(p, f.RulesFor(p, format, device))
	winograd := m
	winograd.Winograd = true
	if f.Winograd.Prefers(p) && p.Allows(winograd) {
		return winograd
	}
	return m
}

// FirstMet returns the config of the first rule that a problem meets, or else of the last.
func (f Family) FirstMet(p Problem, rules iter.Seq[Rule]) (m Config) {
	for r := range rules {
		m = r.Config
		if f.Meets(p, r) {
			break
		}
	}
	return m
}

// Meets reports whether a problem has the sizes that a rule asks for.
func (f Family) Meets(p Problem, r Rule) bool {
	rows := p.LineLength()
	if r.Tiled() {
		rows = p.Rows
	}
	return rows >= r.Rows && r.Suits(p) && p.WorkItems(r.Config) >= f.SaturatingItems*r.Occupancy/100
}

// Suits reports whether a problem's right operand has the sizes that the rule asks for.
func (r Rule) Suits(p Problem) bool {
	return p.Columns >= r.Columns && p.Depth() >= r.Depth && (r.MaxColumns == 0 || p.Columns <= r.MaxColumns)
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

// Splits returns into how many parts a config cuts the depth of a problem, and the size of each. A tiled config cuts the
// whole depth, and any other the channels of each tap.
func (f Family) Splits(p Problem, m Config) (count, chunk int) {
	count = m.Splits
	switch {
	case m.Depthwise:
		count = 1
	case count > 0:
	case m.Tiled() && f.FusedSplitK:
		count = f.fusedSplits(p, m)
	default:
		count = f.IdleSplits(p, m)
	}

	if !m.Tiled() {
		p.Window = Window{}
	}
	return m.splitDepth(p, count)
}

// IdleSplits returns into how many parts a config should cut the depth, to give work to what it leaves idle of the device.
func (f Family) IdleSplits(p Problem, m Config) int {
	if p.Depth() < m.MinSplitDepth() {
		return 1
	}
	return min(f.SaturatingItems/max(p.WorkItems(m), 1), p.Depth()/MinSplitChunk, MaxSplits)
}

// splitDepth returns the nearest to a number of parts that whole steps allow, and the depth of each.
func (m Config) splitDepth(p Problem, parts int) (count, chunk int) {
	chunk = intmath.RoundUp(max(1, intmath.CeilDiv(p.Depth(), max(parts, 1))), m.K0)
	return max(1, intmath.CeilDiv(p.Depth(), chunk)), chunk
}
