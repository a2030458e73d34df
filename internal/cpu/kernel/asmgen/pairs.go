package main

import "github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"

// inPairs divides registers that belong at consecutive addresses into those that one instruction can move.
func (g *generator) inPairs(vs []asm.Vec, a asm.Address, move func(part []asm.Vec, a asm.Address)) {
	m, hasPairs := g.Machine.(asm.PairMachine)
	for len(vs) > 0 {
		count := 1
		if hasPairs && len(vs) > 1 && m.ReachesPair(a) {
			count = 2
		}
		move(vs[:count], a)
		vs, a.Offset = vs[count:], a.Offset+count*g.size()
	}
}

// loadVectors fills registers from consecutive memory.
func (g *generator) loadVectors(vs []asm.Vec, a asm.Address) {
	g.inPairs(vs, a, func(part []asm.Vec, a asm.Address) {
		if len(part) == 2 {
			g.Machine.(asm.PairMachine).LoadPair(part[0], part[1], a)
		} else {
			g.Load(part[0], a)
		}
	})
}

// storeVectors stores registers to consecutive memory.
func (g *generator) storeVectors(a asm.Address, vs []asm.Vec) {
	g.inPairs(vs, a, func(part []asm.Vec, a asm.Address) {
		if len(part) == 2 {
			g.Machine.(asm.PairMachine).StorePair(a, part[0], part[1])
		} else {
			g.Store(a, part[0])
		}
	})
}

// addVectors adds consecutive memory to registers.
func (g *generator) addVectors(vs []asm.Vec, a asm.Address, spare []asm.Vec) {
	if _, hasPairs := g.Machine.(asm.PairMachine); !hasPairs || len(spare) < len(vs) {
		for _, v := range vs {
			g.ApplyFrom(asm.Add, v, v, a, spare[0])
			a.Offset += g.size()
		}
		return
	}

	g.loadVectors(spare[:len(vs)], a)
	for i, v := range vs {
		g.Apply(asm.Add, v, v, spare[i])
	}
}
