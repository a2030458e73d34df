package main

import (
	"image"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/cmd/anylane/internal/picture"
)

// decibels finds the PSNR in a row of the demo's table.
func (s *shell) decibels(table, row string) float64 {
	s.Helper()
	found := regexp.MustCompile(`(?m)^` + row + ` .* ([\d.]+) dB`).FindStringSubmatch(table)
	if found == nil {
		s.Fatalf("%s has no PSNR in:\n%s", row, table)
	}
	value, err := strconv.ParseFloat(found[1], 64)
	s.check(err)
	return value
}

func TestTheDemoBeatsBicubic(t *testing.T) {
	s := newShell(t)
	table := s.succeeds("demo")
	// Pillow's bicubic filter gives 29.08 dB on this photo.
	network, bicubic := s.decibels(table, "cpu"), s.decibels(table, "bicubic")
	if network < bicubic+1.5 || bicubic < 29 {
		t.Errorf("the network has %v dB, and bicubic %v", network, bicubic)
	}
	if size := s.readPhoto("anylane-demo.png").Rect.Size(); size.X < 1200 || size.Y < 800 {
		t.Errorf("the picture is %v", size)
	}
}

func TestTheDemoOutlivesADeviceThatFails(t *testing.T) {
	s := newShell(t)
	s.usePoCL()
	s.set("POCL_EXTRA_BUILD_FLAGS", "-Dkernel=( -D__kernel=(") // so that no program builds
	s.match(s.succeeds("demo"), `^cpu .* dB`, `^opencl:0 .*failed: `)
}

func TestTheDemoOnOpenCL(t *testing.T) {
	if os.Getenv("ANYLANE_TEST_FULL") == "" {
		t.Skip("slow; set ANYLANE_TEST_FULL")
	}
	s := newShell(t)
	s.usePoCL()
	table := s.succeeds("demo")
	if difference := s.decibels(table, "cpu") - s.decibels(table, "opencl:0"); max(difference, -difference) > 0.011 {
		t.Errorf("the devices disagree:\n%s", table)
	}
}

func TestTheDemoUpscalesAPhoto(t *testing.T) {
	s := newShell(t)
	s.writePhoto("my photo.png")
	s.match(s.succeeds("demo -o large.JPG", "my photo.png"), `^13×7 to 26×14 in `)
	if large := s.readPhoto("large.JPG"); large.Rect.Size() != image.Pt(26, 14) || large.RGBAAt(13, 7).R < 245 {
		t.Errorf("the result is %v, with %v at its centre", large.Rect, large.At(13, 7))
	}
	s.write("text.png", []byte("this is only some text"))
	s.refuses(exitFailure, map[string]string{"demo absent.png": `absent.png`, "demo text.png": `text.png: .*PNG, JPEG`})
}

func TestTilesLeaveNoSeam(t *testing.T) {
	s := newShell(t)
	model, err := anylane.LoadBytes(upscalerModel)
	s.check(err)
	defer model.Close()
	coffee, err := picture.Decode(coffeePhoto, picture.DefaultLimit)
	s.check(err)
	photo := image.NewRGBA(image.Rect(0, 0, 41, 29))
	for y := range 29 {
		copy(photo.Pix[y*photo.Stride:][:photo.Stride], coffee.Pix[coffee.PixOffset(330, 260+y):])
	}
	var done float64
	whole, err := upscale(t.Context(), model, photo, 41, func(float64) {})
	s.check(err)
	tiled, err := upscale(t.Context(), model, photo, 20, func(share float64) { done = share })
	s.check(err)
	for i := range whole.Pix {
		if difference := int(whole.Pix[i]) - int(tiled.Pix[i]); max(difference, -difference) > 1 || done != 1 {
			t.Fatalf("byte %d differs by %d, with %v done", i, difference, done)
		}
	}
}
