package gemm

import (
	"math"

	"github.com/anylane/anylane/internal/clgpu/intmath"
)

// Nvidia is fitted to the times of every tile and number of splits on an H200, for the layers of ResNet-50, MobileNetV2
// and MiniLM at several batch sizes. Over a network it comes within a tenth of the best choice for each layer. To fit
// it again, time each of the tuner's candidates on those layers, and set each rule's sizes where the winner changes.
var Nvidia = Family{
	GroupSize: 256, itemsPerUnit: 512, weights: Panels, FusedSplitK: true, PackArguments: true,
	Winograd: WinogradRule{Channels: 64, Tiles: 32, Gain: 1e9},
	Rules: []Rule{
		{Config: Config{M0: 16, N0: 8, K0: 16, LocalM: 8, LocalN: 16}, Rows: 128, Columns: 2048, Depth: 2048,
			Occupancy: 45},
		{Config: Config{M0: 8, N0: 8, K0: 16, LocalM: 8, LocalN: 16}, Rows: 256, Columns: 128, Depth: 512,
			Occupancy: 24},
		{Config: Config{M0: 8, N0: 4, K0: 16, LocalM: 8, LocalN: 16}, Rows: 64, Columns: 33, Occupancy: 15},
		{Config: Config{M0: 4, N0: 4, K0: 32, LocalM: 4, LocalN: 16}, Columns: 33},
		{Config: Config{M0: 4, N0: 4, K0: 16, LocalM: 8, LocalN: 8}, Columns: ThinColumns + 1},
		{Config: Config{M0: 1, N0: 4, K0: 4}},
	},
	TensorCoreRules: []Rule{
		{Config: Config{M0: 16, N0: 8, K0: 64, LocalM: 4, LocalN: 32}, Rows: 128, Columns: 512, Depth: 1024,
			Occupancy: 45},
		{Config: Config{M0: 16, N0: 4, K0: 64, LocalM: 4, LocalN: 32}, Rows: 256, Columns: 128, Occupancy: 10},
		{Config: Config{M0: 8, N0: 4, K0: 64, LocalM: 8, LocalN: 16}, Rows: 64, Occupancy: 9},
		{Config: Config{M0: 2, N0: 4, K0: 128, LocalM: 4, LocalN: 32}},
	},
}

// A right operand that is not constant has to be made into fragments in each run. Only the products of the first rules
// pay for that, and only from some depth.
const (
	dynamicTensorCoreRules    = 2
	MinDynamicTensorCoreDepth = 256
)

// splitCosts decide into how many parts to cut a depth whose work-groups add their partial sums in the same launch.
// Their unit is the time in which a compute unit does one multiply-add.
type splitCosts struct {
	step        float64 // the least for one of the depth, however idle the unit, for each result along a tile's side
	fixed, part float64 // for splitting at all, and for each part
}

var (
	tiledSplitCosts      = splitCosts{step: 128, fixed: 256e3, part: 16e3}
	tensorCoreSplitCosts = splitCosts{step: 64, fixed: 1100e3, part: 64e3}
)

// fusedSplits returns the number of parts with which the busiest compute unit ends first.
func (f Family) fusedSplits(p Problem, m Config) int {
	rows, columns := m.Tile()
	costs := tiledSplitCosts
	if m.UsesTensorCores() {
		costs = tensorCoreSplitCosts
	}

	area := float64(rows * columns)
	tiles := p.Tiles(m)
	best := 1
	least := math.Inf(1)
	for _, count := range [...]int{1, 2, 3, 4, 6, 8, 12, 16, 24, 32} {
		if tiles > MaxFusedSplitTiles/count {
			break
		}
		count, chunk := m.splitDepth(p, count)
		step := max(float64(intmath.CeilDiv(tiles*count, f.units))*area, costs.step*math.Sqrt(area))
		cost := step * float64(chunk)
		if count > 1 {
			cost += costs.fixed + costs.part*float64(count)
		}
		if cost < least {
			best, least = count, cost
		}
	}
	return best
}

// QuantisedTensorCoreRules are for block-quantised weights, which each warp dequantises for itself. They are fitted to
// an H200, for depths and widths of 896 to 4,864 and 64 to 2,048 rows.
var QuantisedTensorCoreRules = []Rule{
	{Config: Config{M0: 16, N0: 4, K0: 64, LocalM: 4, LocalN: 32, Right: Fragments}, Rows: 64, Occupancy: 38},
	{Config: Config{M0: 8, N0: 4, K0: 128, LocalM: 4, LocalN: 32, Right: Fragments}, Rows: 24},
	{Config: Config{M0: 2, N0: 4, K0: 128, LocalM: 4, LocalN: 32, Right: Fragments}},
}

// QuantisedSplits returns into how many parts a block-quantised product on tensor cores cuts its depth: until each compute unit
// has three tiles, as long as a part is worth the sums that it leaves in memory.
func (f Family) QuantisedSplits(p Problem, m Config) int {
	const tilesPerUnit, minChunk = 3, 448
	return max(1, min(tilesPerUnit*f.units/p.Tiles(m), p.Depth()/minChunk, MaxSplits))
}

// MaxFusedSplitTiles is how many tiles of one launch can count their parts. Far fewer fill any device without
// splitting.
const MaxFusedSplitTiles = 4096
