package imaging

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
)

// constantTerm is the place in a ColourRow of the number that it adds.
const constantTerm = 4

// selectChannels returns the matrix that copies some channels.
func selectChannels(channels []int) []imageops.ColourRow {
	matrix := make([]imageops.ColourRow, len(channels))
	for i, c := range channels {
		matrix[i][c] = 1
	}
	return matrix
}

// deinterleaver returns a function that sorts a row of the last stage into planes, which follow each other.
func (p *pipeline) deinterleaver() func(b *lineBuffer, in []byte) []byte {
	width, channels := p.width, p.channels
	if channels == 1 {
		return unchanged
	}
	planes := p.reserve(width * channels)
	return func(b *lineBuffer, in []byte) []byte {
		p.kernels.Deinterleave(b.operands(b.scratch[planes:], width, in), channels)
		return b.scratch[planes:]
	}
}

func unchanged(_ *lineBuffer, in []byte) []byte { return in }

func (p *pipeline) addColourMatrix(op imageops.ColourMatrix) {
	if op.Alpha != imageops.IgnoreAlpha {
		p.addAlpha(op.Alpha)
	}

	identity := selectChannels(ir.Iota(p.channels))
	if slices.Equal(op.Rows, identity) && len(p.stages) > 1 {
		return // the stage before can write the output
	}
	onlySetsAlpha := p.channels == 4 && slices.Equal(op.Rows,
		append(identity[:3], imageops.ColourRow{constantTerm: 255}))
	if !onlySetsAlpha {
		p.addChannelMix(op.Rows)
		return
	}
	opaque := slices.Repeat([]byte{0, 0, 0, 255}, p.width)
	p.addRowwise(1, func(b *lineBuffer, out, in []byte) {
		p.kernels.Reduce(b.operands(out, len(out), in, opaque), pixel.Max)
	})
}

// addAlpha premultiplies or unpremultiplies, in Go.
func (p *pipeline) addAlpha(mode imageops.AlphaMode) {
	p.addRowwise(64, func(_ *lineBuffer, out, in []byte) {
		for i := 0; i < len(out); i += 4 {
			from, to := in[i:i+4], out[i:i+4]
			copy(to, from)
			if alpha := from[3]; alpha != 255 {
				for c, value := range from[:3] {
					to[c] = mode.Apply(value, alpha)
				}
			}
		}
	})
}

// An outputPlane says how one channel of a mix is made: as a copy, as a constant, or else as a weighted sum.
type outputPlane struct {
	copyOf   int // a channel, or -1
	constant []byte
	sum      filterPass
	offset   int // of the sum, in the scratch
}

func (p *pipeline) planPlane(row imageops.ColourRow) outputPlane {
	weights, taps := nonZeroTaps(row[:p.channels], p.channels, p.width)
	plane := outputPlane{
		copyOf: row.Channel(),
		sum:    filterPass{pixel.NewFloat32Pass(pixel.OnlyPass, weights, row[constantTerm], false), taps},
		offset: p.reserve(p.width),
	}
	if plane.copyOf >= p.channels {
		plane.copyOf = -1
	}
	if allZero := weights[0] == 0; allZero {
		plane.constant = slices.Repeat([]byte{imageops.Saturate(row[constantTerm])}, p.width)
	}
	return plane
}

// addChannelMix deinterleaves a row, makes the planes that are not just copies, and interleaves the results.
func (p *pipeline) addChannelMix(matrix []imageops.ColourRow) {
	width := p.width
	deinterleave := p.deinterleaver()
	planes := make([]outputPlane, len(matrix))
	for i, row := range matrix {
		planes[i] = p.planPlane(row)
	}

	p.channels = len(matrix)
	p.addRowwise(8, func(b *lineBuffer, out, in []byte) {
		planar := deinterleave(b, in)
		var made [4][]byte
		for i := range planes {
			switch plane := &planes[i]; {
			case plane.copyOf >= 0:
				made[i] = planar[plane.copyOf*width:]
			case plane.constant != nil:
				made[i] = plane.constant
			default:
				made[i] = b.scratch[plane.offset:]
				if len(planes) == 1 {
					made[i] = out
				}
				p.kernels.Filter(b.tapOperands(made[i], width, [][]byte{planar}, plane.sum.taps), &plane.sum.FilterPass)
			}
		}

		if len(planes) > 1 {
			p.kernels.Interleave(b.operands(out, width, made[:len(planes)]...))
		} else if &made[0][0] != &out[0] {
			copy(out, made[0])
		}
	})
}

// addYUVToRGB converts a frame, whose luma is the pipeline's input. The node's other inputs are one or two planes of
// chroma, and their subsampling.
func (p *pipeline) addYUVToRGB(op imageops.FromYCbCr) {
	subsampling, _ := p.in[3].Info().KnownInts()
	shiftY, phaseY := subsampling[1], int(subsampling[3])
	matrix := pixel.NewYUVMatrix(op.Weights())
	matrix.Shift, matrix.Phase = int(subsampling[0]), int(subsampling[2])
	matrix.Channels = op.Channels

	chroma := p.in[1:3]
	if chroma[1].Buffer == nil {
		chroma = chroma[:1]
	}

	p.channels = op.Channels
	p.addStage(p.last().height, 4, func(b *lineBuffer, out []byte, y int) {
		r := b.operands(out, p.in[0].Shape[1], b.producer.row(y))
		for i := range chroma {
			r.In = append(r.In, rowOf(b.worker, &chroma[i], (y+phaseY)>>shiftY))
		}
		p.kernels.YUVToRGB(r, &matrix)
	})
}
