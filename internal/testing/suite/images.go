package suite

import (
	"fmt"
	"image"
	"image/color"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
	"github.com/anylane/anylane/vision"
)

// RandomImage returns a random image that is mostly part of a larger one, with a stride and an odd corner. A
// third of its levels are black or white, where sums overflow.
func RandomImage(r *rand.Rand, format vision.Format, size image.Point) image.Image {
	corner, gap := image.Pt(r.IntN(4), r.IntN(4)), r.IntN(3)
	if r.IntN(3) == 0 {
		corner.X, gap = 0, 0
	}
	part := image.Rectangle{Max: size}.Add(corner)
	whole := image.Rectangle{Max: part.Max.Add(image.Pt(gap, 0))}
	levels := func(n int) []uint8 {
		all := make([]uint8, n)
		for i := range all {
			all[i] = uint8(min(max(r.IntN(384)-64, 0), 255))
		}
		return all
	}
	w, h := whole.Dx(), whole.Dy()
	switch format {
	case vision.Gray:
		return (&image.Gray{Pix: levels(w * h), Stride: w, Rect: whole}).SubImage(part)
	case vision.RGB, vision.BGR:
		return (&vision.Packed{Pix: levels(3 * w * h), Stride: 3 * w, Rect: whole,
			BGR: format == vision.BGR}).SubImage(part)
	case vision.RGBA:
		return (&image.RGBA{Pix: levels((4*w + gap) * h), Stride: 4*w + gap, Rect: whole}).SubImage(part)
	case vision.NRGBA:
		return (&image.NRGBA{Pix: levels(4 * w * h), Stride: 4 * w, Rect: whole}).SubImage(part)
	case vision.YCbCr:
		m := image.NewYCbCr(whole, image.YCbCrSubsampleRatio(r.IntN(6)))
		m.Y, m.Cb, m.Cr = levels(len(m.Y)), levels(len(m.Cb)), levels(len(m.Cr))
		return m.SubImage(part)
	}
	return vision.NewFrame(format, levels(w*h+(w+1)*(h+1)/2), w, h).SubImage(part)
}

// An imageCase is some steps, and by how many levels a device may differ from package ref.
type imageCase struct {
	format    vision.Format
	tolerance float64
	steps     []vision.Step
}

type imageCases map[string]imageCase

// add lists steps for each of some formats.
func (all imageCases) add(name string, formats []vision.Format, tolerance float64, steps ...vision.Step) {
	for _, f := range formats {
		all[name+"/"+f.String()] = imageCase{f, tolerance, steps}
	}
}

var (
	channelCounts = []vision.Format{vision.Gray, vision.RGB, vision.RGBA}
	everyFormat   = []vision.Format{
		vision.Gray, vision.RGB, vision.BGR, vision.RGBA, vision.NRGBA, vision.YCbCr,
		vision.NV21, vision.NV12, vision.NV21Full, vision.NV12Full,
	}
	teal    = color.NRGBA{20, 130, 150, 200}
	borders = map[string]vision.Step{
		"replicate": vision.ReplicateBorder(), "reflect": vision.ReflectBorder(),
		"constant": vision.ConstantBorder(teal),
	}
)

func (all imageCases) addFilters() {
	r := rand.New(rand.NewPCG(1, 2))
	noise := func(n int, scale float64) (weights []float64) {
		for range n {
			weights = append(weights, r.NormFloat64()*scale)
		}
		return weights
	}
	exact := map[string]vision.Step{
		"gaussian1": vision.Gaussian(1), "gaussian3": vision.Gaussian(3), "gaussian5": vision.Gaussian(5),
		"box3": vision.Box(3), "box5": vision.Box(5), "box9": vision.Box(9),
		"sobelx": vision.Sobel(3, vision.X), "sobel5": vision.Sobel(5, vision.X|vision.Y),
		"sobely7": vision.Sobel(7, vision.Y),
		"median3": vision.Median(3), "median5": vision.Median(5), "erode3": vision.Erode(3),
		"dilate7": vision.Dilate(7),
		"sharpen": vision.Convolve(3, 3, []float64{0, -1, 0, -1, 5, -1, 0, -1, 0}, 0),
		"emboss":  vision.Convolve(3, 1, []float64{-0.25, 0.5, 0.75}, -20),
		"nothing": vision.Convolve(1, 3, []float64{0, 0, 0}, 77),
	}
	rounded := map[string]vision.Step{
		"sigma": vision.GaussianSigma(9, 1.3), "any": vision.Convolve(5, 7, noise(35, 0.1), 100.3),
		"gaussian7": vision.Gaussian(7), "huge": vision.Convolve(3, 3, []float64{8: 1e12}, -5e11),
	}
	for border, first := range borders {
		for tolerance, steps := range []map[string]vision.Step{exact, rounded} {
			for name, step := range steps {
				all.add("filter/"+name+"/"+border, channelCounts, float64(tolerance), first, step)
			}
		}
		all.add("filter/median9/"+border, channelCounts[:1], 0, first, vision.Median(9))
		all.add("chain/filters/"+border, channelCounts, 0, first, vision.Gaussian(3), vision.Gaussian(5),
			vision.Erode(3),
			vision.Sobel(3, vision.X|vision.Y), vision.Threshold(90, vision.ToZero), vision.Median(3))
	}
	for rule := range vision.ToZeroInverted + 1 {
		all.add(fmt.Sprint("threshold/", rule), channelCounts, 0, vision.Threshold(uint8(255*int(rule)/4), rule))
	}
}

func (all imageCases) addGeometry() {
	for method, name := range []string{"nearest", "bilinear", "area", "antialiased", "bicubic"} {
		m := vision.Method(method)
		tolerance := 0.0
		if m == vision.Bilinear || m == vision.Area {
			tolerance = 1
		}
		for _, to := range []image.Point{{1, 1}, {13, 7}, {131, 23}, {200, 5}} {
			all.add(fmt.Sprintf("resize/%s/%dx%d", name, to.X, to.Y), channelCounts, tolerance,
				vision.Resize(to.X, to.Y, m))
		}
		all.add("resize/cover/"+name, channelCounts, tolerance, vision.Median(3), vision.Cover(70, 5, m),
			vision.Dilate(3))
		all.add("resize/letterbox/"+name, channelCounts, tolerance, vision.Letterbox(75, 21, m, teal))
	}
	all.add("resize/crop", channelCounts, 0, vision.Resize(150, 9, vision.Nearest),
		vision.Crop(image.Rect(3, 2, 140, 7)))
	for quarters := range 4 {
		all.add(fmt.Sprint("turn/", quarters), channelCounts, 0, vision.Rotate(90*quarters), vision.Mirror())
	}
	for border, first := range borders {
		for name, m := range map[string][6]float64{"tilt": {0.9, 0.13, 4.3, -0.03, 1.1, 5.2},
			"flip": {-3.1, 0, 110, 0.2, -2, 17}} {
			all.add("warp/nearest/"+name+"/"+border, channelCounts, 0, first, vision.Warp(m, 140, 23, vision.Nearest))
			all.add("warp/bilinear/"+name+"/"+border, channelCounts, 1, first, vision.Warp(m, 140, 23, vision.Bilinear))
		}
	}
}

func (all imageCases) addColours() {
	for _, to := range everyFormat[:5] {
		all.add("convert/"+to.String(), everyFormat, 1, vision.Convert(to))
	}
	mean, std := [3]float64{0.485, 0.456, 0.406}, [3]float64{0.229, 0.224, 0.225}
	for name, n := range map[string]vision.Normalisation{
		"planes": {Mean: mean, Std: std}, "pixels": {Mean: mean, Std: std, ChannelsLast: true, BGR: true},
		"uint8": {Type: tensor.Uint8, ChannelsLast: true},
		"int8":  {Type: tensor.Int8, Scale: 1.25, Mean: [3]float64{128, 9, 200}},
	} {
		all.add("normalise/"+name, channelCounts, 1e-5, vision.Normalise(n))
	}
	// Decoding and resizing may each be a level off.
	sources, n := []vision.Format{vision.NV21, vision.YCbCr}, vision.Normalisation{Scale: 1}
	all.add("chain/letterbox", sources, 2, vision.Letterbox(96, 40, vision.Bilinear, teal), vision.Normalise(n))
	all.add("chain/grey", sources, 3, vision.Cover(67, 3, vision.Antialiased), vision.Convert(vision.Gray),
		vision.Normalise(n))
	all.add("chain/turned", sources, 1, vision.Rotate(90), vision.Normalise(n))
}

// Images checks the steps of package vision on sizes from 1×1 to 4097×3. Unless the run is full, it takes only every
// nth case, and the largest sizes take turns.
func Images(t *testing.T, n int, options ...anylane.Option) {
	all := imageCases{}
	all.addFilters()
	all.addGeometry()
	all.addColours()
	full := os.Getenv("ANYLANE_TEST_FULL") != ""
	for i, name := range slices.Sorted(maps.Keys(all)) {
		if !full && i%n != 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			c := all[name]
			s := NewTestGraph(uint64(i))
			s.Public().Output("result", vision.Input(s.Public(), "image", c.format, c.steps...))
			model := s.Compile(t, options...)
			large := []image.Point{{4097, 3}, {3, 1025}, {262, 46}, {400, 10}, {45, 120}}
			if !full {
				large = large[i/n%len(large):][:1]
			}
			for _, size := range append([]image.Point{{1, 1}, {2, 3}, {1, 7}, {7, 1}, {37, 19}, {131, 5}}, large...) {
				if err := vision.Feed(s.Inputs, "image", RandomImage(s.Random, c.format, size)); err != nil {
					t.Fatal(err)
				}
				if err := s.comparePixels(t, model, c.tolerance); err != nil {
					t.Fatalf("%d×%d: %v", size.X, size.Y, err)
				}
			}
		})
	}
}

func (s *TestGraph) comparePixels(t *testing.T, model *anylane.Model, tolerance float64) error {
	_, expected, err := s.expected(t)
	if err != nil {
		return err
	}
	got, want := expected[0].Clone(), expected[0]
	for i := range got.Bytes() { // so that a level which is never written shows
		got.Bytes()[i] ^= 0x55
	}
	if err := model.RunInto(t.Context(), s.Inputs, anylane.Tensors{"result": got}); err != nil {
		return err
	}
	if got.String() != want.String() {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	wanted := ir.ToFloat64(want)
	for i, v := range ir.ToFloat64(got) {
		if !(math.Abs(v-wanted[i]) <= tolerance) {
			return fmt.Errorf("element %d of %v is %v, want %v within %v", i, want, v, wanted[i], tolerance)
		}
	}
	return nil
}
