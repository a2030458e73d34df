package audio

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// Read decodes a WAV, MP3 or FLAC file. It is [Decode] for a file's name.
func Read(file string, options ...Option) (Clip, error) {
	f, err := os.Open(file)
	if err != nil {
		return Clip{}, err
	}
	defer f.Close()

	clip, err := Decode(f, options...)
	if err != nil {
		return Clip{}, fmt.Errorf("%s: %w", file, err)
	}
	return clip, nil
}

// Decode reads WAV, MP3 or FLAC, which it tells apart by the contents. It does not seek, so r may be a pipe. It may read
// past the end of the sound.
//
// The options apply block by block, so that the unconverted samples are never all in memory.
func Decode(r io.Reader, options ...Option) (Clip, error) {
	if r == nil {
		return Clip{}, errors.New("the reader is nil")
	}
	wanted, err := settingsOf(options)
	if err != nil {
		return Clip{}, err
	}

	in := &input{reader: r}
	clip, err := decode(bufio.NewReaderSize(in, bufferBytes), wanted)
	if in.err != nil {
		return Clip{}, in.err
	}
	return clip, err
}

// bufferBytes is how far a parser can look ahead. It holds many MP3 frames, of which the largest has 1,441 bytes.
const bufferBytes = 64 << 10

// An input keeps the first error of a reader and ends there. Parsers then need only handle the end of the file, and a
// failed read is not reported as damage.
type input struct {
	reader io.Reader
	ended  bool
	err    error
}

func (in *input) Read(p []byte) (int, error) {
	if in.ended {
		return 0, io.EOF
	}
	n, err := in.reader.Read(p)
	if err == nil {
		return n, nil
	}
	in.ended = true
	if err != io.EOF { //nolint:errorlint // A wrapped EOF is a failure.
		in.err = err
	}
	return n, io.EOF
}

// A source is sound that arrives in blocks.
type source struct {
	rate, channels int
	frames         int64 // the samples in each channel that the header claims, or 0
	// next returns some whole frames, which are valid until the next call. With or after the last it returns io.EOF.
	next func() ([]float32, error)
}

func decode(r *bufio.Reader, wanted settings) (clip Clip, err error) {
	// The decoding libraries index their tables by fields of the file.
	defer func() {
		if cause := recover(); cause != nil {
			clip, err = Clip{}, damaged("file", "its decoder failed with %q", fmt.Sprint(cause))
		}
	}()

	from, err := open(r)
	if err != nil {
		return Clip{}, err
	}
	return convert(context.Background(), from, wanted)
}

// signatures has the formats that a few bytes identify. In a mark, ? stands for any byte.
var signatures = []struct {
	mark, name string
	open       func(*bufio.Reader) (source, error) // nil for a format that is only named
}{
	{"RIFF????WAVE", "WAV", openWAV},
	{"RF64????WAVE", "RF64", openWAV},
	{"BW64????WAVE", "BW64", openWAV},
	{"fLaC", "FLAC", openFLAC},
	{"RIFX", "big-endian WAV", nil},
	{"riff", "Wave64", nil},
	{"RIFF????AVI ", "AVI", nil},
	{"OggS????????????????????????OpusHead", "Ogg Opus", nil},
	{"OggS????????????????????????\x01vorbis", "Ogg Vorbis", nil},
	{"OggS", "Ogg", nil},
	{"????ftyp", "MP4 or M4A", nil},
	{"\x1a\x45\xdf\xa3", "WebM or Matroska", nil},
	{"FORM????AIF", "AIFF", nil},
	{"caff", "CAF", nil},
	{".snd", "Sun AU", nil},
	{"NIST_1A", "NIST SPHERE", nil},
	{"#!AMR", "AMR", nil},
	{"\x30\x26\xb2\x75", "WMA", nil},
	{"wvpk", "WavPack", nil},
	{"MAC ", "Monkey's Audio", nil},
	{"FLV\x01", "FLV", nil},
	{"\x00\x00\x01\xba", "MPEG video", nil},
	{"\xff\xf1", "AAC", nil},
	{"\xff\xf9", "AAC", nil},
}

// open tells the format of a file, and reads its header.
func open(r *bufio.Reader) (source, error) {
	if atEnd(r) {
		return source{}, errEmpty
	}
	if err := skipTags(r); err != nil {
		return source{}, err
	}

	for _, format := range signatures {
		if !startsWith(r, format.mark) {
			continue
		}
		if format.open == nil {
			return source{}, unsupported(format.name)
		}
		return format.open(r)
	}
	return openMP3(r)
}

func atEnd(r *bufio.Reader) bool {
	_, err := r.Peek(1)
	return err != nil
}

// startsWith reports whether the next bytes are mark, in which ? stands for any byte.
func startsWith(r *bufio.Reader, mark string) bool {
	next, err := r.Peek(len(mark))
	if err != nil {
		return false
	}
	for i, b := range next {
		if mark[i] != '?' && mark[i] != b {
			return false
		}
	}
	return true
}

// skip discards bytes, and reports whether there were so many.
func skip(r io.Reader, count int64) bool {
	_, err := io.CopyN(io.Discard, r, count)
	return err == nil
}
