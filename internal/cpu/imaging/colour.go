package imaging

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/tensor"
)

// copiesOf returns the mixes that copy some channels.
func copiesOf(channels []int) []imageops.ColourRow {
	mixes := make([]imageops.ColourRow, len(channels))
	for i, c := range channels {
		mixes[i][c] = 1
	}
	return mixes
}

// splitter returns a function that sorts a row of the last stage into planes, which follow each other.
func (t *bandTask) splitter() func(b *band, in []byte) []byte {
	width, channels := t.width, t.channels
	if channels == 1 {
		return func(_ *band, in []byte) []byte { return in }
	}
	planes := t.reserve(width * channels)
	return func(b *band, in []byte) []byte {
		t.set.Split(b.on(b.memory[planes:], width, in), channels)
		return b.memory[planes:]
	}
}

func (t *bandTask) recolour(op imageops.ColourMatrix) {
	if op.Alpha != imageops.IgnoreAlpha {
		t.each(64, func(_ *band, out, in []byte) {
			for i := 0; i < len(out); i += 4 {
				from, to := in[i:i+4], out[i:i+4]
				if copy(to, from); from[3] != 255 {
					for c, level := range from[:3] {
						to[c] = op.Alpha.Apply(level, from[3])
					}
				}
			}
		})
	}
	switch same := copiesOf(ir.Iota(t.channels)); {
	case slices.Equal(op.Rows, same) && len(t.stages) > 1:
	case t.channels == 4 && slices.Equal(op.Rows, append(same[:3], imageops.ColourRow{4: 255})):
		opaque := slices.Repeat([]byte{0, 0, 0, 255}, t.width)
		t.each(1, func(b *band, out, in []byte) { t.set.Choose(b.on(out, len(out), in, opaque), pixel.Brightest) })
	default:
		t.mix(op.Rows)
	}
}

// mix splits a row into planes, makes those that are not just copies, and joins the results.
func (t *bandTask) mix(mixes []imageops.ColourRow) {
	type source struct {
		sweep
		copies, at int // a channel or -1, and where in the scratch the plane is made
		constant   []byte
	}
	width, split, sources := t.width, t.splitter(), make([]source, len(mixes))
	for i, m := range mixes {
		s, weights := &sources[i], m[:t.channels]
		if s.copies = m.Channel(); s.copies >= t.channels {
			s.copies = -1
		}
		weights, s.spots = spotsOf(weights, t.channels, width)
		s.Weighing, s.at = pixel.WeighFloats(pixel.OnlyPass, weights, m[4], false), t.reserve(width)
		if weights[0] == 0 {
			s.constant = slices.Repeat([]byte{imageops.Saturate(m[4])}, width)
		}
	}
	t.channels = len(mixes)
	t.each(8, func(b *band, out, in []byte) {
		planes := split(b, in)
		var made [4][]byte
		for i := range sources {
			switch s := &sources[i]; {
			case s.copies >= 0:
				made[i] = planes[s.copies*width:]
			case s.constant != nil:
				made[i] = s.constant
			default:
				if made[i] = b.memory[s.at:]; len(sources) == 1 {
					made[i] = out
				}
				t.set.Weigh(b.at(made[i], width, [][]byte{planes}, s.spots), &s.Weighing)
			}
		}
		if len(sources) > 1 {
			t.set.Join(b.on(out, width, made[:len(sources)]...))
		} else if &made[0][0] != &out[0] {
			copy(out, made[0])
		}
	})
}

func (t *bandTask) decode(op imageops.FromYCbCr) {
	sampling, _ := t.in[3].Info().KnownInts()
	decoding, chroma := pixel.NewDecoding(op.Weights()), t.in[1:3]
	decoding.Shift, decoding.Phase = int(sampling[0]), int(sampling[2])
	if chroma[1].Buffer == nil {
		chroma = chroma[:1]
	}
	t.channels, decoding.Channels = op.Channels, op.Channels
	t.add(t.last().height, 4, func(b *band, out []byte, y int) {
		l := b.on(out, t.in[0].Shape[1], b.before.row(y))
		for i := range chroma {
			l.In = append(l.In, rowOf(b.worker, &chroma[i], (y+int(sampling[3]))>>sampling[1]))
		}
		t.set.ToColours(l, &decoding)
	})
}

// A run is the part of a tensor's row that is contiguous: all of it, or one channel.
type run struct {
	from, to    int                      // in the row of levels, and in the tensor's
	ramps       []imageops.Normalisation // which repeat along it
	scale, bias []byte                   // float32 for each element
	tables      [][256]byte
}

// levels adds the stage that writes a tensor.
func (t *bandTask) levels(op imageops.ToTensor) {
	out, width := &t.out, t.width
	arrange := func(_ *band, in []byte) []byte { return in }
	runs := []run{{ramps: op.Channels}}
	var channels []int
	for _, r := range op.Channels {
		channels = append(channels, r.Channel)
	}
	if !isPacked(out.View) {
		arrange, runs = t.splitter(), nil
		for i, c := range channels {
			runs = append(runs, run{from: c * width, to: i * out.Strides[3], ramps: op.Channels[i : i+1]})
		}
	} else if !slices.Equal(channels, ir.Iota(t.channels)) {
		t.mix(copiesOf(channels))
	}
	for i := range runs {
		runs[i].prepare(op, width)
	}
	size := ir.ElementSize(op.Type)
	t.add(t.last().height, 4*size, func(b *band, _ []byte, y int) {
		in, tensor := arrange(b, b.before.row(y)), b.worker.Bytes(out.Buffer)
		for i := range runs {
			r := &runs[i]
			from, to := in[r.from:][:width*len(r.ramps)], tensor[size*(out.Offset+y*out.Strides[1]+r.to):]
			if r.scale != nil {
				t.set.Ramp(b.on(to, len(from), from, r.scale, r.bias))
			} else {
				r.lookUp(to, from)
			}
		}
	})
}

func (r *run) prepare(op imageops.ToTensor, width int) {
	if op.Type == tensor.Float32 {
		var scale, bias []float32
		for _, each := range r.ramps {
			scale, bias = append(scale, float32(each.Scale)), append(bias, float32(each.Bias))
		}
		r.scale, r.bias = kernel.As[byte](slices.Repeat(scale, width)), kernel.As[byte](slices.Repeat(bias, width))
		return
	}
	changes := false
	r.tables = make([][256]byte, len(r.ramps))
	for i, each := range r.ramps {
		for level := range 256 {
			r.tables[i][level] = byte(int(op.Element(each, uint8(level))))
			changes = changes || r.tables[i][level] != byte(level)
		}
	}
	if !changes {
		r.tables = nil
	}
}

func (r *run) lookUp(to, from []byte) {
	if r.tables == nil {
		copy(to, from)
	}
	for c := range r.tables {
		for i, table := c, &r.tables[c]; i < len(from); i += len(r.tables) {
			to[i] = table[from[i]]
		}
	}
}
