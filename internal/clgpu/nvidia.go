package clgpu

import "math"

// nvidia is fitted to the times of every tile and number of splits on an H200, for the layers of ResNet-50, MobileNetV2
// and MiniLM at several batch sizes. Over a network it comes within a tenth of the best choice for each layer.
var nvidia = family{
	group: 256, perUnit: 512, weights: panels, joins: true, frugal: true, leastWinogradGain: 1e9,
	rules: []rule{
		{method: method{M0: 16, N0: 8, K0: 16, Down: 8, Across: 16}, rows: 128, columns: 2048, depth: 2048, fill: 45},
		{method: method{M0: 8, N0: 8, K0: 16, Down: 8, Across: 16}, rows: 256, columns: 128, depth: 512, fill: 24},
		{method: method{M0: 8, N0: 4, K0: 16, Down: 8, Across: 16}, rows: 64, columns: 33, fill: 15},
		{method: method{M0: 4, N0: 4, K0: 32, Down: 4, Across: 16}, columns: 33},
		{method: method{M0: 4, N0: 4, K0: 16, Down: 8, Across: 8}, columns: narrowColumns + 1},
		{method: method{M0: 1, N0: 4, K0: 4}},
	},
	coreRules: []rule{
		{method: method{M0: 16, N0: 8, K0: 64, Down: 4, Across: 32}, rows: 128, columns: 512, depth: 1024, fill: 45},
		{method: method{M0: 16, N0: 4, K0: 64, Down: 4, Across: 32}, rows: 256, columns: 128, fill: 10},
		{method: method{M0: 8, N0: 4, K0: 64, Down: 8, Across: 16}, rows: 64, fill: 9},
		{method: method{M0: 2, N0: 4, K0: 128, Down: 4, Across: 32}},
	},
}

// A right operand that is not constant has to be made into fragments in each run. Only the products of the first rules
// pay for that, and only from some depth.
const (
	varyingCoreRules = 2
	varyingCoreDepth = 256
)

// joinCosts decide into how many parts to cut a depth whose groups join their sums. Their unit is the time in which a
// compute unit does one multiply-add.
type joinCosts struct {
	step       float64 // the least for one of the depth, however idle the unit, for each result along a tile's side
	join, part float64 // for joining at all, and for each part
}

var (
	tiledJoins = joinCosts{step: 128, join: 256e3, part: 16e3}
	coreJoins  = joinCosts{step: 64, join: 1100e3, part: 64e3}
)

// joinedSplits returns the number of parts with which the busiest compute unit ends first.
func (f family) joinedSplits(p problem, m method) int {
	rows, columns := m.tile()
	costs, area, tiles := [...]joinCosts{tiledJoins, coreJoins}[flag(m.onCores())], float64(rows*columns), p.tiles(m)
	best, least := 1, math.Inf(1)
	for _, count := range [...]int{1, 2, 3, 4, 6, 8, 12, 16, 24, 32} {
		if tiles > mostJoinedTiles/count {
			break
		}
		count, chunk := m.cut(p, count)
		step := max(float64(ceilDiv(tiles*count, f.units))*area, costs.step*math.Sqrt(area))
		if cost := step*float64(chunk) + float64(flag(count > 1))*(costs.join+costs.part*float64(count)); cost < least {
			best, least = count, cost
		}
	}
	return best
}
