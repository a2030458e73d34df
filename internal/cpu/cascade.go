package cpu

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
)

const mostTiers = 12

// banding has the limits of cascades, in float32 unless they say otherwise. Only tests change them.
var banding = struct {
	leastJoined  int     // a smaller value stays in L2 between two steps anyway
	footprint    int     // of the windows and the weights, which should stay there
	chunk        int     // what a tier reads or writes at a time, unless two rows are more
	leastPixels  int     // that pay for a product's reading its weights
	mostShared   float64 // the share of the rows that two tiles both need; a stolen tile computes those again
	mostRepeated float64 // the same, for all the places where two threads meet
}{240 << 10, 256 << 10, 12 << 10, 96, 0.04, 0.15}

// A tier is a step that makes any rows of a stack of images from a few rows of another. Rows are counted through all
// the images.
type tier struct {
	task interface {
		// strip computes some rows of one image.
		strip(w *worker, first, end int)
	}
	from, to  *backend.Buffer // from is nil for a tier that can only be the first
	images    int
	down      ir.Slide
	rowFloats int // of the output
	weights   int // float32 that every row reads
	least     int // the fewest rows that pay for reading those
	chunk     int // the most rows at a time
	window    int // where in the scratch the output is
}

// newTier describes a step whose output has the given shape, unless that is not a stack of images.
func newTier(s tier, out ir.Shape) []tier {
	if len(out) != 4 {
		return nil
	}
	s.images, s.rowFloats = out[0], out[2]*out[3]
	return []tier{s}
}

// needs returns the rows of the input that some rows of one image read.
func (s *tier) needs(first, end int) (int, int) {
	image, d := first/s.down.Out, &s.down
	top := (first-image*d.Out)*d.Stride - d.Before
	bottom := top + (end-first-1)*d.Stride + d.Span()
	return image*d.In + min(max(top, 0), d.In), image*d.In + min(max(bottom, 0), d.In)
}

// A cascade runs several tiers a few rows at a time. Of each value between them it keeps only a window, in a worker's
// scratch, that slides down the images.
type cascade struct {
	tiers []tier
	rows  split // of the last tier, into tiles
}

// A window is the rows of a value that a worker has.
type window struct {
	data       []float32
	first, end int
	origin     int // the element with which data begins
}

// Join implements backend.Joiner.
func (e *engine) Join(first, second any) (string, any) {
	before, _ := first.(*step)
	after, _ := second.(*step)
	if before == nil || after == nil || before.tiers == nil || after.tiers == nil {
		return "", nil
	}
	count := len(before.tiers)
	last, next := &before.tiers[count-1], &after.tiers[0]
	size := last.images * last.down.Out * last.rowFloats
	if next.from != last.to || last.to.Space != backend.InArena || last.to.Size != 4*size || size < banding.leastJoined ||
		count == mostTiers {
		return "", nil
	}
	c := &cascade{tiers: append(slices.Clip(before.tiers), *next)}
	scratch, weights := c.placeWindows()
	if shared := c.shared(); scratch+weights > banding.footprint ||
		e.threads > 1 && (shared > banding.mostShared || shared*float64(e.threads-1) > banding.mostRepeated) {
		return "", nil
	}
	last.to.Space, last.to.Index = backend.InScratch, count-1
	c.rows = split{length: next.images * next.down.Out, unit: 2}
	c.rows.parts = min(c.rows.units(), max(before.tiles, after.tiles))
	return "cascade", &step{task: c, tiles: c.rows.parts, scratch: scratch, tiers: c.tiers}
}

// placeWindows sizes the chunks and the windows, and returns the float32 that those and the weights take.
func (c *cascade) placeWindows() (scratch, weights int) {
	for i := range c.tiers {
		s := &c.tiers[i]
		widest := s.rowFloats
		if i > 0 {
			widest = max(widest, c.tiers[i-1].rowFloats*s.down.Stride)
		}
		s.chunk, weights = max(2, banding.chunk/widest&^1, (s.least+1)&^1), weights+s.weights
		if i > 0 {
			c.tiers[i-1].window = scratch
			// With room to spare, the rows that one chunk shares with the next need not be moved up every time.
			spare := 2 * max(0, s.down.Span()-s.down.Stride)
			scratch += skewed(((s.chunk-1)*s.down.Stride + s.down.Span() + spare) * c.tiers[i-1].rowFloats)
		}
		s.window = scratch
	}
	return scratch, weights
}

// shared returns the share of the first tier's rows that two neighbouring tiles both need.
func (c *cascade) shared() float64 {
	rows := 0
	for _, s := range slices.Backward(c.tiers[1:]) {
		rows = max(0, (rows-1)*s.down.Stride+s.down.Span())
	}
	return float64(rows) / float64(c.tiers[0].images*c.tiers[0].down.Out)
}

func (c *cascade) temporaries() (most int) {
	for _, s := range c.tiers {
		if t, ok := s.task.(interface{ temporaries() int }); ok {
			most = max(most, t.temporaries())
		}
	}
	return most
}

// tile finds the windows as the worker's last tile left them, so that going on from there repeats nothing.
func (c *cascade) tile(w *worker, tile int) {
	last := len(c.tiers) - 1
	for i := 0; i < last && w.windowTurn != w.turn; i++ {
		w.windows[i] = window{data: w.scratch[c.tiers[i].window:c.tiers[i+1].window]}
	}
	w.windowTurn = w.turn
	first, count := c.rows.part(tile)
	c.compute(w, last, first, first+count)
}

// compute runs a tier for some rows, and those before it as far as it needs them.
func (c *cascade) compute(w *worker, i, first, end int) {
	for s := &c.tiers[i]; first < end; {
		rows := min(end-first, s.down.Out-first%s.down.Out)
		if rows = min(rows, s.chunk); i > 0 {
			top, bottom := s.needs(first, first+rows)
			c.slide(w, i-1, top, bottom)
		}
		s.task.strip(w, first, first+rows)
		first += rows
	}
}

// slide makes the window of a tier hold some rows.
func (c *cascade) slide(w *worker, i, first, end int) {
	v, row := &w.windows[i], c.tiers[i].rowFloats
	switch {
	case first < v.first || first >= v.end:
		v.first, v.end = first, first
	case (end-v.first)*row > len(v.data):
		copy(v.data, v.data[(first-v.first)*row:(v.end-v.first)*row])
		v.first = first
	}
	v.origin = v.first * row
	c.compute(w, i, v.end, end)
	v.end = max(v.end, end)
}
