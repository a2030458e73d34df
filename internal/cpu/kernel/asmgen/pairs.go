package main

// A pairMachine can move two vectors that are neighbours in memory with one instruction.
type pairMachine interface {
	// reachesPair reports whether such an instruction can take an address.
	reachesPair(a address) bool
	loadPair(first, second vec, a address)
	storePair(a address, first, second vec)
}

// The offset of LDP and STP is a signed 7-bit count of vectors.
func (neon) reachesPair(a address) bool { return a.index == 0 && a.offset%16 == 0 && a.offset < 64*16 }

func (n neon) loadPair(first, second vec, a address) {
	n.encode("ldp q%d, q%d, %s", first, second, n.a(a, 16))
}

func (n neon) storePair(a address, first, second vec) {
	n.encode("stp q%d, q%d, %s", first, second, n.a(a, 16))
}

// inPairs divides registers that belong at consecutive addresses into those that one instruction can move.
func (g *generator) inPairs(vs []vec, a address, move func(part []vec, a address)) {
	m, hasPairs := g.machine.(pairMachine)
	for len(vs) > 0 {
		count := 1
		if hasPairs && len(vs) > 1 && m.reachesPair(a) {
			count = 2
		}
		move(vs[:count], a)
		vs, a.offset = vs[count:], a.offset+count*g.size()
	}
}

// loadVectors fills registers from consecutive memory.
func (g *generator) loadVectors(vs []vec, a address) {
	g.inPairs(vs, a, func(part []vec, a address) {
		if len(part) == 2 {
			g.machine.(pairMachine).loadPair(part[0], part[1], a)
		} else {
			g.load(part[0], a)
		}
	})
}

// storeVectors stores registers to consecutive memory.
func (g *generator) storeVectors(a address, vs []vec) {
	g.inPairs(vs, a, func(part []vec, a address) {
		if len(part) == 2 {
			g.machine.(pairMachine).storePair(a, part[0], part[1])
		} else {
			g.store(a, part[0])
		}
	})
}

// addVectors adds consecutive memory to registers.
func (g *generator) addVectors(vs []vec, a address, spare []vec) {
	if _, hasPairs := g.machine.(pairMachine); !hasPairs || len(spare) < len(vs) {
		for i, v := range vs {
			g.applyFrom(opAdd, v, v, address{a.base, a.index, a.offset + i*g.size()}, spare[0])
		}
		return
	}

	g.loadVectors(spare[:len(vs)], a)
	for i, v := range vs {
		g.apply(opAdd, v, v, spare[i])
	}
}
