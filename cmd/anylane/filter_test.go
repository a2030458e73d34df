package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
)

const ramp = "P5\n# a comment\n4 1\n255\n\x10\x20\x40\xf0"

func TestFilter(t *testing.T) {
	s := newShell(t)
	s.write("ramp.pgm", []byte(ramp))
	s.write("deep.ppm", []byte("P6 1 1 1023 \x03\xff\x02\x00\x00\x00"))
	for line, want := range map[string]string{
		"ramp.pgm gaussian:3 -o out.pgm":                        "P5\n4 1\n255\n\x14\x24\x64\xc4",
		"ramp.pgm gaussian:3 -o out.pgm --border reflect":       "P5\n4 1\n255\n\x18\x24\x64\x98",
		"ramp.pgm gaussian:3 -o out.pgm --border constant":      "P5\n4 1\n255\n\x08\x12\x32\x44",
		"ramp.pgm mirror threshold:32 crop:2x1:1,0 -o out.pgm":  "P5\n2 1\n255\n\xff\x00",
		"ramp.pgm convolve:3x1:-1/2,0,1/2:1 rotate:90 -o o.pgm": "P5\n1 4\n255\n\x09\x19\x69\x59",
		"ramp.pgm resize:1x1:area -o out.ppm":                   "P6\n1 1\n255\n\x58\x58\x58",
		"deep.ppm median:3 -o out.ppm":                          "P6\n1 1\n255\n\xff\x80\x00",
		"deep.ppm median:3 -o out.pgm":                          "P5\n1 1\n255\n\x97",
	} {
		s.succeeds("filter " + line)
		if got := string(s.read(outputOf(line))); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	for _, name := range []string{"out.png", "out.bmp", "out.tiff"} {
		s.succeeds("filter deep.ppm letterbox:3x1 -o " + name)
		if photo := s.readPhoto(name); photo.At(1, 0) != (color.RGBA{255, 128, 0, 255}) ||
			photo.At(0, 0) != (color.RGBA{A: 255}) {
			t.Errorf("%s holds %v", name, photo.Pix)
		}
	}
}

func outputOf(line string) string {
	words := strings.Fields(line)
	return words[slices.Index(words, "-o")+1]
}

func TestFilterKeepsAlphaWhereTheOutputCan(t *testing.T) {
	s := newShell(t)
	var contents bytes.Buffer
	s.check(png.Encode(&contents, &image.NRGBA{Pix: []uint8{0, 0, 255, 51}, Stride: 4, Rect: image.Rect(0, 0, 1, 1)}))
	s.write("faint.png", contents.Bytes())
	s.succeeds("filter faint.png gaussian:5 -o same.png")
	s.succeeds("filter faint.png gaussian:5 -o white.ppm")
	if same, white := s.read("same.png"), s.read("white.ppm"); !bytes.Equal(same, contents.Bytes()) ||
		!bytes.HasSuffix(white, []byte{204, 204, 255}) {
		t.Errorf("got %q and %q", same, white)
	}
}

func TestFilterOnOpenCL(t *testing.T) {
	s := newShell(t)
	s.set("ANYLANE_OPENCL", testenv.Intel(t))
	s.write("ramp.pgm", []byte(ramp))
	s.succeeds("filter ramp.pgm dilate:3 -o out.pgm --device opencl:0 --strict")
	if got := s.read("out.pgm"); !bytes.HasSuffix(got, []byte{0x20, 0x40, 0xf0, 0xf0}) {
		t.Errorf("got %q", got)
	}
}

func TestFilterRefuses(t *testing.T) {
	s := newShell(t)
	for name, contents := range map[string]string{
		"ramp.pgm": ramp, "short.pgm": ramp[:len(ramp)-1], "text.pgm": "P2 1 1 255 7", "empty.pgm": "P5 0 1 255 ",
		"bare.ppm": "P6 3", "black.pgm": "P5 1 1 0 x",
	} {
		s.write(name, []byte(contents))
	}
	s.refuses(exitUsage, map[string]string{
		"filter ramp.pgm -o out.png":                     `at least one step`,
		"filter ramp.pgm box:3":                          `name an output with -o`,
		"filter ramp.pgm box:3 -o out.gif":               `\.ppm, \.pgm`,
		"filter ramp.pgm box:3 -o out.png --border wrap": `replicate, reflect or constant`,
		"filter ramp.pgm blur:3 -o out.png":              `no step "blur"; expected one of gaussian, box`,
		"filter ramp.pgm gaussian -o out.png":            `missing; write gaussian:N`,
		"filter ramp.pgm gaussian:4 -o out.png":          `"gaussian:4": the size is 4, expected an odd number`,
		"filter ramp.pgm median:3:3 -o out.png":          `"3" is not expected`,
		"filter ramp.pgm threshold:256 -o out.png":       `from 0 to 255`,
		"filter ramp.pgm resize:640 -o out.png":          `"640" is not two numbers`,
		"filter ramp.pgm resize:-2x-2 -o out.png":        `-2×-2 has no pixels`,
		"filter ramp.pgm resize:99999x99999 -o out.png":  `over the limit`,
		"filter ramp.pgm resize:2x2:cubic -o out.png":    `"cubic" is not one of antialiased, area`,
		"filter ramp.pgm warp:2x2:1,0,0 -o out.png":      `got 3 numbers, expected 6`,
	})
	s.refuses(exitFailure, map[string]string{
		"filter absent.pgm box:3 -o out.png":      `absent.pgm`,
		"filter short.pgm box:3 -o out.png":       `short.pgm: .*need 4 bytes, got 3`,
		"filter text.pgm box:3 -o out.png":        `binary PPM or PGM`,
		"filter empty.pgm box:3 -o out.png":       `0×1 has no pixels`,
		"filter bare.ppm box:3 -o out.png":        `its header lacks`,
		"filter black.pgm box:3 -o out.png":       `greatest level is 0`,
		"filter ramp.pgm crop:2x2:0,0 -o out.png": `do not lie inside`,
	})
}
