package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
)

// A block is a buffer that needs room in an arena from one node to another, both included.
type block struct {
	*backend.Buffer
	room        int
	first, last int  // 0 for a buffer that was never used
	recent      bool // it is in the emitter's list of that name
}

// crowd is more blocks than a real model has alive at once. Among so many, only some blocks look for a gap, and the others
// go after the last, so that the time stays in step with their number.
const crowd = 1024

// place gives each block an arena and an offset, and returns the size of each arena. Blocks are taken in the order in
// which they come to life, and each goes into the tightest gap that those still alive leave. That takes their number
// times the few that are alive at once, and memory that was just freed, and is still in cache, is what gets used next.
func place(blocks []block, limit int) (sizes []int, err error) {
	blocks = slices.DeleteFunc(blocks, func(b block) bool { return b.first == 0 || b.Space != backend.InArena })
	slices.SortStableFunc(blocks, func(a, b block) int { return cmp.Or(a.first-b.first, b.room-a.room) })
	var alive [][]block // for each arena, by offset
	for turn, b := range blocks {
		if b.room > limit {
			return nil, fmt.Errorf("a value takes %d bytes, but the device allocates at most %d at once", b.room, limit)
		}
		for b.Index = 0; ; b.Index++ {
			if b.Index == len(alive) {
				alive, sizes = append(alive, nil), append(sizes, 0)
			}
			others := alive[b.Index]
			at, offset, ok := len(others), 0, false
			if at > crowd && turn%(4*at/crowd) != 0 {
				offset = others[at-1].Offset + others[at-1].room
				ok = b.room <= limit-offset
			} else {
				others = slices.DeleteFunc(others, func(o block) bool { return o.last < b.first })
				at, offset, ok = tightest(others, b.room, limit)
			}
			if alive[b.Index] = others; ok {
				b.Offset, alive[b.Index] = offset, slices.Insert(others, at, b)
				sizes[b.Index] = max(sizes[b.Index], offset+b.room)
				break
			}
		}
	}
	return sizes, nil
}

// tightest finds the smallest gap of at least room bytes, and the number of blocks before it.
func tightest(alive []block, room, limit int) (at, offset int, ok bool) {
	best, start := limit, 0
	for i := 0; i <= len(alive); i++ {
		end := limit
		if i < len(alive) {
			end = alive[i].Offset
		}
		if gap := end - start; gap >= room && gap <= best {
			best, at, offset, ok = gap, i, start, true
		}
		if i < len(alive) {
			start = end + alive[i].room
		}
	}
	return at, offset, ok
}
