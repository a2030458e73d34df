package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/color"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
)

// distance is the greatest difference of a channel, in levels.
func distance(a, b color.Color) int {
	p, q := color.NRGBAModel.Convert(a).(color.NRGBA), color.NRGBAModel.Convert(b).(color.NRGBA)
	apart := func(x, y uint8) int { return int(max(x, y) - min(x, y)) }
	return max(apart(p.R, q.R), apart(p.G, q.G), apart(p.B, q.B), apart(p.A, q.A))
}

// blockDistance compares the centres of the six flat blocks in two images, which may differ in size.
func blockDistance(a, b image.Image) int {
	greatest := 0
	for block := range 6 {
		centre := func(m image.Image) color.Color {
			return m.At((block%3*2+1)*m.Bounds().Dx()/6, (block/3*2+1)*m.Bounds().Dy()/4)
		}
		greatest = max(greatest, distance(centre(a), centre(b)))
	}
	return greatest
}

// transcode does what the command filter does with no steps.
func transcode(t *testing.T, data []byte, extension string) []byte {
	t.Helper()
	photo, err := Read(data, true, DefaultLimit)
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if err := Encoders[extension].Encode(&file, photo, ProfileOf(data)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// checkColoursSurvive writes a file in each format, and from there as PPM, whose values can only be sRGB's.
func checkColoursSurvive(t *testing.T, name, shown string) {
	data, want := read(t, "profiles/"+name), decode(t, "profiles/"+shown+"-in-srgb.png")
	for _, extension := range []string{".png", ".jpg", ".tiff", ".bmp", ".ppm"} {
		slack := 1
		if extension == ".jpg" || slices.Contains([]string{".jpg", ".heic", ".avif"}, filepath.Ext(name)) {
			slack = 4 // without the profile, it is 15 or more
		}
		got, err := Decode(transcode(t, transcode(t, data, extension), ".ppm"), DefaultLimit)
		if err != nil {
			t.Fatal(err)
		}
		if d := blockDistance(got, want); d > slack {
			t.Errorf("through %s, a colour is %d levels from that of Little CMS", extension, d)
		}
	}
}

func TestColoursSurviveEveryFormat(t *testing.T) {
	for name, shown := range map[string]string{
		"p3-icc.png": "p3", "p3-icc.jpg": "p3", "p3-icc.webp": "p3", "p3-icc.tiff": "p3", "p3-icc.bmp": "p3",
		"p3-cicp.png": "p3", "p3-gamma.png": "p3-gamma",
		"grey-icc.png": "grey", "grey-icc-alpha.png": "grey", "grey-gamma.png": "grey",
		"cmyk-icc.jpg": "cmyk",
	} {
		t.Run(name, func(t *testing.T) { checkColoursSurvive(t, name, shown) })
	}
}

func TestAProfileIsCarriedAsItIs(t *testing.T) {
	// This one takes three segments of a JPEG file, and leaves a TIFF file at an odd length.
	large := append(read(t, "profiles/p3.icc"), make([]byte, 150_001)...)
	binary.BigEndian.PutUint32(large, uint32(len(large)))
	stored := decode(t, "profiles/untagged.png")

	for _, extension := range []string{".png", ".jpg", ".tiff"} {
		var file bytes.Buffer
		if err := Encoders[extension].Encode(&file, stored, iccProfile(large)); err != nil {
			t.Fatal(err)
		}
		if got := ProfileOf(file.Bytes()).icc; !bytes.Equal(got, large) {
			t.Errorf("%s holds a profile of %d bytes, want %d", extension, len(got), len(large))
		}
		if got, err := Decode(file.Bytes(), DefaultLimit); err != nil || blockDistance(got, stored) > 2 {
			t.Errorf("%s has other values: %v", extension, err)
		}
	}
}

func TestPNGKeepsItsOwnChunks(t *testing.T) {
	for _, name := range []string{"p3-cicp.png", "p3-gamma.png", "grey-gamma.png", "srgb-gamma.png"} {
		data := read(t, "profiles/"+name)
		got := colourChunksOf(transcode(t, data, ".png"))
		for chunk, want := range colourChunksOf(data) {
			if !bytes.Equal(got[chunk], want) {
				t.Errorf("%s: %s is %x, want %x", name, chunk, got[chunk], want)
			}
		}
	}
}

func TestSRGBIsNotConverted(t *testing.T) {
	want := transcode(t, read(t, "profiles/untagged.png"), ".ppm")
	for _, name := range []string{"srgb-icc.png", "srgb-gamma.png"} {
		if !bytes.Equal(transcode(t, read(t, "profiles/"+name), ".ppm"), want) {
			t.Errorf("%s has other values as PPM", name)
		}
	}
}

func TestHDRIsToneMapped(t *testing.T) {
	// ITU-R BT.2408 puts an 18% grey card, at 26 cd/m², at 38% in both. That is 0.128 of white, or level 100 of sRGB.
	for _, transfer := range []int{transferPQ, transferHLG} {
		levels := &image.Gray{Pix: []uint8{0, 97, 255}, Stride: 3, Rect: image.Rect(0, 0, 3, 1)}
		converted, err := Profile{icc: codePointICC(9, transfer)}.ToSRGB(levels)
		if err != nil {
			t.Fatal(err)
		}
		if got := converted.(*image.Gray).Pix; got[0] != 0 || got[1] < 98 || got[1] > 103 || got[2] < 245 {
			t.Errorf("transfer %d: black, grey and the peak are %v", transfer, got)
		}
	}
}

func TestADamagedProfileIsAnErrorOrIgnored(t *testing.T) {
	random, photo := rand.New(rand.NewPCG(1, 2)), decode(t, "clean.png")
	refused := 0
	for range 300 {
		icc := read(t, "profiles/p3.icc")
		icc[random.IntN(len(icc))] = byte(random.Uint32())
		_, err := iccProfile(icc).ToSRGB(photo)
		if errors.Is(err, errBadProfile) {
			refused++
		} else if err != nil {
			t.Error(err)
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
