package tuner

import (
	"slices"

	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
)

// tileCandidates are the tiles worth trying, the likeliest first.
var tileCandidates = []gemm.Config{
	{M0: 8, N0: 8, K0: 16, LocalM: 8, LocalN: 16},
	{M0: 8, N0: 8, K0: 16, LocalM: 16, LocalN: 8},
	{M0: 4, N0: 4, K0: 16, LocalM: 16, LocalN: 16},
	{M0: 8, N0: 8, K0: 8, LocalM: 16, LocalN: 16},
	{M0: 8, N0: 4, K0: 16, LocalM: 8, LocalN: 16},
	{M0: 4, N0: 4, K0: 16, LocalM: 8, LocalN: 16},
	{M0: 4, N0: 4, K0: 16, LocalM: 8, LocalN: 8},
	{M0: 8, N0: 4, K0: 16, LocalM: 16, LocalN: 16},
	{M0: 8, N0: 8, K0: 16, LocalM: 16, LocalN: 16},
	{M0: 8, N0: 8, K0: 8, LocalM: 16, LocalN: 8},
	{M0: 4, N0: 4, K0: 32, LocalM: 16, LocalN: 16},
	{M0: 4, N0: 4, K0: 32, LocalM: 8, LocalN: 16},
	{M0: 4, N0: 4, K0: 32, LocalM: 8, LocalN: 8},
	{M0: 4, N0: 4, K0: 16, LocalM: 16, LocalN: 8},
	{M0: 16, N0: 8, K0: 16, LocalM: 8, LocalN: 16},
}

// tensorCoreCandidates are those for tensor cores.
var tensorCoreCandidates = []gemm.Config{
	{M0: 16, N0: 4, K0: 64, LocalM: 4, LocalN: 32},
	{M0: 8, N0: 4, K0: 128, LocalM: 4, LocalN: 32},
	{M0: 2, N0: 4, K0: 128, LocalM: 4, LocalN: 32},
	{M0: 8, N0: 4, K0: 64, LocalM: 8, LocalN: 16},
	{M0: 2, N0: 4, K0: 128, LocalM: 8, LocalN: 16},
	{M0: 16, N0: 8, K0: 64, LocalM: 4, LocalN: 32},
	{M0: 16, N0: 8, K0: 64, LocalM: 8, LocalN: 32},
	{M0: 16, N0: 4, K0: 64, LocalM: 8, LocalN: 16},
}

// registerCandidates are the blocks worth trying in the style that has only registers.
var registerCandidates = []gemm.Config{
	{M0: 4, N0: 4, K0: 4}, {M0: 1, N0: 4, K0: 16}, {M0: 4, N0: 8, K0: 4}, {M0: 8, N0: 4, K0: 4}, {M0: 2, N0: 4, K0: 8},
	{M0: 1, N0: 4, K0: 4}, {M0: 5, N0: 4, K0: 4}, {M0: 2, N0: 8, K0: 4}, {M0: 4, N0: 16, K0: 4}, {M0: 8, N0: 8, K0: 4},
}

// depthwisePixels are the blocks worth trying for a depthwise convolution.
var depthwisePixels = []int{4, 2, 1, 3, 6}

// Candidates returns the configs that the tuner tries for a problem, the likeliest first. Each needs a program.
func Candidates(d *clruntime.Device, p gemm.Problem) []gemm.Config {
	usual := d.Family.Choose(p, d.Family.WeightFormat(p), &d.CL.Info)
	otherAlgorithm := usual
	otherAlgorithm.Winograd = !usual.Winograd
	usual.Winograd = false

	others := []gemm.Config{usual}
	if p.IsDepthwise() {
		for _, pixels := range depthwisePixels {
			other := usual
			other.M0 = pixels
			others = append(others, other)
		}
	} else {
		others = append(others, productCandidates(d, p)...)
	}

	// The first few blocks are tried with the activations read both ways, and the rest only as is usual.
	all := []gemm.Config{otherAlgorithm}
	for i, m := range others {
		m.LeftImage = d.Family.LeftImage && !m.Tiled() && !m.Left.IsPacked()
		all = append(all, m)
		if i <= len(depthwisePixels) && d.ArenaImages() {
			m.LeftImage = !m.LeftImage
			all = append(all, m)
		}
	}

	seen := map[gemm.Config]bool{}
	return slices.DeleteFunc(all, func(m gemm.Config) bool {
		repeated := seen[m]
		seen[m] = true
		return repeated || !p.Allows(m) || !m.RunsOn(&d.CL.Info)
	})
}

// productCandidates returns the blocks, tiles and layouts for a problem that is not depthwise.
func productCandidates(d *clruntime.Device, p gemm.Problem) []gemm.Config {
	usual := d.Family.WeightFormat(p).Right
	shapes := slices.Concat(registerCandidates, tileCandidates)
	if d.Family.Tiled() {
		shapes = slices.Concat(tileCandidates, registerCandidates)
	}

	var all []gemm.Config
	add := func(m gemm.Config, left, right gemm.Layout, image bool) {
		rows, columns := m.Tile()
		m.Left = left
		m.Right = right
		m.Image = image && p.Constant && d.CL.MaxImageBufferWidth > 0
		wasteful := m.Tiled() && (rows >= 4*max(p.Rows, 5) || columns >= 4*p.Columns || !d.CL.DedicatedLocalMemory) ||
			!m.Tiled() && (rows > p.LineLength()+1 || columns >= 2*p.Columns+4)
		if !wasteful && p.Allows(m) && m.RunsOn(&d.CL.Info) && !slices.Contains(all, m) {
			all = append(all, m)
		}
	}
	for _, m := range tensorCoreCandidates {
		add(m, gemm.Layout{}, gemm.Fragments, false)
	}

	if usual.Fragments {
		return all
	}
	for _, m := range shapes {
		add(m, gemm.Layout{}, usual, d.Family.Image)
	}

	if d.Family.Tiled() {
		return all // other formats of the operands only serve the style without tiles
	}
	for _, m := range registerCandidates {
		add(m, gemm.Layout{}, usual, !d.Family.Image)
		for _, right := range []gemm.Layout{{Run: 16, Interleave: true}, {Run: 1},
			{Run: 8, Deep: true, Interleave: true}} {
			right.Lines = m.N0
			right.Depth = m.K0
			add(m, gemm.Layout{}, right, d.Family.Image)
			add(m, gemm.Layout{Lines: m.M0, Depth: m.K0, Run: 2, Deep: m.M0%4 != 0, Interleave: true}, right,
				d.Family.Image)
		}
	}
	return all
}

// variations returns the configs that share a program with m: other numbers of splits and other work-groups.
func variations(d *clruntime.Device, p gemm.Problem, m gemm.Config) []gemm.Config {
	all := []gemm.Config{m}
	if m.Winograd { // its products are tuned as a problem of their own
		return all
	}

	usual, _ := d.Family.Splits(p, m)
	for _, splits := range []int{1, usual / 4, usual / 2, usual * 3 / 4, usual * 3 / 2, usual * 2} {
		other := m
		other.Splits = min(max(splits, 1), gemm.MaxSplits)
		other.Splits, _ = d.Family.Splits(p, other)
		if other.Splits != usual && !slices.Contains(all, other) {
			all = append(all, other)
		}
	}

	for _, m.Group = range []int{16, 32, 64, 128, 256} {
		if !m.Tiled() && m.Group != d.Family.GroupSize && m.RunsOn(&d.CL.Info) {
			all = append(all, m)
		}
	}
	return all
}
