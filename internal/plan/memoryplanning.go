package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
)

// Memory planning gives each buffer an offset in an arena, so that buffers which are live together never overlap.
//
// It is greedy best fit: buffers are taken in the order in which they become live, and each goes into the smallest gap
// that the live ones leave. That costs O(buffers × live buffers), and tends to reuse memory that was just freed and is
// still in cache. A further arena is opened only when the device's largest allocation is full.

// A liveRange is a buffer that needs space in an arena from one node to another, both included.
type liveRange struct {
	*backend.Buffer
	alignedSize int
	first, last int  // positions of nodes; 0 for a buffer that was never used
	recent      bool // it is in stepBuilder.recent
	lastReader  int  // the greatest of those of the values that have been placed in it
}

func (r liveRange) end() int { return r.Offset + r.alignedSize }

// manyLiveBuffers is more than a real model has live at once. Beyond it, only some buffers search for a gap and the
// others go after the last, so that the time stays linear in their number.
const manyLiveBuffers = 1024

// An arena is one allocation while its buffers are being placed.
type arena struct {
	live []liveRange // by offset; it may still hold some that have ended
	size int
}

// assignOffsets gives each buffer an arena and an offset, and returns the size of each arena, which is at most limit.
func assignOffsets(ranges []liveRange, limit int) (sizes []int, err error) {
	ranges = slices.DeleteFunc(ranges, func(r liveRange) bool { return r.first == 0 || r.Space != backend.InArena })
	slices.SortStableFunc(ranges, func(a, b liveRange) int {
		return cmp.Or(a.first-b.first, b.alignedSize-a.alignedSize)
	})

	var arenas []arena
	for order, r := range ranges {
		if r.alignedSize > limit {
			return nil, fmt.Errorf("%w: a value takes %d bytes, but the device allocates at most %d at once",
				backend.ErrTooLarge, r.alignedSize, limit)
		}
		for r.Index = 0; ; r.Index++ {
			if r.Index == len(arenas) {
				arenas = append(arenas, arena{})
			}
			if arenas[r.Index].add(r, order, limit) {
				break
			}
		}
	}

	for _, a := range arenas {
		sizes = append(sizes, a.size)
	}
	return sizes, nil
}

// add places a buffer in the arena, if it fits. Order is the number of buffers that were placed before it.
func (a *arena) add(r liveRange, order, limit int) bool {
	var index, offset int
	var fits bool
	// A search visits n buffers, and is made once in 4n/manyLiveBuffers, which is a constant cost for each.
	if n := len(a.live); n > manyLiveBuffers && order%(4*n/manyLiveBuffers) != 0 {
		index, offset = n, a.live[n-1].end()
		fits = r.alignedSize <= limit-offset
	} else {
		a.live = slices.DeleteFunc(a.live, func(other liveRange) bool { return other.last < r.first })
		index, offset, fits = bestFit(a.live, r.alignedSize, limit)
	}
	if !fits {
		return false
	}

	r.Offset = offset
	a.live = slices.Insert(a.live, index, r)
	a.size = max(a.size, r.end())
	return true
}

// bestFit finds the smallest gap of at least size bytes, and the number of live buffers before it.
func bestFit(live []liveRange, size, limit int) (index, offset int, ok bool) {
	best, start := limit, 0
	for i := 0; i <= len(live); i++ {
		end := limit
		if i < len(live) {
			end = live[i].Offset
		}
		if gap := end - start; gap >= size && gap <= best {
			best = gap
			index, offset, ok = i, start, true
		}
		if i < len(live) {
			start = live[i].end()
		}
	}
	return index, offset, ok
}
