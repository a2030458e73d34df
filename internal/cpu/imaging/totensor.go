package imaging

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/tensor"
)

// A segment is a part of a tensor's row that is contiguous: all of it for channels-last, and one channel otherwise.
type segment struct {
	from, to    int                      // where it starts in the image's row, and in the tensor's
	channels    []imageops.Normalisation // which repeat along it
	scale, bias []byte                   // for a float32 tensor, a float32 for each element
	tables      [][256]byte              // for an 8-bit one, a lookup table for each channel; nil if none changes anything
}

// addToTensor adds the stage that normalises pixels and writes them to a tensor.
func (p *pipeline) addToTensor(op imageops.ToTensor) {
	out, width := &p.out, p.width
	var sources []int
	for _, n := range op.Channels {
		sources = append(sources, n.Channel)
	}

	arrange := unchanged
	var segments []segment
	if isInterleaved(out.View) {
		segments = []segment{{channels: op.Channels}}
		if !slices.Equal(sources, ir.Iota(p.channels)) {
			p.addChannelMix(selectChannels(sources))
		}
	} else {
		arrange = p.deinterleaver()
		for i, c := range sources {
			segments = append(segments,
				segment{from: c * width, to: i * out.Strides[3], channels: op.Channels[i : i+1]})
		}
	}
	for i := range segments {
		if op.Type == tensor.Float32 {
			segments[i].expandScales(width)
		} else {
			segments[i].buildTables(op)
		}
	}

	size := ir.ElementSize(op.Type)
	p.addStage(p.last().height, 4*size, func(b *lineBuffer, _ []byte, y int) {
		in := arrange(b, b.producer.row(y))
		result := b.worker.Bytes(out.Buffer)
		for i := range segments {
			s := &segments[i]
			from, to := in[s.from:][:width*len(s.channels)], result[size*(out.Offset+y*out.Strides[1]+s.to):]
			if s.scale != nil {
				p.kernels.Normalise(b.operands(to, len(from), from, s.scale, s.bias))
			} else {
				s.lookUp(to, from)
			}
		}
	})
}

func (s *segment) expandScales(width int) {
	var scale, bias []float32
	for _, n := range s.channels {
		scale, bias = append(scale, float32(n.Scale)), append(bias, float32(n.Bias))
	}
	s.scale, s.bias = kernel.As[byte](slices.Repeat(scale, width)), kernel.As[byte](slices.Repeat(bias, width))
}

func (s *segment) buildTables(op imageops.ToTensor) {
	tables := make([][256]byte, len(s.channels))
	changes := false
	for i, n := range s.channels {
		for value := range 256 {
			tables[i][value] = byte(int(op.Element(n, uint8(value))))
			changes = changes || tables[i][value] != byte(value)
		}
	}
	if changes {
		s.tables = tables
	}
}

func (s *segment) lookUp(to, from []byte) {
	if s.tables == nil {
		copy(to, from)
		return
	}
	for c := range s.tables {
		table := &s.tables[c]
		for i := c; i < len(from); i += len(s.tables) {
			to[i] = table[from[i]]
		}
	}
}
