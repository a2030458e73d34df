package gemm

import "github.com/anylane/anylane/opencl"

// The defaults for phones come from what Mesa's compilers make of each block, and from the thresholds of LiteRT's GPU
// delegate. None has been timed on a phone.
//
// A work-item's block shrinks until the layer has enough of them for every compute unit. A block of fewer than 16 sums
// spends about as many instructions on loads as on multiply-adds, so that it is the last resort.

var (
	// Eight neighbouring work-items read one or two cache lines of these together.
	phoneWeights = Layout{Lines: 4, Depth: 4, Run: 8, Interleave: true}

	// A 4×4 block takes about 56 of the 64 registers of a Mali's work-item.
	blockRules = []Rule{
		{Config: Config{M0: 4, N0: 4, K0: 4}, Rows: 3, Occupancy: 60},
		{Config: Config{M0: 2, N0: 4, K0: 4}, Rows: 2},
		{Config: Config{M0: 1, N0: 4, K0: 4}},
	}
	// Each read of an image takes three instructions, so that on Adreno a small layer does better to split its depth.
	adrenoRules = []Rule{
		{Config: Config{M0: 4, N0: 8, K0: 4}, Rows: 3, Columns: 32, Depth: 32, Occupancy: 100},
		{Config: Config{M0: 4, N0: 4, K0: 4}, Rows: 2},
		{Config: Config{M0: 1, N0: 4, K0: 4}},
	}
	// Dequantising costs as much as two or three rows do, so that a small layer does better to split its depth.
	phoneQuantisedRules = []Rule{{Config: Config{M0: 4, N0: 4, K0: 4}}}
	phoneDepthwiseRules = []Rule{
		{Config: Config{M0: 4, N0: 4, K0: 4, Depthwise: true}, Rows: 4, Occupancy: 150},
		{Config: Config{M0: 2, N0: 4, K0: 4, Depthwise: true}, Rows: 2, Occupancy: 50},
		singlePixel,
	}

	// phone serves the GPUs that are not known. Groups of 64 are allowed however many registers a work-item takes.
	phone = Family{
		GroupSize: 64, GroupWidth: 8, itemsPerUnit: 256, weights: phoneWeights,
		Rules: blockRules, DepthwiseRules: phoneDepthwiseRules, Int8Rules: blockRules,
		BlockQuantisedRules: phoneQuantisedRules, MaxGEMVRows: 1, GEMVSteps: 4,
	}
)

// phoneFamily returns the defaults for a phone's GPU. A generation that is not known is taken for the newest.
func phoneFamily(name opencl.Family, generation string) Family {
	f := phone
	switch name {
	case opencl.Mali:
		f.SteppedAddresses, f.ConvertsBytes = true, true
		f.BlockQuantisedRules = []Rule{{Config: Config{M0: 3, N0: 4, K0: 4}}} // a fourth row, with the weights, would spill
		f.Winograd = WinogradRule{Channels: 64, Tiles: 32}
		if generation == "Bifrost" || generation == "Midgard" { // warps of 8 lanes at most, where Valhall's have 16
			f.GroupSize, f.GroupWidth, f.itemsPerUnit = 32, 4, 128
			f.Int8Rules = blockRules[1:] // a dot product may be unpacked into bytes, which take registers
		}
	case opencl.Adreno:
		// Its only first-level cache is for textures, and its waves of 64 or 128 lanes have more registers.
		f.GroupSize, f.itemsPerUnit, f.Rules = 128, 384, adrenoRules
		f.Image, f.LeftImage, f.MixedSignDot = true, true, true
		f.Winograd = WinogradRule{Channels: 128, Tiles: 64}
		if generation != "" && generation < "7xx" {
			f.GroupSize, f.itemsPerUnit, f.Winograd.Tiles = 64, 192, 128
		}
	case opencl.PowerVR:
		f.GroupSize, f.Image = 32, true
	}
	return f
}
