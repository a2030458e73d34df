package task

import "github.com/anylane/anylane/internal/cpu/threadpool"

// mostStepsAhead reaches from one product to the next, past a norm, a pad or attention.
const mostStepsAhead = 3

// WeightsAfter returns those with which this thread is likely to begin after a tile of the current step, or nil. They are
// for its next tile, or for its first of a later step. Without a prefetch, a thread's first tile takes twice as long as
// the others.
func (w *Worker) WeightsAfter(tile int) []byte {
	s := w.run
	if s == nil || s.step == nil {
		return nil
	}

	first, end := w.ownTiles(s.tiles)
	if current, ok := s.step.Task.(Prefetcher); ok && first <= tile && tile+1 < end {
		return current.FirstWeights(w, tile+1)
	}
	for _, each := range s.later[:min(len(s.later), mostStepsAhead)] {
		step := each.Work.(*Step)
		next, ok := step.Task.(Prefetcher)
		if first, end := w.ownTiles(step.Tiles); ok && first < end {
			return next.FirstWeights(w, first)
		}
	}
	return nil
}

func (w *Worker) ownTiles(count int) (first, end int) {
	threads := min(w.Threads, count)
	if w.thread >= threads {
		return 0, 0
	}
	return threadpool.OwnItems(count, threads, w.thread)
}
