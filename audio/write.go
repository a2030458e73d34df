package audio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// WriteWAV writes the clip as 16-bit PCM, rounded to the nearest level, with +1 clipped to the highest. If a sample is
// beyond ±1 or is not a number, it writes 32-bit floats instead, so that nothing is lost. A WAV file holds up to 4 GiB.
func (c Clip) WriteWAV(w io.Writer) error {
	if w == nil {
		return errors.New("the writer is nil")
	}
	if err := c.check(); err != nil {
		return err
	}

	tag, width, appendSample := tagPCM, 2, appendInt16
	if slices.ContainsFunc(c.Samples, func(x float32) bool { return !(x >= -1 && x <= 1) }) {
		tag, width, appendSample = tagFloat, 4, appendFloat32
	}
	buffer, err := c.wavHeader(tag, width)
	if err != nil {
		return err
	}

	for _, x := range c.Samples {
		if len(buffer) >= bufferBytes {
			if _, err := w.Write(buffer); err != nil {
				return err
			}
			buffer = buffer[:0]
		}
		buffer = appendSample(buffer, x)
	}
	_, err = w.Write(buffer)
	return err
}

func appendInt16(b []byte, x float32) []byte {
	level := min(math.RoundToEven(float64(x)*(1<<15)), math.MaxInt16)
	return binary.LittleEndian.AppendUint16(b, uint16(int16(level)))
}

func appendFloat32(b []byte, x float32) []byte {
	return binary.LittleEndian.AppendUint32(b, math.Float32bits(x))
}

// wavHeader returns the bytes before the samples, each of which takes width bytes.
func (c Clip) wavHeader(tag, width int) ([]byte, error) {
	const longestHeader = 58
	dataBytes := int64(len(c.Samples)) * int64(width)
	if dataBytes > math.MaxUint32-longestHeader {
		return nil, fmt.Errorf("the samples take %d bytes, but a WAV file holds up to 4 GiB", dataBytes)
	}
	if c.Channels > math.MaxUint16/width || c.Rate > math.MaxInt32/(c.Channels*width) {
		return nil, fmt.Errorf("a WAV file cannot hold %d channels at %d Hz", c.Channels, c.Rate)
	}

	le := binary.LittleEndian
	format := le.AppendUint16(nil, uint16(tag))
	format = le.AppendUint16(format, uint16(c.Channels))
	format = le.AppendUint32(format, uint32(c.Rate))
	format = le.AppendUint32(format, uint32(c.Rate*c.Channels*width))
	format = le.AppendUint16(format, uint16(c.Channels*width))
	format = le.AppendUint16(format, uint16(8*width))

	// Any format but PCM must state the size of its extension, and have a fact chunk with the number of frames.
	var fact []byte
	if tag != tagPCM {
		format = le.AppendUint16(format, 0)
		fact = le.AppendUint32([]byte("fact\x04\x00\x00\x00"), uint32(len(c.Samples)/c.Channels))
	}

	chunks := le.AppendUint32([]byte("WAVEfmt "), uint32(len(format)))
	chunks = slices.Concat(chunks, format, fact, le.AppendUint32([]byte("data"), uint32(dataBytes)))
	return append(le.AppendUint32([]byte("RIFF"), uint32(int64(len(chunks))+dataBytes)), chunks...), nil
}
