package vector

import (
	"math"
	"math/bits"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/pages"
)

// WalkLanes is how many paths are walked at once. A step waits at least 11 cycles for two loads, one after the other, and
// keeps the core busy for under two. More paths would not fit the registers of x86.
const WalkLanes = 8

// A TreeNode sends a row whose key in a column is above its cut to the second node of a pair, and any other row to the
// first. A node whose column is LeafColumn is a leaf, and has its payload in place of a cut.
type TreeNode struct {
	Cut          uint64
	Column, Pair uint32
}

// LeafColumn holds keys of 0, which are above no cut. A leaf leads to itself, and so needs no branch to stop a path.
const LeafColumn = 0

// Trees are the constant operand of a walk. They are checked once, as they are made.
type Trees struct {
	// A pair is four words: two cuts, and then for each node its column and the position of its pair, in the low and the
	// high half. A position is the index of a cut, so that a step needs no multiplication.
	words []uint64
	roots []uint32 // positions; the last is repeated to fill the lanes
	width int      // the keys in a row
}

const (
	pairWords = 4
	linkWord  = 2 // from a node's cut to its other word
)

// NewTrees takes pairs that lead only to earlier ones, and at least one root. It panics if an index is out of range.
func NewTrees(pairs [][2]TreeNode, roots []TreeNode) *Trees {
	size := int64(pairWords) * int64(len(pairs)+len(roots))
	if size > min(math.MaxUint32, math.MaxInt) {
		panic("vector: the trees have too many nodes")
	}
	t := &Trees{words: pages.Make[uint64](int(size)), roots: pages.Make[uint32](len(roots) + WalkLanes - 1), width: 1}
	for i, pair := range pairs {
		t.place(i, 0, pair[0])
		t.place(i, 1, pair[1])
	}
	for i, root := range roots {
		t.place(len(pairs)+i, 0, root)
	}
	for i := range t.roots {
		t.roots[i] = uint32(pairWords * (len(pairs) + min(i, len(roots)-1)))
	}
	return t
}

func (t *Trees) place(pair, side int, n TreeNode) {
	at, next := pairWords*pair+side, pairWords*uint64(n.Pair)
	switch {
	case n.Column == LeafColumn:
		next = uint64(at)
	case int64(n.Pair) >= int64(pair) || n.Column >= math.MaxInt32/WalkLanes:
		panic("vector: a node of a tree is out of range")
	}
	t.words[at], t.words[at+linkWord] = n.Cut, next<<32|uint64(n.Column)
	t.width = max(t.width, int(n.Column)+1)
}

// A Walk is one call of WalkRows or WalkTrees. It follows a path for each element of Out, whose length is a multiple of
// WalkLanes, and writes the payload of the leaf.
type Walk struct {
	Trees *Trees
	Tree  int
	Keys  []uint64 // rows that are Pitch apart; the walk sets their LeafColumn
	Pitch int
	Out   []uint64

	args walkArgs
}

type walkArgs struct {
	words, roots, keys, out, outEnd uintptr
	keysStep                        int            // bytes
	rows                            [WalkLanes]int // where each lane's keys start, in words
}

// WalkRows takes each row down one tree.
func (s *Set) WalkRows(p *Walk) {
	if p.Pitch < p.Trees.width {
		panic("vector: the rows of keys overlap")
	}
	for row := range p.Out {
		p.startRow(row * p.Pitch)
	}
	root := p.Trees.roots[p.Tree:][:1]
	if s.walkRows == nil {
		p.walkInGo(root, 0, p.Pitch)
		return
	}

	p.aim(root)
	p.args.keysStep = 8 * WalkLanes * p.Pitch
	for lane := range p.args.rows {
		p.args.rows[lane] = lane * p.Pitch
	}
	s.walkRows(&p.args)
}

// WalkTrees takes the first row down each tree from one on. The last tree fills spare lanes.
func (s *Set) WalkTrees(p *Walk) {
	p.startRow(0)
	roots := slices.Clip(p.Trees.roots)[p.Tree:][:len(p.Out)]
	if s.walkTrees == nil {
		p.walkInGo(roots, 1, 0)
		return
	}

	p.aim(roots)
	s.walkTrees(&p.args)
}

// startRow checks that the keys hold a row from an offset on, and sets its LeafColumn.
func (p *Walk) startRow(offset int) {
	p.Keys[offset : offset+p.Trees.width : len(p.Keys)][LeafColumn] = 0
}

func (p *Walk) aim(roots []uint32) {
	if len(p.Out) == 0 || len(p.Out)%WalkLanes != 0 {
		panic("vector: a walk needs whole groups of paths")
	}
	a := &p.args
	a.words, a.roots, a.keys = kernel.Address(p.Trees.words), kernel.Address(roots), kernel.Address(p.Keys)
	a.out, a.outEnd = kernel.Address(p.Out), kernel.End(p.Out)
}

// walkInGo takes the distances from the root and the keys of one path to those of the next.
func (p *Walk) walkInGo(roots []uint32, rootStep, pitch int) {
	words, keys := p.Trees.words, p.Keys
	for first := 0; first < len(p.Out); first += WalkLanes {
		var paths [WalkLanes]uint32
		for lane := range paths {
			paths[lane] = roots[(first+lane)*rootStep]
		}

		for columns := ^uint32(0); columns != LeafColumn; {
			columns = 0
			for lane := range paths {
				link := words[paths[lane]+linkWord]
				_, isAbove := bits.Sub64(words[paths[lane]], keys[(first+lane)*pitch+int(uint32(link))], 0)
				paths[lane] = uint32(link>>32 + isAbove)
				columns |= uint32(link)
			}
		}

		for lane, at := range paths {
			p.Out[first+lane] = words[at]
		}
	}
}
