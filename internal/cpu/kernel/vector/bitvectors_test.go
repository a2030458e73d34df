package vector

import (
	"math/rand/v2"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/testing/guarded"
)

func TestIntersect(t *testing.T) {
	const vectorCount, binCount, featureCount, fieldCount = 19, 23, 11, 301
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		p := &Intersection{Out: guarded.Make[uint16](fieldCount)}
		for _, blocks := range []int{MostBlocks, 1, 2, 7} {
			vectors, choices := kernel.As[BitVector](guarded.Bits[byte](r, vectorCount*BitVectorBytes)), guarded.Make[Choices](binCount)
			for i := range binCount * MostBlocks {
				choices[i/MostBlocks][i%MostBlocks] = uint16(r.IntN(vectorCount))
			}
			features, fields := make([][]int, blocks), guarded.Make[uint16](fieldCount)
			for block := range features {
				features[block] = r.Perm(featureCount)[:r.IntN(featureCount+1)]
			}
			for i := range fields {
				fields[i] = uint16(r.IntN(blocks * BitVectorBytes))
			}
			p.Tables, p.Bins = NewBitTables(vectors, choices, features, fields), guarded.Make[uint64](featureCount)
			bins := r.Perm(binCount)
			for i := range p.Bins {
				p.Bins[i] = uint64(bins[i])
			}

			isClear := func(bit int) bool {
				block := bit / 8 / BitVectorBytes
				for _, feature := range features[block] {
					if vectors[choices[bins[feature]][block]][bit/8%BitVectorBytes]&(1<<(bit%8)) == 0 {
						return true
					}
				}
				return false
			}
			s.Intersect(p)
			for i, start := range fields {
				want := 8 * int(start)
				for want < 8*blocks*BitVectorBytes && isClear(want) {
					want++
				}
				if int(p.Out[i]) != want {
					t.Fatalf("%d blocks: the field at byte %d gives bit %d, want %d", blocks, start, p.Out[i], want)
				}
			}
		}

		p.Bins[0] = binCount
		guarded.MustPanic(t, "a bin past the choices", func() { s.Intersect(p) })
	})

	guarded.MustPanic(t, "a choice past the vectors", func() {
		NewBitTables(make([]BitVector, 1), []Choices{{1}}, [][]int{{0}}, []uint16{0})
	})
	guarded.MustPanic(t, "a field past the blocks", func() {
		NewBitTables(make([]BitVector, 1), []Choices{{}}, [][]int{{0}}, []uint16{BitVectorBytes})
	})
}
