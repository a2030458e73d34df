package audio

import (
	"encoding/binary"
	"io"
	"math"
	"slices"
)

// An encoding is how one sample is stored. All are little-endian.
type encoding struct {
	bytes  int
	decode func(sample []byte) float32
}

var (
	unsigned8 = encoding{1, func(b []byte) float32 { return float32(int(b[0])-128) / 128 }}
	aLaw      = encoding{1, func(b []byte) float32 { return expandALaw(b[0]) }}
	muLaw     = encoding{1, func(b []byte) float32 { return expandMuLaw(b[0]) }}
	float32LE = encoding{4, func(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }}
	float64LE = encoding{8, func(b []byte) float32 {
		return float32(math.Float64frombits(binary.LittleEndian.Uint64(b)))
	}}
)

// signed returns the encoding of integers that take the low bits of up to four bytes.
func signed(bytes, bits int) encoding {
	return encoding{bytes, func(b []byte) float32 {
		var word uint32
		for i, part := range b {
			word |= uint32(part) << (8 * i)
		}
		return float32(int32(word<<(32-bits))) / (1 << 31)
	}}
}

// expandALaw decodes ITU-T G.711's A-law: a sign, a 3-bit exponent and a 4-bit mantissa, with the even bits inverted.
func expandALaw(code byte) float32 {
	code ^= 0x55
	magnitude := int(code&15)<<4 + 8
	if exponent := code >> 4 & 7; exponent > 0 {
		magnitude = (magnitude + 256) << (exponent - 1)
	}
	if code&0x80 == 0 {
		magnitude = -magnitude
	}
	return float32(magnitude) / (1 << 15)
}

// expandMuLaw decodes G.711's μ-law, which has the fields of A-law, a bias, and all its bits inverted.
func expandMuLaw(code byte) float32 {
	const bias = 132
	code = ^code
	magnitude := (int(code&15)<<3+bias)<<(code>>4&7) - bias
	if code&0x80 != 0 {
		magnitude = -magnitude
	}
	return float32(magnitude) / (1 << 15)
}

// A pcmReader turns a stream of encoded samples into blocks of floats.
type pcmReader struct {
	reader   io.Reader
	encoding encoding
	channels int
	frames   int64 // returned so far
	raw      []byte
	block    []float32
}

// next returns some whole frames, and the error that ended the stream if one did. It drops a last frame that is partial.
func (p *pcmReader) next() ([]float32, error) {
	width := p.encoding.bytes
	if p.raw == nil {
		frameBytes := width * p.channels
		p.raw = make([]byte, max(1, bufferBytes/frameBytes)*frameBytes)
	}

	// io.ReadFull would confuse a short last block with the reader's own ErrUnexpectedEOF.
	var filled int
	var err error
	for filled < len(p.raw) && err == nil {
		var n int
		n, err = p.reader.Read(p.raw[filled:])
		filled += n
	}

	frames := filled / width / p.channels
	p.frames += int64(frames)
	p.block = slices.Grow(p.block[:0], frames*p.channels)
	for i := range frames * p.channels {
		p.block = append(p.block, p.encoding.decode(p.raw[i*width:(i+1)*width]))
	}
	return p.block, err
}
