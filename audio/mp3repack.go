package audio

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"

	"github.com/hajimehoshi/go-mp3"
)

// An mp3Decoder decodes the frames of one stream with go-mp3, after repacking them without loss.
//
// go-mp3 refuses MPEG-2.5, reads some padded frames of MPEG-2 a byte short, and decodes noise when a stream starts without
// its bit reservoir. So each frame's main data moves into a frame of the highest bit rate, whose size go-mp3 gets right.
// The data starts as early as the reservoir allows, in the spare end of the frame before. A frame is therefore complete,
// and is decoded, only once the next has been added.
type mp3Decoder struct {
	reservoir []byte // the last payloads of the original frames
	held      []byte // the last repacked frame
	spare     int    // the unused bytes at its end
	header    mp3Header
	hasSound  bool // a frame has had all of its main data

	queue   bytes.Buffer
	decoder *mp3.Decoder
}

// add takes a frame, and appends the samples of the one before it to dst.
func (d *mp3Decoder) add(dst []float32, frame mp3Frame) ([]float32, error) {
	layout := frame.header.sideInfoLayout()
	longestPointer := 1<<layout.pointerBits - 1
	header := repackedHeader(frame.header)
	repacked := make([]byte, header.frameBytes())
	binary.BigEndian.PutUint32(repacked, uint32(header))
	sideInfo, payload := repacked[mp3HeaderBytes:][:layout.bytes], repacked[mp3HeaderBytes+layout.bytes:]

	back, length := frame.mainData()
	d.reservoir = d.reservoir[max(0, len(d.reservoir)-longestPointer):]
	start := len(d.reservoir) - back
	d.reservoir = append(d.reservoir, frame.payload...)

	// In a stream that was cut from a longer one, the first frames lack their data. Side information of zeros is silence.
	var data []byte
	switch {
	case start+length > len(d.reservoir), start < 0 && d.hasSound:
		return dst, damaged("MP3", "a frame's data lies outside the bit reservoir")
	case start >= 0:
		data, d.hasSound = d.reservoir[start:start+length], true
		copy(sideInfo, frame.sideInfo)
	}

	pointer := min(d.spare, longestPointer)
	otherBits := 16 - layout.pointerBits
	binary.BigEndian.PutUint16(sideInfo, uint16(pointer<<otherBits|bitField(sideInfo, layout.pointerBits, otherBits)))
	rest := data[copy(d.held[len(d.held)-pointer:], data):]
	if len(rest) > len(payload) {
		return dst, unsupported("MP3 with frames as full as these")
	}
	d.spare = len(payload) - copy(payload, rest)

	dst, err := d.flush(dst)
	d.held, d.header = repacked, header
	return dst, err
}

// repackedHeader returns a header with the highest bit rate, and without a CRC or emphasis.
func repackedHeader(h mp3Header) mp3Header {
	const version, noCRC, bitRate, sampleRate, padding, emphasis = 3 << 19, 1 << 16, 15 << 12, 3 << 10, 1 << 9, 3
	const highestBitRate, rate16000 = 14 << 12, 2 << 10

	h = h&^(bitRate|padding|emphasis) | noCRC | highestBitRate
	switch h.version() {
	case mpeg1:
		return h | padding
	case mpeg25: // 11,025 and 12,000 Hz have the scale factor bands of 16,000 Hz, and the rate changes nothing else
		return h&^(version|sampleRate) | mpeg2<<19 | rate16000
	}
	return h
}

// flush appends the samples of the last frame to dst.
func (d *mp3Decoder) flush(dst []float32) ([]float32, error) {
	if d.held == nil {
		return dst, nil
	}
	d.queue.Write(d.held)
	if d.decoder == nil {
		var err error
		if d.decoder, err = mp3.NewDecoder(&d.queue); err != nil {
			return dst, damaged("MP3", "%v", err)
		}
	}

	// go-mp3 gives two channels of 16 bits, even for a mono stream.
	const frameBytes = 4
	pcm := make([]byte, d.header.samples()*frameBytes)
	if _, err := io.ReadFull(d.decoder, pcm); err != nil {
		return dst, damaged("MP3", "%v", err) // not wrapped, as it may be io.EOF
	}
	for i := 0; i < len(pcm); i += frameBytes / d.header.channels() {
		dst = append(dst, float32(int16(binary.LittleEndian.Uint16(pcm[i:])))/math.MaxInt16)
	}
	return dst, nil
}
