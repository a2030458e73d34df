package audio_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/anylane/anylane/audio"
)

// The tolerances for MP3 are the encoder's loss. At a constant bit rate, LAME scales the sound by 0.95.
var toneFiles = []struct {
	name                   string
	rate, channels, frames int
	tolerance              float64
}{
	{"8-bit.wav", 8000, 2, 101, 0x1p-7},
	{"32-bit.wav", 8000, 2, 101, 1e-7},
	{"float32-rf64.wav", 8000, 2, 101, 1e-7},
	{"float64.wav", 8000, 2, 101, 1e-7},
	{"a-law.wav", 8000, 2, 101, 0x1p-6},
	{"mu-law.wav", 8000, 2, 101, 0x1.1p-6},
	{"ffmpeg-pipe.wav", 8000, 2, 101, 0x1p-15},
	{"sox-pipe.wav", 8000, 3, 101, 0x1p-23},
	{"8-bit.flac", 8000, 2, 101, 0x1p-7},
	{"16-bit.flac", 8000, 1, 1001, 0x1p-15},
	{"24-bit.flac", 24000, 6, 301, 0x1p-23},
	{"ffmpeg-pipe.flac", 8000, 1, 1001, 0x1p-15},
	{"44100-stereo.mp3", 44100, 2, 10001, 0.04},
	{"48000-mono-crc.mp3", 48000, 1, 5001, 0.06},
	{"22050-stereo.mp3", 22050, 2, 5001, 0.05},
	{"12000-stereo.mp3", 12000, 2, 3001, 0.04},
}

func TestFilesGiveTheirTones(t *testing.T) {
	for _, f := range toneFiles {
		t.Run(f.name, func(t *testing.T) {
			clip := must(audio.Read(filepath.Join("testdata", f.name)))
			expectClip(t, clip, tones(f.rate, f.channels, f.frames), f.tolerance)

			pipe := iotest.DataErrReader(iotest.OneByteReader(bytes.NewReader(testFile(f.name))))
			expectClip(t, must(audio.Decode(pipe)), clip, 0)
		})
	}
}

func TestWAVChunks(t *testing.T) {
	format, samples := formatChunk(1, 1, 2, 16), littleEndian([]int16{-32768, 16384, 1})
	data, odd := chunk("data", samples), chunk("JUNK", []byte("odd"))
	unsized := func(size uint32) []byte {
		return slices.Concat([]byte("RIFF\x00\x00\x00\x00WAVE"), format, littleEndian([]byte("data"), size), samples)
	}
	lowBits, highBits := []int32{0x800000, 0x400000, 0x100}, []byte{0, 0, 0x80, 0, 0, 0x40, 0, 1, 0}

	want := audio.Clip{Samples: []float32{-1, 0.5, 0x1p-15}, Rate: 8000, Channels: 1}
	for name, file := range map[string][]byte{
		"odd chunks all round": riffWAVE(odd, format, odd, data, chunk("LIST", []byte("INFO"))),
		"an ID3 tag first":     append(id3v2(nil), riffWAVE(format, data)...),
		"a size of zero":       unsized(0),
		"arecord's size":       unsized(1 << 31),
		"half a last sample":   append(unsized(math.MaxUint32), 7),
		"24 bits in 32":        riffWAVE(formatChunk(1, 1, 4, 24), chunk("data", littleEndian(lowBits))),
		"20 bits in 24":        riffWAVE(formatChunk(1, 1, 3, 20), chunk("data", highBits)),
	} {
		t.Run(name, func(t *testing.T) { expectClip(t, must(decode(file)), want, 0) })
	}

	empty := riffWAVE(format, chunk("data", nil), odd)
	expectClip(t, must(decode(empty, audio.Rate(16000))), audio.Clip{Rate: 16000, Channels: 1}, 0)
}

func TestG711Levels(t *testing.T) {
	const aLaw, muLaw = 6, 7
	for tag, levels := range map[uint16]map[byte]float32{
		aLaw:  {0xd5: 8, 0x55: -8, 0xc5: 264, 0xaa: 32256, 0x2a: -32256},
		muLaw: {0xff: 0, 0xfe: 8, 0xef: 132, 0x80: 32124, 0x00: -32124},
	} {
		for code, level := range levels {
			clip := must(decode(riffWAVE(formatChunk(tag, 1, 1, 8), chunk("data", []byte{code}))))
			expectClip(t, clip, audio.Clip{Samples: []float32{level / 32768}, Rate: 8000, Channels: 1}, 0)
		}
	}
}

func TestMP3AgreesWithMpg123(t *testing.T) {
	expectClip(t, must(decode(testFile("bursts.mp3"))), must(decode(testFile("bursts-by-mpg123.flac"))), 0x1p-14)
}

func id3v2(body []byte) []byte {
	return append([]byte{'I', 'D', '3', 3, 0, 0, 0, 0, byte(len(body) >> 7), byte(len(body) & 127)}, body...)
}

func TestTagsAreSkipped(t *testing.T) {
	// The tags hold frames, as a picture may seem to.
	frames := testFile("12000-stereo.mp3")
	id3v1 := append([]byte("TAG"), frames[:125]...)
	apeMark := func(flags uint32) []byte {
		return littleEndian([]byte("APETAGEX"), uint32(2000), uint32(len(frames)+32), uint32(1), flags, uint64(0))
	}
	ape := slices.Concat(apeMark(0xa0<<24), frames, apeMark(0x80<<24))

	for _, name := range []string{"bursts.mp3", "16-bit.flac"} {
		file := testFile(name)
		for _, tagged := range [][]byte{
			slices.Concat(id3v2(frames), id3v2(nil), make([]byte, 5000), file),
			slices.Concat(file, ape, id3v1),
			slices.Concat(file, []byte("LYRICSBEGIN la la LYRICSEND"), id3v1),
		} {
			expectClip(t, must(decode(tagged)), must(decode(file)), 0)
		}
	}
}

func TestJoinedMP3sAreEachTrimmed(t *testing.T) {
	file := testFile("44100-stereo.mp3")
	want := must(decode(file))
	want.Samples = slices.Repeat(want.Samples, 2)
	expectClip(t, must(decode(slices.Repeat(file, 2))), want, 0)
}

func TestAnMP3MayStartMidFrame(t *testing.T) {
	file := testFile("bursts.mp3")
	whole, part := must(decode(file)), must(decode(file[500:]))

	// Without its LAME header the part keeps its padding, so that where the two line up is not known.
	middle := whole.Samples[3300:3700]
	for start := range len(part.Samples) - len(middle) {
		if slices.Equal(part.Samples[start:][:len(middle)], middle) {
			return
		}
	}
	t.Error("the part lacks the samples of the whole")
}

func TestATruncatedFileIsAnError(t *testing.T) {
	for _, name := range []string{"32-bit.wav", "float32-rf64.wav", "16-bit.flac", "12000-stereo.mp3"} {
		file := testFile(name)
		for length := 12; length < len(file); length += 7 {
			if _, err := decode(file[:length]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("the first %d bytes of %s: got %v", length, name, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	changed := func(name string, offset int, to ...byte) []byte {
		file := testFile(name)
		copy(file[offset:], to)
		return file
	}
	data := chunk("data", make([]byte, 8))
	const mp3FrameBytes, md5Offset = 384, 26

	for _, c := range []struct {
		file          []byte
		want          string
		isUnsupported bool
	}{
		{nil, "the file is empty", false},
		{[]byte("some text"), "not WAV, MP3 or FLAC", false},
		{wavOf(noise(8000, 1, 9000))[44:], "not WAV, MP3 or FLAC", false},
		{riffWAVE(data), "no format chunk", false},
		{riffWAVE(formatChunk(1, 0, 2, 16), data), "0 channels", false},
		{riffWAVE(formatChunk(1, 2, 3, 16), data), "frames of 3 bytes", false},
		{changed("16-bit.flac", 400, 0, 0), "FLAC is damaged", false},
		{changed("16-bit.flac", md5Offset, 0, 0), "MD5", false},
		{changed("12000-stereo.mp3", mp3FrameBytes, 0), "MP3 is damaged", false},
		{changed("12000-stereo.mp3", 2*mp3FrameBytes, 0), "MP3 is damaged", false},
		{[]byte("OggS" + strings.Repeat(" ", 24) + "OpusHead"), "Ogg Opus", true},
		{append(id3v2(nil), "\x00\x00\x00\x1cftypM4A "...), "M4A", true},
		{[]byte("\x1a\x45\xdf\xa3"), "WebM", true},
		{[]byte("FORM\x00\x00\x00\x00AIFC"), "AIFF", true},
		{riffWAVE(formatChunk(0x11, 1, 256, 4), data), "IMA ADPCM", true},
		{testFile("8000-mono.mp3"), "MP3 at 8,000 Hz", true},
		{changed("12000-stereo.mp3", mp3FrameBytes+3, 0x54), "intensity stereo", true},
		{append(testFile("12000-stereo.mp3"), testFile("bursts.mp3")...), "rate or number of channels changes", true},
	} {
		_, err := decode(c.file)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, errors.ErrUnsupported) != c.isUnsupported {
			t.Errorf("got %v, want %q", err, c.want)
		} else if c.isUnsupported && !strings.Contains(err.Error(), "ffmpeg -i") {
			t.Errorf("%v gives no remedy", err)
		}
	}
}

func TestAFailedReadIsReportedAsItself(t *testing.T) {
	for _, f := range toneFiles {
		file := testFile(f.name)
		r := io.MultiReader(bytes.NewReader(file[:len(file)*2/3]), iotest.ErrReader(fs.ErrPermission))
		if _, err := audio.Decode(r); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: got %v", f.name, err)
		}
	}
	if _, err := audio.Read("missing.wav"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if _, err := audio.Decode(nil); err == nil {
		t.Error("a nil reader was accepted")
	}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAClaimedSizeIsNotAllocated(t *testing.T) {
	flac := testFile("16-bit.flac")
	copy(flac[22:], "\xff\xff\xff\xff") // the low bits of the number of samples
	clear(flac[26:42])                  // the MD5, which would prove the samples complete
	mp3 := testFile("12000-stereo.mp3")
	copy(mp3[bytes.Index(mp3, []byte("Info"))+8:], "\x7f\xff\xff\xff")
	wav := wavOf(noise(8000, 1, 40000))
	copy(wav[40:], "\x00\x00\x00\x70")

	for _, file := range [][]byte{flac, mp3, wav} {
		var err error
		allocated := allocatedBy(func() { _, err = decode(file) })
		if allocated > 4<<20 || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%q: allocated %d bytes, and got %v", file[:4], allocated, err)
		}
	}
}

func TestMemoryIsThatOfTheResult(t *testing.T) {
	const seconds = 120
	file := wavOf(audio.Clip{Samples: make([]float32, 2*48000*seconds), Rate: 48000, Channels: 2})
	allocated := allocatedBy(func() { must(decode(file, audio.Mono(), audio.Rate(16000))) })
	if result := uint64(4 * 16000 * seconds); allocated > 2*result {
		t.Errorf("allocated %d bytes for a result of %d", allocated, result)
	}
}

func FuzzDecode(f *testing.F) {
	for _, file := range toneFiles {
		f.Add(testFile(file.name), false)
	}
	f.Add(testFile("bursts.mp3"), true)

	f.Fuzz(func(t *testing.T, file []byte, converts bool) {
		var options []audio.Option
		if converts {
			options = append(options, audio.Mono(), audio.Rate(4000))
		}
		clip, err := decode(file, options...)
		if err != nil {
			return
		}
		if _, err := clip.Convert(); err != nil {
			t.Errorf("the clip is not valid: %v", err)
		}
	})
}
