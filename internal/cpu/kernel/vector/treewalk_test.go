package vector

import (
	"math/rand/v2"
	"testing"

	"github.com/anylane/anylane/internal/testing/guarded"
)

func TestWalks(t *testing.T) {
	const pairCount, rootCount, width, pitch, paths = 301, 19, 6, 7, 3 * WalkLanes
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		number := func() uint64 { return r.Uint64() & 0xc000_0000_0000_0001 } // with ties, and on both sides of 2⁶³
		nodeBefore := func(pair int) TreeNode {
			if pair == 0 || r.IntN(8) == 0 {
				return TreeNode{Cut: r.Uint64()}
			}
			return TreeNode{number(), 1 + r.Uint32N(width-1), uint32(max(0, pair-1-r.IntN(30)))}
		}
		pairs, roots := make([][2]TreeNode, pairCount), make([]TreeNode, rootCount)
		for i := range pairs {
			pairs[i] = [2]TreeNode{nodeBefore(i), nodeBefore(i)}
		}
		for i := range roots {
			roots[i] = nodeBefore(r.IntN(pairCount))
		}
		p := &Walk{Trees: NewTrees(pairs, roots), Keys: guarded.Make[uint64]((paths-1)*pitch + width), Pitch: pitch}
		p.Out = guarded.Make[uint64](paths)
		for i := range p.Keys {
			p.Keys[i] = number()
		}

		check := func(path, row, tree int) {
			n := roots[tree]
			for n.Column != LeafColumn {
				if p.Keys[row*pitch+int(n.Column)] > n.Cut {
					n = pairs[n.Pair][1]
				} else {
					n = pairs[n.Pair][0]
				}
			}
			if p.Out[path] != n.Cut {
				t.Fatalf("row %d of tree %d gives %#x, want %#x", row, tree, p.Out[path], n.Cut)
			}
		}
		p.Tree = 2
		s.WalkTrees(p)
		for path := range paths {
			check(path, 0, min(p.Tree+path, rootCount-1))
		}
		for p.Tree = range rootCount {
			s.WalkRows(p)
			for path := range paths {
				check(path, path, p.Tree)
			}
		}

		guarded.MustPanic(t, "trees past the last", func() { s.WalkTrees(p) })
		p.Keys = p.Keys[1:]
		guarded.MustPanic(t, "a row past the keys", func() { s.WalkRows(p) })
	})

	guarded.MustPanic(t, "a cycle", func() { NewTrees([][2]TreeNode{{{Column: 1}}}, []TreeNode{{Column: 1}}) })
}
