package indexing

import (
	"context"
	"math/bits"
)

// pieceLength is the most entries or elements that are gone through between looks at the context.
const pieceLength = 1 << 16

// eachPiece calls visit for pieces of so many things, until the context ends. It reports whether it got through.
func eachPiece(ctx context.Context, n int, visit func(first, end int)) bool {
	for first := 0; first < n; first += pieceLength {
		if first > 0 && ctx.Err() != nil {
			return false
		}
		visit(first, min(n, first+pieceLength))
	}
	return true
}

// fewBest is the most entries that are kept in order by insertion, as all the others go by.
const fewBest = 16

// shortList is the most entries that insertion sorts faster than the four passes of a radix sort for float32.
const shortList = 96

// sortBest puts the k entries with the least keys first, in order. It is stable. The other entries may be lost, and all are if
// the context ends, but those that are left have indices that were there. The spare memory is at least as long.
func sortBest(ctx context.Context, entries, spare []entry, k int) {
	if k <= fewBest || len(entries) <= shortList {
		insertBest(entries, min(k, len(entries)))
	} else {
		radixSort(ctx, entries, spare[:len(entries)])
	}
}

func insertBest(entries []entry, k int) {
	for i, e := range entries {
		at := i
		if i >= k {
			at = k - 1
			if e.key >= entries[at].key {
				continue
			}
		}
		for ; at > 0 && e.key < entries[at-1].key; at-- {
			entries[at] = entries[at-1]
		}
		entries[at] = e
	}
}

// radixSort goes from the least significant byte (Knuth, The Art of Computer Programming, 5.2.5). It sorts the distances from
// the least key, so that small numbers take few passes.
func radixSort(ctx context.Context, entries, spare []entry) {
	least, greatest := entries[0].key, entries[0].key
	eachPiece(ctx, len(entries), func(first, end int) {
		low, high := least, greatest
		for _, e := range entries[first:end] {
			low, high = min(low, e.key), max(high, e.key)
		}
		least, greatest = low, high
	})

	var places, counts [256]int
	if !eachPiece(ctx, len(entries), func(first, end int) { countDigits(&counts, entries[first:end], least) }) {
		return
	}

	from, to := entries, spare
	for shift := 0; shift < bits.Len64(uint64(greatest-least)); shift += 8 {
		total := 0
		for digit, count := range &counts {
			places[digit], counts[digit] = total, 0
			total += count
		}
		// A pass that is cut short leaves entries as it was, or with some of the same entries in other places.
		if !eachPiece(ctx, len(from), func(first, end int) { distribute(&places, &counts, to, from[first:end], least, shift) }) {
			return
		}
		from, to = to, from
	}
	if &from[0] != &entries[0] {
		copy(entries, from)
	}
}

func countDigits(counts *[256]int, entries []entry, least int64) {
	for _, e := range entries {
		counts[byte(e.key-least)]++
	}
}

// distribute moves entries by one digit, and counts the next. It is kept out of line so that its loop has the registers to
// itself.
//
//go:noinline
func distribute(places, counts *[256]int, to, from []entry, least int64, shift int) {
	for _, e := range from {
		digits := uint64(e.key-least) >> (shift & 63)
		place := places[byte(digits)]
		places[byte(digits)] = place + 1
		to[place] = e
		counts[byte(digits>>8)]++
	}
}
