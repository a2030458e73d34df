package clgpu

import "slices"

// tileCandidates are the tiles worth trying, the likeliest first.
var tileCandidates = []method{
	{M0: 8, N0: 8, K0: 16, Down: 8, Across: 16},
	{M0: 8, N0: 8, K0: 16, Down: 16, Across: 8},
	{M0: 4, N0: 4, K0: 16, Down: 16, Across: 16},
	{M0: 8, N0: 8, K0: 8, Down: 16, Across: 16},
	{M0: 8, N0: 4, K0: 16, Down: 8, Across: 16},
	{M0: 4, N0: 4, K0: 16, Down: 8, Across: 16},
	{M0: 4, N0: 4, K0: 16, Down: 8, Across: 8},
	{M0: 8, N0: 4, K0: 16, Down: 16, Across: 16},
	{M0: 8, N0: 8, K0: 16, Down: 16, Across: 16},
	{M0: 8, N0: 8, K0: 8, Down: 16, Across: 8},
	{M0: 4, N0: 4, K0: 32, Down: 16, Across: 16},
	{M0: 4, N0: 4, K0: 32, Down: 8, Across: 16},
	{M0: 4, N0: 4, K0: 32, Down: 8, Across: 8},
	{M0: 4, N0: 4, K0: 16, Down: 16, Across: 8},
	{M0: 16, N0: 8, K0: 16, Down: 8, Across: 16},
}

// coreCandidates are those for tensor cores.
var coreCandidates = []method{
	{M0: 16, N0: 4, K0: 64, Down: 4, Across: 32},
	{M0: 8, N0: 4, K0: 128, Down: 4, Across: 32},
	{M0: 2, N0: 4, K0: 128, Down: 4, Across: 32},
	{M0: 8, N0: 4, K0: 64, Down: 8, Across: 16},
	{M0: 2, N0: 4, K0: 128, Down: 8, Across: 16},
	{M0: 16, N0: 8, K0: 64, Down: 4, Across: 32},
	{M0: 16, N0: 8, K0: 64, Down: 8, Across: 32},
	{M0: 16, N0: 4, K0: 64, Down: 8, Across: 16},
}

// registerCandidates are the blocks worth trying in the style that has only registers.
var registerCandidates = []method{
	{M0: 4, N0: 4, K0: 4}, {M0: 1, N0: 4, K0: 16}, {M0: 4, N0: 8, K0: 4}, {M0: 8, N0: 4, K0: 4}, {M0: 2, N0: 4, K0: 8},
	{M0: 1, N0: 4, K0: 4}, {M0: 5, N0: 4, K0: 4}, {M0: 2, N0: 8, K0: 4}, {M0: 4, N0: 16, K0: 4}, {M0: 8, N0: 8, K0: 4},
}

// candidates returns the methods that the tuner tries for a problem, the likeliest first. Each needs a program.
func (d *Driver) candidates(p problem) []method {
	usual := d.family.formFor(p).Right
	shapes := slices.Concat(registerCandidates, tileCandidates)
	if d.family.rules[0].tiled() {
		shapes = slices.Concat(tileCandidates, registerCandidates)
	}
	var all []method
	add := func(m method, left, right blocks, image bool) {
		rows, columns := m.tile()
		m.Left, m.Right, m.Image = left, right, image && p.Constant && d.device.ImageFromBuffer
		wasteful := m.tiled() && (rows >= 4*max(p.Rows, 5) || columns >= 4*p.Columns || !d.device.DedicatedLocalMemory) ||
			!m.tiled() && (rows > p.Rows || columns >= 2*p.Columns+4)
		if !wasteful && p.allows(m) && m.runsOn(&d.device.Info) && !slices.Contains(all, m) {
			all = append(all, m)
		}
	}
	for _, m := range coreCandidates {
		add(m, blocks{}, fragments, false)
	}
	if usual.Fragments {
		return all
	}
	for _, m := range shapes {
		add(m, blocks{}, usual, d.family.image)
	}
	if d.family.rules[0].tiled() {
		return all // other forms of the operands only serve the style without tiles
	}
	for _, m := range registerCandidates {
		add(m, blocks{}, usual, !d.family.image)
		for _, right := range []blocks{{Run: 16, Interleave: true}, {Run: 1}, {Run: 8, Deep: true, Interleave: true}} {
			right.Lines, right.Depth = m.N0, m.K0
			add(m, blocks{}, right, d.family.image)
			add(m, blocks{Lines: m.M0, Depth: m.K0, Run: 2, Deep: m.M0%4 != 0, Interleave: true}, right, d.family.image)
		}
	}
	return all
}

// variations returns the methods that share a program with m: other numbers of splits and other work-groups.
func (d *Driver) variations(p problem, m method) []method {
	usual, _ := d.family.splits(p, m)
	all := []method{m}
	for _, splits := range []int{1, usual / 4, usual / 2, usual * 3 / 4, usual * 3 / 2, usual * 2} {
		other := m
		other.Splits = min(max(splits, 1), mostSplits)
		if other.Splits, _ = d.family.splits(p, other); other.Splits != usual && !slices.Contains(all, other) {
			all = append(all, other)
		}
	}
	for _, m.Group = range []int{16, 32, 64, 128, 256} {
		if !m.tiled() && m.Group != d.family.group && m.runsOn(&d.device.Info) {
			all = append(all, m)
		}
	}
	return all
}
