//go:build nodynamic || (linux && !android && !noopencl && (amd64 || arm64))

package picture

import (
	"bytes"
	"image"
	"image/color"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/cmd/anylane/internal/picture/heif"
	"github.com/anylane/anylane/vision"
)

func readKeepingAlpha(t *testing.T, data []byte) image.Image {
	t.Helper()
	photo, err := Read(data, true, DefaultLimit)
	if err != nil {
		t.Fatal(err)
	}
	return photo
}

// compareBlocks looks at six flat blocks, near each corner of each. Chroma is blurred at their very edges.
func compareBlocks(t *testing.T, got, want image.Image) {
	t.Helper()
	size := want.Bounds().Size()
	if got.Bounds() != want.Bounds() || (vision.FormatOf(got) == vision.Gray) != (vision.FormatOf(want) == vision.Gray) {
		t.Fatalf("got a %T of %v, want a %T of %v", got, got.Bounds(), want, want.Bounds())
	}
	const margin, slack = 3, 4 // the wrong matrix or range would make 15
	for _, corner := range []image.Point{{0, 0}, {1, 0}, {size.X - 1, 0}, {0, size.Y - 1}, {size.X - 1, size.Y - 1}} {
		if distance(got.At(corner.X, corner.Y), want.At(corner.X, corner.Y)) > 2*slack {
			t.Fatalf("%v is %v, want %v", corner, got.At(corner.X, corner.Y), want.At(corner.X, corner.Y))
		}
	}
	for block := range 6 {
		left, top := block%3*size.X/3, block/3*size.Y/2
		for _, x := range []int{left + margin, left + size.X/3 - 1 - margin} {
			for _, y := range []int{top + margin, top + size.Y/2 - 1 - margin} {
				if distance(got.At(x, y), want.At(x, y)) > slack {
					t.Fatalf("(%d, %d) is %v, want %v", x, y, color.NRGBAModel.Convert(got.At(x, y)), want.At(x, y))
				}
			}
		}
	}
}

func TestHEICAndAVIFAsPhonesSaveThem(t *testing.T) {
	files, _ := filepath.Glob("testdata/heif/*.[ha][ev]i[cf]")
	if len(files) < 30 {
		t.Fatalf("only found %q", files)
	}
	for _, file := range files {
		name := filepath.Base(file)
		t.Run(name, func(t *testing.T) {
			shown := name[:strings.IndexAny(name, "-.")]
			compareBlocks(t, readKeepingAlpha(t, read(t, "heif/"+name)), readKeepingAlpha(t, read(t, "heif/"+shown+".png")))
		})
	}
}

func TestHEIFWithAGeneralBrandOrATrailer(t *testing.T) {
	want := readKeepingAlpha(t, read(t, "heif/upright.png"))
	for _, name := range []string{"heif/upright.heic", "heif/upright.avif"} {
		data := read(t, name)
		compareBlocks(t, readKeepingAlpha(t, slices.Concat(data[:8], []byte("mif1"), data[12:])), want)
		compareBlocks(t, readKeepingAlpha(t, append(data, "what a phone appends to a motion photo"...)), want)
	}
}

func TestTheLimitHoldsForHEIF(t *testing.T) {
	const pixels Limit = 192 * 128
	for _, name := range []string{"upright.heic", "upright.avif", "upright-grid-turned.heic", "upright-grid-turned.avif"} {
		data := read(t, "heif/"+name)
		for _, limit := range []Limit{pixels - 1, pixels} {
			_, err := Decode(data, limit)
			early := limit.CheckFile(bytes.NewReader(data))
			if (err == nil) != (limit == pixels) || (early == nil) != (limit == pixels) {
				t.Errorf("%s with a limit of %d: %v, and from the header %v", name, limit, err, early)
			}
		}
	}
}

func TestHEIFThatIsCutShortIsRefused(t *testing.T) {
	for _, name := range []string{"upright.heic", "upright.avif", "upright-grid-turned.heic", "upright-grid-turned.avif"} {
		data := read(t, "heif/"+name)
		unwritten := slices.Clone(data)
		clear(unwritten[bytes.Index(data, []byte("mdat"))+4:])
		for _, broken := range [][]byte{data[:40], data[:len(data)/4], data[:len(data)-20], unwritten} {
			if _, err := Decode(broken, DefaultLimit); err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Errorf("%d of the %d bytes of %s: %v", len(broken), len(data), name, err)
			}
		}
	}
}

func TestAnyByteOfAContainerMayBeWrong(t *testing.T) {
	data := read(t, "heif/odd-turned-5.heic")
	refused := 0
	for i := range bytes.Index(data, []byte("mdat")) {
		for _, value := range []byte{0, 1, 0x80, 0xff} {
			broken := slices.Clone(data)
			broken[i] = value
			if _, err := heif.Parse(bytes.NewReader(broken)); err != nil {
				refused++
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestHEIFProfilesReachTheOutput(t *testing.T) {
	for _, name := range []string{"p3-icc.heic", "p3-icc-grid.heic", "p3-icc.avif", "p3-nclx.heic", "p3-nclx.avif"} {
		t.Run(name, func(t *testing.T) { checkColoursSurvive(t, name, "p3") })
	}
}
