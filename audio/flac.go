package audio

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/tphakala/go-flac"
	"github.com/tphakala/go-flac/pcm"
)

func openFLAC(r *bufio.Reader) (source, error) {
	header, err := readFLACHeader(r)
	if err != nil {
		return source{}, err
	}
	decoder, err := pcm.NewDecoder(io.MultiReader(bytes.NewReader(header), r))
	if err != nil {
		return source{}, damaged("FLAC", "%w", err)
	}
	info := decoder.Info()
	if info.SampleRate == 0 {
		return source{}, damaged("FLAC", "it states a rate of 0 Hz")
	}

	frames := int64(info.TotalSamples)
	samples := &pcmReader{reader: decoder, encoding: signed((info.BitDepth+7)/8, info.BitDepth), channels: info.Channels}
	next := func() ([]float32, error) {
		block, err := samples.next()
		isShort := samples.frames < frames
		failsMD5 := errors.Is(err, flac.ErrMD5Mismatch)
		switch {
		case err == nil:
			return block, nil
		case isShort && (failsMD5 || errors.Is(err, flac.ErrTruncatedStream)):
			return nil, truncated("FLAC", "it has %d of the %d samples that its header states", samples.frames, frames)
		case failsMD5:
			return nil, damaged("FLAC", "its samples do not match its MD5 checksum")
		case errors.Is(err, io.EOF), frames > 0 && !isShort: // a tag may follow the last frame
			return block, io.EOF
		case errors.Is(err, flac.ErrTruncatedStream):
			return nil, truncated("FLAC", "it ends in a frame, after %d samples", samples.frames)
		}
		return nil, damaged("FLAC", "after %d samples: %w", samples.frames, err)
	}
	return source{rate: info.SampleRate, channels: info.Channels, frames: frames, next: next}, nil
}

// readFLACHeader reads up to the first frame, and returns a header with only the STREAMINFO block. The decoder needs no
// other block, and would allocate whatever size a seek table claims.
func readFLACHeader(r *bufio.Reader) ([]byte, error) {
	const markBytes, blockHeaderBytes, streamInfoBytes, lastBlock = 4, 4, 34, 0x80
	errShort := truncated("FLAC", "it ends in its metadata")

	header := make([]byte, markBytes+blockHeaderBytes+streamInfoBytes)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, errShort
	}
	isLast := header[markBytes]&lastBlock != 0
	header[markBytes] |= lastBlock

	for !isLast {
		var block [blockHeaderBytes]byte
		if _, err := io.ReadFull(r, block[:]); err != nil {
			return nil, errShort
		}
		if !skip(r, int64(block[1])<<16|int64(block[2])<<8|int64(block[3])) {
			return nil, errShort
		}
		isLast = block[0]&lastBlock != 0
	}
	return header, nil
}
