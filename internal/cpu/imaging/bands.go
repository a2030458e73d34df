// Package imaging runs chains of image functions as one pipeline over rows.
package imaging

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A chain of image ops is a list of stages, each of which makes one row at a time from a few rows of the one before. A
// tile is a band of the result's rows. It asks the last stage for each, which asks the one before for what it needs,
// and so on; a stage keeps its latest rows in a ring in the worker's scratch. So nothing but the ends of the chain
// leaves the cache, and a row that nothing needs, as when an image shrinks, is never made.

// A stage is one link of that list. The first stands for the input.
type stage struct {
	draw         func(b *band, out []byte, y int)
	height, size int // its rows, and the bytes in each
	// The rest is what the next stage asks for.
	kept         int // rows in the ring; with none, the input is read where it lies
	margin       int // bytes of border on each side of a row
	border       *border
	ring, stride int // in the scratch
}

// A border says how the rows and columns beyond an image are found.
type border struct {
	imageops.Boundary
	columns []struct{ to, from int } // the bytes of the margins; from is below zero for ^level
	row     []byte                   // for a constant border
}

// A band is the state of a stage in one worker.
type band struct {
	*stage
	pixel.Line
	worker *task.Worker
	before *band
	holds  []int    // which row is in each place of the ring
	near   [][]byte // the rows that a filter is over
	memory []byte   // the worker's scratch
	image  []byte   // of the first stage: the input
	pitch  int
}

// A local is what each worker needs.
type local struct{ bands []*band }

var locals = task.NewLocal[local]()

// A bandTask runs a chain.
type bandTask struct {
	set             *pixel.Set
	stages          []*stage
	in              []backend.Operand
	out             backend.Operand
	width, channels int   // of the last stage so far
	scratch         int   // in bytes
	flat            *flat // set while the chain is one that needs no rings
	work            float64
	tiles           int
}

// CanChain reports whether a chain can run in bands. A warp reads its input in any order, and so must be first.
func CanChain(c imageops.Chain) bool {
	return !slices.ContainsFunc(c.Links[1:], func(op imageops.Op) bool {
		_, warps := op.(imageops.WarpAffine)
		return warps
	})
}

// Prepare readies a node whose chain CanChain.
func Prepare(e *task.Engine, n *ir.Node) backend.Operator {
	chain, _ := imageops.ChainOf(n.Op)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		shapes, _, err := chain.InferAll(backend.Infos(in))
		if err != nil {
			return err
		}
		in = slices.Clone(in)
		for i, o := range in {
			if o.Buffer != nil && !o.Contiguous(1) {
				in[i] = b.ToLayout(o, backend.Dense)
			}
		}
		layout := backend.Dense
		if isPacked(out[0].View) || len(out[0].Shape) == 4 && isPlanar(out[0].View) {
			layout = backend.Strided
		}
		return e.WriteAs(b, out[0], layout, func(out backend.Operand) error {
			t := &bandTask{set: e.Pixel, in: in, out: out, width: shapes[0][1], channels: shapes[0][2]}
			t.add(shapes[0][0], 0, func(b *band, out []byte, y int) { copy(out, b.image[y*b.pitch:][:b.size]) })
			for i, link := range chain.Links {
				if err := t.lower(link, shapes[i]); err != nil {
					return err
				}
			}
			t.finish(e)
			b.Emit("image pipeline", &task.Step{Task: t, Tiles: t.tiles, Scratch: task.CeilDiv(t.scratch, 4)})
			return nil
		})
	}
	rows := []backend.Layout{backend.InnerContiguous, backend.InnerContiguous, backend.InnerContiguous}
	return backend.Operator{InputLayouts: rows, OutputLayout: backend.Strided, Plan: plan}
}

// isPacked reports whether each row of an image, or of a batch of one, is a run of memory.
func isPacked(v ir.View) bool { return v.Contiguous(len(v.Shape) - 2) }

// isPlanar reports whether each channel of a row is.
func isPlanar(v ir.View) bool { return v.Strides[len(v.Shape)-2] == 1 }

func (t *bandTask) lower(op imageops.Op, image ir.Shape) error {
	switch op := op.(type) {
	case imageops.Filter2D:
		t.conv(op)
	case imageops.RankFilter:
		t.rank(op)
	case imageops.Threshold:
		t.threshold(op)
	case imageops.Resize:
		t.resize(op, op.Plan(image))
	case imageops.WarpAffine:
		t.warp(op.Resolve(image))
	case imageops.ColourMatrix:
		t.recolour(op)
	case imageops.FromYCbCr:
		t.decode(op)
	case imageops.ToTensor:
		t.levels(op)
	default:
		return errors.ErrUnsupported
	}
	return nil
}

func (t *bandTask) last() *stage { return t.stages[len(t.stages)-1] }

// add appends a stage whose rows have the current width and channels, and take so many operations for each byte.
func (t *bandTask) add(height, operations int, draw func(b *band, out []byte, y int)) *stage {
	s := &stage{draw: draw, height: height, size: t.width * t.channels, kept: min(len(t.stages), 1)}
	t.stages, t.flat = append(t.stages, s), nil
	t.work += float64(height) * float64(s.size) * float64(operations)
	return s
}

// each appends a stage that makes each row from the same row of the last.
func (t *bandTask) each(operations int, draw func(b *band, out, in []byte)) *stage {
	return t.add(t.last().height, operations, func(b *band, out []byte, y int) { draw(b, out, b.before.row(y)) })
}

// reserve returns the offset of some scratch.
func (t *bandTask) reserve(size int) int {
	at := t.scratch
	t.scratch += task.CeilDiv(size, task.CacheLine) * task.CacheLine
	return at
}

// surround makes the last stage keep the rows of a neighbourhood, with their borders.
func (t *bandTask) surround(n imageops.Neighbourhood) {
	s, b := t.last(), &border{Boundary: n.Boundary}
	s.kept, s.margin, s.border = n.Height, n.Width/2*t.channels, b
	for i := range 2 * s.margin {
		to := i + i/s.margin*s.size
		from := ^int(n.Colour[to%t.channels])
		if x := n.Border.SourceIndex(to/t.channels-n.Width/2, t.width); x >= 0 {
			from = s.margin + x*t.channels + to%t.channels
		}
		b.columns = append(b.columns, struct{ to, from int }{to, from})
	}
	if n.Border == ops.BorderConstant {
		b.row = slices.Repeat(n.Colour[:t.channels], t.width+n.Width-1)
	}
}

// finish places the rings, and cuts the result into bands that are long beside the rows which two of them both make.
func (t *bandTask) finish(e *task.Engine) {
	overlap := 1
	for _, s := range t.stages[:len(t.stages)-1] {
		// The pixels of a row, after its left margin, start on a cache line.
		lead := task.CeilDiv(s.margin, task.CacheLine) * task.CacheLine
		s.kept, s.stride = min(s.kept, s.height), lead+task.CeilDiv(s.size+s.margin, task.CacheLine)*task.CacheLine
		s.ring = t.reserve(s.kept*s.stride) + lead - s.margin
		overlap += max(s.kept-1, 0) * t.last().height / s.height
	}
	t.tiles = e.CountTiles(t.work, t.last().height/(4*overlap))
}

// row returns a row of a stage, with its margins. It stays valid until as many others as the ring holds have been
// asked for.
func (b *band) row(y int) []byte {
	if uint(y) >= uint(b.height) {
		if y = b.border.Border.SourceIndex(y, b.height); y < 0 {
			return b.border.row
		}
	}
	if b.kept == 0 {
		return b.image[y*b.pitch:][:b.size]
	}
	place := int(uint32(y) % uint32(b.kept))
	row := b.memory[b.ring+place*b.stride:][:b.size+2*b.margin]
	if b.holds[place] != y {
		b.draw(b, row[b.margin:][:b.size], y)
		if b.holds[place] = y; b.margin > 0 {
			for _, c := range b.border.columns {
				if row[c.to] = byte(^c.from); c.from >= 0 {
					row[c.to] = row[c.from]
				}
			}
		}
	}
	return row
}

// on sets the operands of a pixel.
func (b *band) on(out []byte, count int, in ...[]byte) *pixel.Line {
	b.In, b.Out, b.Count = append(b.In[:0], in...), out, count
	return &b.Line
}

// rowOf returns a row of an operand in memory, and all that follows it.
func rowOf(w *task.Worker, o *backend.Operand, y int) []byte {
	return w.Bytes(o.Buffer)[o.Offset+y*o.Strides[0]:]
}

func (t *bandTask) Tile(w *task.Worker, tile int) {
	own := locals.Of(w)
	var b *band
	for i, s := range t.stages {
		if i == len(own.bands) {
			own.bands = append(own.bands, &band{worker: w, before: b})
		}
		b = own.bands[i]
		b.stage, b.memory, b.holds = s, kernel.As[byte](w.Scratch), b.holds[:0]
		for range s.kept {
			b.holds = append(b.holds, -1)
		}
	}
	own.bands[0].image, own.bands[0].pitch = rowOf(w, &t.in[0], 0), t.in[0].Strides[0]
	for y, end := task.Span(b.height, t.tiles, tile); y < end; y++ {
		if f := t.flat; f != nil && y > f.reach && y < b.height-f.reach-1 {
			rows := min(stripRows, min(end, b.height-f.reach-1)-y)
			f.draw(b, rowOf(w, &t.out, y), y, rows)
			y += rows - 1
			continue
		}
		var out []byte // a stage that makes a tensor finds its own
		if len(t.out.Shape) == 3 {
			out, b.Ahead[1] = rowOf(w, &t.out, y)[:b.size], rowOf(w, &t.out, min(y+1, end-1))
		}
		b.draw(b, out, y)
	}
	for _, b := range own.bands[:len(t.stages)] {
		b.Forget()
		clear(b.near[:cap(b.near)])
		b.image, b.stage, b.memory = nil, nil, nil
	}
}
