package plan

import (
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"pgregory.net/rapid"
)

func TestLiveBuffersNeverOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(50, 400).Draw(t, "limit")
		ranges := rapid.SliceOf(rapid.Custom(func(t *rapid.T) liveRange {
			first := rapid.IntRange(1, 12).Draw(t, "first")
			return liveRange{
				Buffer: new(backend.Buffer), alignedSize: rapid.IntRange(1, 50).Draw(t, "size"),
				first: first, last: rapid.IntRange(first, 12).Draw(t, "last"),
			}
		})).Draw(t, "ranges")
		sizes, err := assignOffsets(slices.Clone(ranges), limit)
		if err != nil {
			t.Fatal(err)
		}
		for i, a := range ranges {
			if a.Offset+a.alignedSize > sizes[a.Index] || sizes[a.Index] > limit {
				t.Fatalf("buffer %d is outside its arena, or that is too large", i)
			}
			for j, b := range ranges[:i] {
				if a.Index == b.Index && a.first <= b.last && b.first <= a.last && a.Offset < b.Offset+b.alignedSize &&
					b.Offset < a.Offset+a.alignedSize {
					t.Fatalf("buffers %d and %d overlap", j, i)
				}
			}
		}
	})
}

func TestAChainNeedsTwoBuffers(t *testing.T) {
	var ranges []liveRange
	for i := range 100 {
		ranges = append(ranges, liveRange{Buffer: new(backend.Buffer), alignedSize: 64, first: 1 + i, last: 2 + i})
	}
	if sizes, err := assignOffsets(ranges, 1<<20); err != nil || !slices.Equal(sizes, []int{128}) {
		t.Errorf("got %v, %v", sizes, err)
	}
	if _, err := assignOffsets(ranges[:1], 63); err == nil {
		t.Error("a buffer larger than the limit was placed")
	}
}

func TestManyLiveBuffersNeverOverlap(t *testing.T) {
	const life, alignedSize = 2 * manyLiveBuffers, 8
	var ranges []liveRange
	for i := range 5 * life {
		ranges = append(ranges, liveRange{Buffer: new(backend.Buffer), alignedSize: alignedSize, first: 1 + i,
			last: i + life})
	}
	sizes, err := assignOffsets(slices.Clone(ranges), 1<<30)
	if err != nil || len(sizes) != 1 {
		t.Fatalf("got %v, %v", sizes, err)
	}
	busyUntil := map[int]int{}
	for i, b := range ranges {
		if b.Offset%alignedSize != 0 || b.Offset+alignedSize > sizes[0] || busyUntil[b.Offset] >= b.first {
			t.Fatalf("buffer %d is at %d", i, b.Offset)
		}
		busyUntil[b.Offset] = b.last
	}
}
