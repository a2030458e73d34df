package main

import (
	"fmt"
	"slices"
	"strings"
)

var vfpMnemonics = map[opcode]string{opDiv: "vdiv.f32", opSqrt: "vsqrt.f32", opToInt: "vcvtr.s32.f32"}

// applyByLanes computes an opcode with the scalar unit, VFP.
func (n neon32) applyByLanes(op opcode, d vec, o ...vec) {
	n.eachLane(append([]vec{d}, o...), func(s []string) {
		n.encode("%s %s", vfpMnemonics[op], strings.Join(s, ", "))
	})
}

// eachLane runs body for each lane of some vectors, with the names of its S registers. Only the lowVectors have those, so
// any other changes places with one of them meanwhile.
func (n neon32) eachLane(vectors []vec, body func(s []string)) {
	low := slices.Clone(vectors)
	var swaps [][2]vec
	for i := range low {
		high := low[i]
		if high < lowVectors {
			continue
		}
		unused := vec(0)
		for slices.Contains(low, unused) {
			unused++
		}
		for j := range low {
			if low[j] == high {
				low[j] = unused
			}
		}
		swaps = append(swaps, [2]vec{unused, high})
	}
	swap := func() {
		for _, pair := range swaps {
			n.instruction("vswp", pair[:]...)
		}
	}

	swap()
	for i := range 4 {
		names := make([]string, len(low))
		for j, v := range low {
			names[j] = fmt.Sprint("s", 4*int(v)+i)
		}
		body(names)
	}
	swap()
}
