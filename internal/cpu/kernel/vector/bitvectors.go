package vector

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// The sizes of BitTables.
const (
	BitVectorBytes = 64 // a cache line
	MostBlocks     = 32 // so that the choices of a bin are a cache line too
	MostBitVectors = math.MaxUint16 + 1
	MostFeatures   = (math.MaxUint16 + 1) / binSize

	binSize         = 8 // bytes
	featuresAtATime = 4
)

// A BitVector counts its bits from the lowest of its first byte.
type BitVector [BitVectorBytes]byte

// Choices has, for each block, the index of a BitVector.
type Choices [MostBlocks]uint16

// BitTables are the constant operands of Intersect. They are checked once, as they are made.
type BitTables struct {
	vectors []BitVector
	choices []Choices // by bin
	// features has a list for each block: its length, and then the offset in bytes of each feature's bin. The last feature
	// is repeated to make a multiple of featuresAtATime.
	features             []uint16
	fields               []uint16
	blocks, featureCount int
}

// NewBitTables takes the choices of each bin, the features of each block, and the byte at which each field starts, with
// the blocks side by side. There must be a field. It panics if an index is out of range.
func NewBitTables(vectors []BitVector, choices []Choices, features [][]int, fields []uint16) *BitTables {
	t := &BitTables{vectors: vectors, choices: choices, fields: fields, blocks: len(features)}
	for _, list := range features {
		padded := (len(list) + featuresAtATime - 1) / featuresAtATime * featuresAtATime
		t.features = append(t.features, uint16(padded))
		for i := range padded {
			feature := list[min(i, len(list)-1)]
			t.features = append(t.features, uint16(feature*binSize))
			t.featureCount = max(t.featureCount, int(t.features[len(t.features)-1])/binSize+1, feature+1)
		}
	}

	choosesNothing := func(c Choices) bool { return int(slices.Max(c[:])) >= len(vectors) }
	tooLong := func(list []int) bool { return len(list) > MostFeatures }
	if t.blocks > MostBlocks || t.featureCount > MostFeatures || int(slices.Max(fields)) >= t.blocks*BitVectorBytes ||
		slices.ContainsFunc(choices, choosesNothing) || slices.ContainsFunc(features, tooLong) {
		panic("vector: an index in the bit tables is out of range")
	}
	return t
}

// An Intersection is one call of Intersect.
type Intersection struct {
	Tables *BitTables
	Bins   []uint64 // for each feature; Intersect overwrites them
	Out    []uint16 // for each field

	results [MostBlocks + 1]BitVector
	args    intersectArgs
}

type intersectArgs struct {
	features, bins, choices, vectors, results, resultsEnd, fields, fieldsEnd, out uintptr
}

// Intersect intersects, for each block, the bit vectors that the bins of its features choose. It lays the results side by
// side, and finds the first set bit from the start of each field on. If there is none, it gives the number of bits.
func (s *Set) Intersect(p *Intersection) {
	t := p.Tables
	bins, out := p.Bins[:t.featureCount], p.Out[:len(t.fields)]
	p.results[t.blocks][0] = 1 // which ends every search
	if s.intersect == nil {
		p.intersectInGo(bins, out)
		return
	}

	for i, bin := range bins {
		if bin >= uint64(len(t.choices)) {
			panic("vector: a bin is out of range")
		}
		bins[i] = bin * 2 * MostBlocks
	}
	p.args = intersectArgs{
		features: kernel.Address(t.features), bins: kernel.Address(bins), choices: kernel.Address(t.choices),
		vectors: kernel.Address(t.vectors), results: kernel.Address(p.results[:]), resultsEnd: kernel.End(p.results[:t.blocks]),
		fields: kernel.Address(t.fields), fieldsEnd: kernel.End(t.fields), out: kernel.Address(out),
	}
	s.intersect(&p.args)
}

func (p *Intersection) intersectInGo(bins []uint64, out []uint16) {
	t, order := p.Tables, binary.LittleEndian
	features := t.features
	for block := range t.blocks {
		count := int(features[0])
		all := ^uint64(0)
		w0, w1, w2, w3, w4, w5, w6, w7 := all, all, all, all, all, all, all, all
		for _, offset := range features[1 : 1+count] {
			v := &t.vectors[t.choices[bins[offset/binSize]][block]]
			w0, w1, w2, w3 = w0&order.Uint64(v[0:]), w1&order.Uint64(v[8:]), w2&order.Uint64(v[16:]), w3&order.Uint64(v[24:])
			w4, w5, w6, w7 = w4&order.Uint64(v[32:]), w5&order.Uint64(v[40:]), w6&order.Uint64(v[48:]), w7&order.Uint64(v[56:])
		}
		for i, word := range [...]uint64{w0, w1, w2, w3, w4, w5, w6, w7} {
			order.PutUint64(p.results[block][8*i:], word)
		}
		features = features[1+count:]
	}

	results := kernel.As[byte](p.results[:])
	for i, at := range t.fields {
		for order.Uint64(results[at:]) == 0 {
			at += 8
		}
		out[i] = 8*at + uint16(bits.TrailingZeros64(order.Uint64(results[at:])))
	}
}
