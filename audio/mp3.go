package audio

import (
	"bufio"
	"errors"
	"io"
)

// An mp3Reader reads an MP3 file, which is several streams if files have been joined end to end.
type mp3Reader struct {
	reader *bufio.Reader
	first  mp3Header

	// Of the current stream:
	decoder *mp3Decoder
	info    mp3Info
	frames  int64 // of MP3, so far
	delay   int   // the samples still to drop, in all channels

	samples  []float32 // decoded; the last are held back in case they are padding
	returned int       // how many of those the last block had
}

// openMP3 also gets any file that no signature matches, because MP3 has none.
func openMP3(r *bufio.Reader) (source, error) {
	// A recording of a broadcast starts in the middle of a frame. A longer search would find MP3 inside other containers.
	const searchBytes = 2048
	start, _ := r.Peek(mp3HeaderBytes)
	first, startsWithHeader := parseMP3Header(start)
	if !findFrames(r, searchBytes) {
		if startsWithHeader && first.frameBytes() == 0 {
			return source{}, unsupported("MP3 with a free-format bit rate")
		}
		return source{}, errUnknown
	}

	start, _ = r.Peek(mp3HeaderBytes)
	first, _ = parseMP3Header(start)
	switch {
	case first.layer() != layer3:
		return source{}, unsupported("MP2")
	case first.rate() == 8000: // go-mp3 lacks its scale factor bands
		return source{}, unsupported("MP3 at 8,000 Hz")
	}

	m := &mp3Reader{reader: r, first: first, decoder: new(mp3Decoder)}
	from := source{rate: first.rate(), channels: first.channels(), next: m.next}
	if frame, err := r.Peek(first.frameBytes()); err == nil {
		if info := parseMP3Info(first, frame); info != nil {
			from.frames = max(0, info.frames*int64(first.samples())-int64(info.delay+info.padding))
		}
	}
	return from, nil
}

// findFrames discards up to limit bytes, or with a limit below 0 any number, and reports whether frames come next.
func findFrames(r *bufio.Reader, limit int) bool {
	for skipped := 0; skipped != limit && !atEnd(r); skipped++ {
		if framesFollow(r, skipped == 0) {
			return true
		}
		_, _ = r.Discard(1) // atEnd has seen the byte
	}
	return false
}

// framesFollow reports whether several frames of one rate come next. Other data often has what looks like one header.
// Where a frame is expected, two will do, or one that has a Xing header or is followed by a tag or by nothing.
func framesFollow(r *bufio.Reader, isExpected bool) bool {
	const wanted = 4
	var first mp3Header
	var offset int
	for i := range wanted {
		data, err := r.Peek(offset + mp3HeaderBytes)
		if err != nil {
			return isExpected && i > 0
		}
		h, ok := parseMP3Header(data[offset:])
		if !ok || h.frameBytes() == 0 {
			if !isExpected || i == 0 {
				return false
			}
			mark := string(data[offset : offset+3])
			return i > 1 || parseMP3Info(first, data) != nil || mark == "TAG" || mark == "APE" || mark == "ID3"
		}
		if i == 0 {
			first = h
		}
		if h.rate() != first.rate() || h.layer() != first.layer() {
			return false
		}
		offset += h.frameBytes()
	}
	return true
}

func (m *mp3Reader) next() ([]float32, error) {
	m.samples = m.samples[:copy(m.samples, m.samples[m.returned:])]

	frame, err := m.readFrame()
	isLast := errors.Is(err, io.EOF)
	switch {
	case err != nil && !isLast:
		return nil, err
	case isLast || frame.info != nil:
		m.samples, err = m.decoder.flush(m.samples)
	default:
		m.samples, err = m.decoder.add(m.samples, frame)
		m.frames++
	}
	if err != nil {
		return nil, err
	}

	channels := m.first.channels()
	start := min(m.delay, len(m.samples))
	m.delay -= start
	m.returned = max(start, len(m.samples)-m.info.padding*channels)
	block := m.samples[start:m.returned]
	if !isLast && frame.info == nil {
		return block, nil
	}

	// Some encoders count the frame that holds the count.
	if m.frames < m.info.frames-1 {
		return nil, truncated("MP3", "it has %d of the %d frames that its header states", m.frames, m.info.frames)
	}
	if isLast {
		return block, io.EOF
	}
	m.decoder, m.info, m.frames = new(mp3Decoder), *frame.info, 0
	m.delay, m.returned = m.info.delay*channels, len(m.samples)
	return block, nil
}

// readFrame returns a frame that is valid until the next read, or io.EOF.
func (m *mp3Reader) readFrame() (mp3Frame, error) {
	if err := skipTags(m.reader); err != nil {
		return mp3Frame{}, err
	}
	start, _ := m.reader.Peek(mp3HeaderBytes)
	h, ok := parseMP3Header(start)
	if !ok || h.layer() != layer3 || h.frameBytes() == 0 {
		// What follows the last frame may be a tag with no mark at its start, such as APEv1.
		if findFrames(m.reader, -1) {
			return mp3Frame{}, damaged("MP3", "frame %d is followed by bytes that are not a frame", m.frames)
		}
		return mp3Frame{}, io.EOF
	}

	switch {
	case h.rate() != m.first.rate() || h.channels() != m.first.channels():
		return mp3Frame{}, unsupported("MP3 whose rate or number of channels changes")
	case h.hasIntensityStereo(): // go-mp3 takes the positions from the wrong channel
		return mp3Frame{}, unsupported("MP3 with intensity stereo")
	}
	data, err := m.reader.Peek(h.frameBytes())
	if err != nil {
		return mp3Frame{}, truncated("MP3", "it ends in frame %d", m.frames+1)
	}
	_, err = m.reader.Discard(len(data))
	return parseMP3Frame(h, data), err
}
