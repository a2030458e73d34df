package audio

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// The chunks are walked here because golang.org/x/image/riff takes every size at its word. It refuses RF64, and cannot
// read on past the placeholder sizes of a file that was written to a pipe.

// The format tags that are decoded.
const (
	tagPCM        = 1
	tagFloat      = 3
	tagALaw       = 6
	tagMuLaw      = 7
	tagExtensible = 0xfffe
)

// compressedTags names the usual format tags that are not decoded.
var compressedTags = map[int]string{
	0x02: "Microsoft ADPCM", 0x11: "IMA ADPCM", 0x31: "GSM", 0x45: "G.726 ADPCM", 0x50: "MP2", 0x55: "MP3", 0xff: "AAC",
	0x28f: "G.722 ADPCM", 0x2000: "AC-3",
}

const (
	riffHeaderBytes  = 12
	chunkHeaderBytes = 8
	extensibleBytes  = 40 // a format chunk of WAVE_FORMAT_EXTENSIBLE, the longest that matters
	unknownSize      = -1
)

// placeholderSizes are what programs write for the size of the samples when they cannot seek back to it: in order,
// ffmpeg, arecord, LAME, SoX and GStreamer. SoX rounds its size down to whole frames.
var placeholderSizes = []int64{math.MaxUint32, 1 << 31, math.MaxInt32, 0x7ffff000, 0x7fff0000}

// A wavHeader is what the chunks before the samples say.
type wavHeader struct {
	encoding       encoding
	rate, channels int
	dataBytes      int64 // or unknownSize
}

func (h wavHeader) frameBytes() int64 { return int64(h.encoding.bytes * h.channels) }

func openWAV(r *bufio.Reader) (source, error) {
	header, err := readWAVHeader(r)
	if err != nil {
		return source{}, err
	}

	pcm := &pcmReader{reader: r, encoding: header.encoding, channels: header.channels}
	var frames int64
	if header.dataBytes != unknownSize {
		pcm.reader = io.LimitReader(r, header.dataBytes)
		frames = header.dataBytes / header.frameBytes()
	}
	next := func() ([]float32, error) {
		block, err := pcm.next()
		if errors.Is(err, io.EOF) && pcm.frames < frames {
			return nil, truncated("WAV", "it has %d of the %d samples that its header states", pcm.frames, frames)
		}
		return block, err
	}
	return source{rate: header.rate, channels: header.channels, frames: frames, next: next}, nil
}

// readWAVHeader reads up to the first sample.
func readWAVHeader(r *bufio.Reader) (wavHeader, error) {
	start, _ := r.Peek(riffHeaderBytes)
	riffEnd := chunkHeaderBytes + int64(binary.LittleEndian.Uint32(start[4:]))
	skip(r, riffHeaderBytes)

	var header wavHeader
	var rf64Bytes int64
	for position := int64(riffHeaderBytes); ; {
		var chunk [chunkHeaderBytes]byte
		if _, err := io.ReadFull(r, chunk[:]); err != nil {
			return header, truncated("WAV", "it ends before its data chunk")
		}
		name, size := string(chunk[:4]), int64(binary.LittleEndian.Uint32(chunk[4:]))
		position += chunkHeaderBytes

		if name == "data" {
			if header.channels == 0 {
				return header, damaged("WAV", "it has no format chunk before its data chunk")
			}
			chunksFollow := riffEnd > position && riffEnd < math.MaxInt32
			header.dataBytes = header.dataSize(size, rf64Bytes, chunksFollow)
			return header, nil
		}

		body, err := r.Peek(int(min(size, extensibleBytes)))
		switch {
		case err != nil:
			return header, truncated("WAV", "it ends in its %q chunk", name)
		case name == "fmt ":
			if header, err = parseFormat(body); err != nil {
				return header, err
			}
		case name == "ds64" && len(body) >= 16:
			rf64Bytes = int64(binary.LittleEndian.Uint64(body[8:]))
		}

		padded := size + size%2
		if !skip(r, padded) {
			return header, truncated("WAV", "it ends in its %q chunk", name)
		}
		position += padded
	}
}

// dataSize returns the bytes of the samples, given the sizes in the data chunk and in RF64's ds64 chunk.
func (h wavHeader) dataSize(stated, rf64Bytes int64, chunksFollow bool) int64 {
	isPlaceholder := slices.ContainsFunc(placeholderSizes, func(size int64) bool {
		return stated == size || stated == size-size%h.frameBytes()
	})
	switch {
	case stated == math.MaxUint32 && rf64Bytes > 0:
		return rf64Bytes
	case isPlaceholder:
		return unknownSize
	case stated == 0 && !chunksFollow: // a recorder that was stopped before it could fill in the sizes
		return unknownSize
	}
	return stated
}

func parseFormat(chunk []byte) (wavHeader, error) {
	if len(chunk) < 16 {
		return wavHeader{}, damaged("WAV", "its format chunk has %d bytes, expected at least 16", len(chunk))
	}
	field := func(offset int) int { return int(binary.LittleEndian.Uint16(chunk[offset:])) }
	tag, channels, frameBytes, bits := field(0), field(2), field(12), field(14)
	rate := binary.LittleEndian.Uint32(chunk[4:])
	if channels == 0 || rate == 0 || rate > math.MaxInt32 {
		return wavHeader{}, damaged("WAV", "it states %d channels at %d Hz", channels, rate)
	}
	header := wavHeader{rate: int(rate), channels: channels}

	// arecord's S24_LE has 24 bits at the bottom of 32. Any other sample lies at the top of its bytes.
	if tag == tagPCM && bits == 24 && frameBytes == 4*channels {
		header.encoding = signed(4, 24)
		return header, nil
	}
	if tag == tagExtensible {
		if len(chunk) < extensibleBytes {
			return header, damaged("WAV", "its extensible format chunk has %d bytes, expected 40", len(chunk))
		}
		tag = field(24) // the start of the subformat's GUID
	}

	var err error
	if header.encoding, err = wavEncoding(tag, bits); err != nil {
		return header, err
	}
	if int64(frameBytes) != header.frameBytes() {
		return header, damaged("WAV", "it states frames of %d bytes for %d channels of %d bits", frameBytes, channels, bits)
	}
	return header, nil
}

func wavEncoding(tag, bits int) (encoding, error) {
	bytes := (bits + 7) / 8
	switch {
	case tag == tagPCM && bytes == 1:
		return unsigned8, nil
	case tag == tagPCM && bytes >= 2 && bytes <= 4:
		return signed(bytes, 8*bytes), nil
	case tag == tagFloat && bits == 32:
		return float32LE, nil
	case tag == tagFloat && bits == 64:
		return float64LE, nil
	case tag == tagALaw && bits == 8:
		return aLaw, nil
	case tag == tagMuLaw && bits == 8:
		return muLaw, nil
	case compressedTags[tag] != "":
		return encoding{}, unsupported("WAV that holds " + compressedTags[tag])
	}
	return encoding{}, unsupported(fmt.Sprintf("WAV with format tag %#x and %d bits a sample", tag, bits))
}
