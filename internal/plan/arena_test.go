package plan

import (
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"pgregory.net/rapid"
)

func TestLiveBlocksNeverOverlap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(50, 400).Draw(t, "limit")
		blocks := rapid.SliceOf(rapid.Custom(func(t *rapid.T) block {
			first := rapid.IntRange(1, 12).Draw(t, "first")
			return block{
				Buffer: new(backend.Buffer), room: rapid.IntRange(1, 50).Draw(t, "room"),
				first: first, last: rapid.IntRange(first, 12).Draw(t, "last"),
			}
		})).Draw(t, "blocks")
		sizes, err := place(slices.Clone(blocks), limit)
		if err != nil {
			t.Fatal(err)
		}
		for i, a := range blocks {
			if a.Offset+a.room > sizes[a.Index] || sizes[a.Index] > limit {
				t.Fatalf("block %d is outside its arena, or that is too large", i)
			}
			for j, b := range blocks[:i] {
				if a.Index == b.Index && a.first <= b.last && b.first <= a.last && a.Offset < b.Offset+b.room &&
					b.Offset < a.Offset+a.room {
					t.Fatalf("blocks %d and %d overlap", j, i)
				}
			}
		}
	})
}

func TestAChainNeedsTwoBuffers(t *testing.T) {
	var blocks []block
	for i := range 100 {
		blocks = append(blocks, block{Buffer: new(backend.Buffer), room: 64, first: 1 + i, last: 2 + i})
	}
	if sizes, err := place(blocks, 1<<20); err != nil || !slices.Equal(sizes, []int{128}) {
		t.Errorf("got %v, %v", sizes, err)
	}
	if _, err := place(blocks[:1], 63); err == nil {
		t.Error("a block larger than the limit was placed")
	}
}

func TestACrowdOfBlocksNeverOverlaps(t *testing.T) {
	const life, room = 2 * crowd, 8
	var blocks []block
	for i := range 5 * life {
		blocks = append(blocks, block{Buffer: new(backend.Buffer), room: room, first: 1 + i, last: i + life})
	}
	sizes, err := place(slices.Clone(blocks), 1<<30)
	if err != nil || len(sizes) != 1 {
		t.Fatalf("got %v, %v", sizes, err)
	}
	busyUntil := map[int]int{}
	for i, b := range blocks {
		if b.Offset%room != 0 || b.Offset+room > sizes[0] || busyUntil[b.Offset] >= b.first {
			t.Fatalf("block %d is at %d", i, b.Offset)
		}
		busyUntil[b.Offset] = b.last
	}
}
