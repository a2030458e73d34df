package gemm

import (
	"math"
)

// Nvidia is fitted to the times of every tile and number of splits on an H200, for the layers of ResNet-50, MobileNetV2
// and transformers at several batch sizes. Over a network it comes within a tenth of the best choice for each layer. To fit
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
		{Config: Config{M0: 16, N0: 4, K0: 64, LocalM: 4, LocalN: 32}, Rows: 128, Columns: 128, Occupancy: 19},
		{Config: Config{M0: 8, N0: 4, K0: 64, LocalM: 4, LocalN: 32}, Rows: 64, Columns: 128, Occupancy: 7},
		{Config: Config{M0: 8, N0: 4, K0: 64, LocalM: 4, LocalN: 32}, Rows: 64, Columns: 128, Depth: 2048, Occupancy: 3},
		{Config: Config{M0: 4, N0: 4, K0: 128, LocalM: 16, LocalN: 8}, Rows: 64, MaxColumns: 32, Occupancy: 9},
		{Config: Config{M0: 8, N0: 4, K0: 64, LocalM: 8, LocalN: 16}, Rows: 64, Columns: 33, MaxColumns: 127, Occupancy: 9},
		{Config: Config{M0: 2, N0: 4, K0: 128, LocalM: 4, LocalN: 32}},
	},
	Int8TensorCoreRules: []Rule{
		{Config: Config{M0: 8, N0: 4, K0: 128, LocalM: 8, LocalN: 16}, Rows: 64, Occupancy: 25},
		{Config: Config{M0: 2, N0: 4, K0: 128, LocalM: 8, LocalN: 16}},
	},
}

// A right operand that is not constant has to be made into fragments in each run. Only the products of the first rules
// pay for that, and only from some depth.
const (
	dynamicTensorCoreRules    = 2
	MinDynamicTensorCoreDepth = 256
)

// fusedSplits returns into how many parts to cut a depth whose work-groups add their partial sums in the same launch.
func (f Family) fusedSplits(p Problem, m Config) int {
	rows, columns := m.Tile()
	costOf := tiledSplitCost
	if m.UsesTensorCores() {
		costOf = tensorCoreSplitCost
	}

	tiles := p.Tiles(m)
	best := 1
	least := math.Inf(1)
	for _, count := range [...]int{1, 2, 3, 4, 6, 8, 12, 16, 24, 32} {
		if tiles > MaxFusedSplitTiles/count {
			break
		}
		count, chunk := m.splitDepth(p, count)
		sums, joining := costOf(float64(rows*columns), float64(tiles*count)/float64(f.units), float64(count))
		cost := sums * float64(chunk)
		if count > 1 {
			cost += joining
		}
		if cost < least {
			best, least = count, cost
		}
	}
	return best
}

// These return the cost of one step of the depth, and that of joining some parts, given the results in a tile and the work-groups for
// each compute unit. Their unit is the time in which one of those does a multiply-add. A step has a least cost, however idle the unit.

func tiledSplitCost(area, groups, parts float64) (step, joining float64) {
	return max(math.Ceil(groups)*area, 128*math.Sqrt(area)), 256e3 + 16e3*parts
}

// On tensor cores a group mostly waits for memory, so that a second on the same unit costs little.
func tensorCoreSplitCost(area, groups, parts float64) (step, joining float64) {
	return max(groups*area, 6000), 1100e3 + 150e3*parts + 300*groups*area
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
