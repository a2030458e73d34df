package audio

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// An mp3Header is the first 32 bits of an MPEG audio frame (ISO/IEC 11172-3 and 13818-3).
type mp3Header uint32

const mp3HeaderBytes = 4

// The values of a header's version field, and of its layer field.
const (
	mpeg25, mpeg2, mpeg1 = 0, 2, 3
	layer3, layer2       = 1, 2
)

// The bit rates in kbit/s, by a header's index. An index of 0 is the free format, in which no header states the rate.
var (
	mpeg1Layer2Rates = [...]int{0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384}
	mpeg1Layer3Rates = [...]int{0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320}
	mpeg2Rates       = [...]int{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160}
)

// The sample rates, by a header's version and index.
var mp3SampleRates = [...][3]int{
	mpeg1:  {44100, 48000, 32000},
	mpeg2:  {22050, 24000, 16000},
	mpeg25: {11025, 12000, 8000},
}

// parseMP3Header reports whether data starts with a header of Layer II or III.
func parseMP3Header(data []byte) (mp3Header, bool) {
	if len(data) < mp3HeaderBytes {
		return 0, false
	}
	h := mp3Header(binary.BigEndian.Uint32(data))
	isReserved := h.version() == 1 || h.bitRateIndex() == 15 || h.rateIndex() == 3
	return h, h>>21 == 0x7ff && !isReserved && (h.layer() == layer3 || h.layer() == layer2)
}

func (h mp3Header) version() int      { return int(h >> 19 & 3) }
func (h mp3Header) layer() int        { return int(h >> 17 & 3) }
func (h mp3Header) hasCRC() bool      { return h>>16&1 == 0 }
func (h mp3Header) bitRateIndex() int { return int(h >> 12 & 15) }
func (h mp3Header) rateIndex() int    { return int(h >> 10 & 3) }
func (h mp3Header) paddingBytes() int { return int(h >> 9 & 1) }
func (h mp3Header) rate() int         { return mp3SampleRates[h.version()][h.rateIndex()] }

// hasIntensityStereo reports whether the mode is joint stereo, with the low bit of the mode extension.
func (h mp3Header) hasIntensityStereo() bool { return h>>6&3 == 1 && h>>4&1 == 1 }

func (h mp3Header) channels() int {
	if h>>6&3 == 3 {
		return 1
	}
	return 2
}

// samples returns how many samples the frame has in each channel.
func (h mp3Header) samples() int {
	if h.version() != mpeg1 && h.layer() == layer3 {
		return granuleSamples
	}
	return 2 * granuleSamples
}

// frameBytes includes the header. It is 0 in the free format.
func (h mp3Header) frameBytes() int {
	rates := &mpeg2Rates
	switch {
	case h.bitRateIndex() == 0:
		return 0
	case h.version() == mpeg1 && h.layer() == layer3:
		rates = &mpeg1Layer3Rates
	case h.version() == mpeg1:
		rates = &mpeg1Layer2Rates
	}
	return h.samples()/8*1000*rates[h.bitRateIndex()]/h.rate() + h.paddingBytes()
}

// granuleSamples is the length of the unit that Layer III codes. A frame has two in MPEG-1, and otherwise one.
const granuleSamples = 576

// A sideInfoLayout locates fields in a Layer III frame's side information, which follows the header and the CRC.
type sideInfoLayout struct {
	bytes       int
	pointerBits int // of main_data_begin, the first field
	firstPart   int // the bit at which the fields of the first granule and channel start, with part2_3_length
	partBits    int // from there to those of the next
}

func (h mp3Header) sideInfoLayout() sideInfoLayout {
	switch {
	case h.version() == mpeg1 && h.channels() == 1:
		return sideInfoLayout{17, 9, 18, 59}
	case h.version() == mpeg1:
		return sideInfoLayout{32, 9, 20, 59}
	case h.channels() == 1:
		return sideInfoLayout{9, 8, 9, 63}
	}
	return sideInfoLayout{17, 8, 10, 63}
}

// An mp3Frame is a frame of Layer III.
type mp3Frame struct {
	header   mp3Header
	sideInfo []byte
	payload  []byte // main data, of this frame and of later ones
	info     *mp3Info
}

// parseMP3Frame takes a whole frame. The shortest, of 24 bytes, still holds a CRC and the side information.
func parseMP3Frame(h mp3Header, data []byte) mp3Frame {
	start := mp3HeaderBytes
	if h.hasCRC() {
		start += 2
	}
	end := start + h.sideInfoLayout().bytes
	return mp3Frame{header: h, sideInfo: data[start:end], payload: data[end:], info: parseMP3Info(h, data)}
}

// mainData returns how many bytes before the payload the frame's main data starts, in the bit reservoir, and its length.
func (f mp3Frame) mainData() (back, length int) {
	const lengthBits = 12
	layout := f.header.sideInfoLayout()
	var bits int
	for part := range f.header.samples() / granuleSamples * f.header.channels() {
		bits += bitField(f.sideInfo, layout.firstPart+part*layout.partBits, lengthBits)
	}
	return bitField(f.sideInfo, 0, layout.pointerBits), (bits + 7) / 8
}

// bitField reads a big-endian field from a position in bits.
func bitField(data []byte, position, width int) int {
	var value int
	for i := position; i < position+width; i++ {
		value = value<<1 | int(data[i/8]>>(7-i%8)&1)
	}
	return value
}

// An mp3Info is what an encoder states in a first frame that has no sound. A field that it omits is 0.
type mp3Info struct {
	frames int64 // of MP3
	// The samples to drop from the start and from the end of the decoder's output.
	delay, padding int
}

// decoderDelay is the samples by which the filter banks of Layer III delay their output.
const decoderDelay = 529

// parseMP3Info reads a Xing, Info or VBRI header, and the LAME header after it. It returns nil for a frame of sound.
func parseMP3Info(h mp3Header, frame []byte) *mp3Info {
	const vbriOffset = 36
	if bytes.HasPrefix(frame[min(vbriOffset, len(frame)):], []byte("VBRI\x00\x01")) {
		return &mp3Info{}
	}

	// The header's place does not allow for a CRC.
	xing := frame[mp3HeaderBytes+h.sideInfoLayout().bytes:]
	isXing := bytes.HasPrefix(xing, []byte("Xing\x00\x00\x00")) || bytes.HasPrefix(xing, []byte("Info\x00\x00\x00"))
	if !isXing || len(xing) < 12 {
		return nil
	}

	// Each flag announces a field: the frames, the bytes, a seek table and the quality.
	var info mp3Info
	flags, end := xing[7], 8
	if flags&1 != 0 {
		info.frames = int64(binary.BigEndian.Uint32(xing[end:]))
	}
	for bit, size := range []int{4, 4, 100, 4} {
		if flags>>bit&1 != 0 {
			end += size
		}
	}

	const gapsOffset, gapBits = 21, 12
	lame := xing[min(end, len(xing)):]
	if len(lame) >= gapsOffset+3 && slices.Contains([]string{"LAME", "Lavc", "Lavf"}, string(lame[:4])) {
		info.delay = bitField(lame[gapsOffset:], 0, gapBits) + decoderDelay
		info.padding = max(0, bitField(lame[gapsOffset:], gapBits, gapBits)-decoderDelay)
	}
	return &info
}
