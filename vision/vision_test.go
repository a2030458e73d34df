package vision_test

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
	. "github.com/anylane/anylane/vision" //nolint:staticcheck // the tables of steps read better so
)

// The shared suite holds each device to package ref, and bench/images.py holds the CPU to OpenCV and Pillow.

func noise(format Format, width, height int) image.Image {
	return suite.RandomImage(rand.New(rand.NewPCG(uint64(width), uint64(height))), format, image.Pt(width, height))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compile(t *testing.T, format Format, steps ...Step) *Pipeline {
	t.Helper()
	p, err := Compile(format, steps)
	check(t, err)
	t.Cleanup(func() { check(t, p.Close()) })
	return p
}

func apply(t *testing.T, m image.Image, steps ...Step) image.Image {
	t.Helper()
	out, err := compile(t, FormatOf(m), steps...).Apply(t.Context(), m)
	check(t, err)
	return out
}

// alike compares two images through their At methods, from the corner of each.
func alike(t *testing.T, got, want image.Image, levels int) {
	t.Helper()
	a, b := got.Bounds(), want.Bounds()
	if a.Size() != b.Size() {
		t.Fatalf("got %v, want %v", a.Size(), b.Size())
	}
	for i := range a.Dx() * a.Dy() {
		x, y := i%a.Dx(), i/a.Dx()
		p := color.RGBAModel.Convert(got.At(a.Min.X+x, a.Min.Y+y)).(color.RGBA)
		q := color.RGBAModel.Convert(want.At(b.Min.X+x, b.Min.Y+y)).(color.RGBA)
		for _, pair := range [][2]uint8{{p.R, q.R}, {p.G, q.G}, {p.B, q.B}, {p.A, q.A}} {
			if int(max(pair[0], pair[1])-min(pair[0], pair[1])) > levels {
				t.Fatalf("%T to %T: (%d, %d) is %v, want %v", want, got, x, y, p, q)
			}
		}
	}
}

func TestConvertingKeepsTheColours(t *testing.T) {
	var all []image.Image
	for format := Gray; format <= NV12Full; format++ {
		all = append(all, noise(format, 67, 5), noise(format, 6, 7))
	}
	for ratio := range image.YCbCrSubsampleRatio410 + 1 {
		for _, bounds := range []image.Rectangle{image.Rect(3, 1, 80, 6), image.Rect(-5, -3, 6, 4)} {
			m := image.NewYCbCr(bounds, ratio)
			for _, plane := range [][]byte{m.Y, m.Cb, m.Cr} {
				copy(plane, noise(Gray, 999, 1).(*image.Gray).Pix)
			}
			all = append(all, m)
		}
	}
	bounds := image.Rect(-2, 3, 9, 8)
	for _, m := range []draw.Image{
		image.NewPaletted(bounds, palette.Plan9), image.NewGray16(bounds), image.NewCMYK(bounds),
		image.NewNRGBA64(bounds),
	} {
		draw.Draw(m, bounds, noise(RGB, 20, 20), image.Pt(4, 4), draw.Src)
		all = append(all, m)
	}
	for _, m := range all {
		alike(t, apply(t, m, Convert(RGBA)), m, 1)
		opaque := apply(t, m, Convert(RGB))
		if FormatOf(m) != RGBA && FormatOf(m) != NRGBA {
			alike(t, apply(t, m, Convert(BGR), Convert(NRGBA)), opaque, 0)
		}
	}
	translucent := apply(t, noise(NRGBA, 9, 9), Convert(RGBA))
	alike(t, apply(t, translucent, Convert(NRGBA)), translucent, 1)
}

func TestGaussiansAreBinomialAndRoundToNearest(t *testing.T) {
	m := noise(Gray, 300, 9).(*image.Gray)
	for _, line := range [][]int{{1, 2, 1}, {1, 4, 6, 4, 1}} {
		r, want := len(line)/2, image.NewGray(m.Rect)
		for i := range want.Pix {
			at, sum := m.Rect.Min.Add(image.Pt(i%300, i/300)), 0
			for j := range len(line) * len(line) {
				x := min(max(at.X+j%len(line)-r, m.Rect.Min.X), m.Rect.Max.X-1)
				y := min(max(at.Y+j/len(line)-r, m.Rect.Min.Y), m.Rect.Max.Y-1)
				sum += line[j%len(line)] * line[j/len(line)] * int(m.GrayAt(x, y).Y)
			}
			want.Pix[i] = uint8((sum + 1<<(4*r-1)) >> (4 * r))
		}
		alike(t, apply(t, m, Gaussian(len(line))), want, 0)
	}
}

// An image without gaps between its rows takes another path on the CPU.
func TestWholeImagesAreFilteredLikeParts(t *testing.T) {
	for _, format := range []Format{Gray, RGB, NRGBA} {
		for _, border := range []Step{ReplicateBorder(), ReflectBorder(), ConstantBorder(color.Gray{99})} {
			for _, step := range []Step{Erode(3), Dilate(3), Median(3), Median(5), Dilate(7), Gaussian(3), Box(9)} {
				p := compile(t, format, border, step)
				for _, size := range []image.Point{{9, 12}, {70, 61}, {1500, 13}} {
					part := apply(t, noise(format, size.X+1, size.Y)).(interface {
						SubImage(image.Rectangle) image.Image
					}).SubImage(image.Rectangle{Max: size})
					got, errGot := p.Apply(t.Context(), apply(t, part))
					want, errWant := p.Apply(t.Context(), part)
					check(t, errors.Join(errGot, errWant))
					if !reflect.DeepEqual(got, want) {
						alike(t, got, want, 0)
					}
				}
			}
		}
	}
}

func TestGeometry(t *testing.T) {
	m := &image.Gray{Pix: []uint8{1, 2, 3, 4, 5, 6, 7, 8}, Stride: 4, Rect: image.Rect(5, 5, 9, 7)}
	nine := color.Gray{9}
	for i, c := range []struct {
		steps []Step
		want  []uint8
	}{
		{nil, m.Pix},
		{[]Step{Rotate(90)}, []uint8{5, 1, 6, 2, 7, 3, 8, 4}},
		{[]Step{Rotate(-90)}, []uint8{4, 8, 3, 7, 2, 6, 1, 5}},
		{[]Step{Rotate(540), Mirror()}, []uint8{5, 6, 7, 8, 1, 2, 3, 4}},
		{[]Step{Crop(image.Rect(1, 1, 3, 2))}, []uint8{6, 7}},
		{[]Step{Cover(2, 2, Bilinear)}, []uint8{2, 3, 6, 7}},
		{[]Step{Letterbox(2, 4, Area, nine)}, []uint8{9, 9, 4, 6, 9, 9, 9, 9}},
		{[]Step{ConstantBorder(nine), Warp([6]float64{1, 0, 1, 0, 1, -1}, 3, 2, Nearest)}, []uint8{9, 5, 6, 9, 9, 9}},
	} {
		if got := apply(t, m, c.steps...).(*image.Gray).Pix; !bytes.Equal(got, c.want) {
			t.Errorf("case %d: got %v, want %v", i, got, c.want)
		}
	}
}

func TestShrinkingVeryFarKeepsTheLevel(t *testing.T) {
	const n = 900_000
	for _, size := range []image.Point{{n, 1}, {1, n}} {
		m := &image.Gray{Pix: bytes.Repeat([]byte{200}, n), Stride: size.X, Rect: image.Rectangle{Max: size}}
		for _, method := range []Method{Area, Antialiased} {
			if got := apply(t, m, Resize(1, 1, method)).(*image.Gray).Pix[0]; got != 200 {
				t.Errorf("method %d turns %v pixels of 200 into %d", method, size, got)
			}
		}
	}
}

func TestOpaquePhotosStayOpaque(t *testing.T) {
	photo := apply(t, noise(RGB, 40, 5), Convert(RGBA))
	for i, step := range []Step{
		Sobel(3, X|Y), Threshold(200, BinaryInverted), Convolve(3, 1, []float64{-1, 0, 1}, 128), Erode(3), Gaussian(9),
		Letterbox(9, 9, Bicubic, nil), Scharr(X),
	} {
		if !apply(t, photo, ConstantBorder(nil), step).(*image.RGBA).Opaque() {
			t.Errorf("step %d lets the background through", i)
		}
	}
}

func TestChannel(t *testing.T) {
	for _, format := range []Format{RGB, BGR, NRGBA, NV21} {
		for _, width := range []int{1, 37, 301} {
			m := noise(format, width, 3)
			for index := range 3 {
				got := apply(t, m, Channel(index)).(*image.Gray)
				decoded := apply(t, m)
				for i, level := range got.Pix {
					c := color.NRGBAModel.Convert(decoded.At(i%width, i/width)).(color.NRGBA)
					want := []uint8{c.R, c.G, c.B}
					if format == BGR {
						slices.Reverse(want)
					}
					if level != want[index] {
						t.Fatalf("%v, %d wide: pixel %d of channel %d is %d, want %d", format, width, i, index, level, want[index])
					}
				}
			}
		}
	}
}

func TestSubImagesAreNotCopied(t *testing.T) {
	g := graph.New()
	g.Output("y", Input(g, "x", NV21, Letterbox(32, 32, Bilinear, nil), Gaussian(3), Normalise(Normalisation{})))
	model, err := anylane.Compile(g)
	check(t, err)
	defer model.Close()
	in, frame := anylane.Tensors{}, noise(NV21, 99, 41).(*Frame)
	check(t, Feed(in, "x", frame))
	steps, err := model.Profile(t.Context(), in)
	check(t, err)
	if len(steps) != 1 || &in["x.nv21"].Bytes()[0] != &frame.Luma[0] {
		t.Errorf("the frame took the steps %v", steps)
	}
}

func TestApplyIntoChangesOnlyItsDestination(t *testing.T) {
	p := compile(t, NRGBA, Gaussian(5))
	part := image.Rect(10, 10, 150, 30)
	for _, to := range []image.Point{{}, {3, 2}, {145, 0}, {0, 25}} {
		whole := apply(t, noise(NRGBA, 300, 60)).(*image.NRGBA)
		want, blurred := bytes.Clone(whole.Pix), apply(t, whole.SubImage(part), Gaussian(5)).(*image.NRGBA)
		for y := range part.Dy() {
			copy(want[whole.PixOffset(part.Min.X+to.X, part.Min.Y+to.Y+y):],
				blurred.Pix[y*blurred.Stride:][:blurred.Stride])
		}
		check(t, p.ApplyInto(t.Context(), whole.SubImage(part.Add(to)), whole.SubImage(part)))
		if !bytes.Equal(whole.Pix, want) {
			t.Errorf("moving by %v gives another picture", to)
		}
	}
}

func TestGoroutinesShareAPipeline(t *testing.T) {
	steps := []Step{Median(3), Resize(700, 500, Antialiased), Gaussian(5), Dilate(3)}
	alone, err := Compile(YCbCr, steps, anylane.Threads(1))
	check(t, err)
	defer alone.Close()
	shared := compile(t, YCbCr, steps...)
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() {
			m := noise(YCbCr, 200+i, 300)
			got, errGot := shared.Apply(t.Context(), m)
			want, errWant := alone.Apply(t.Context(), m)
			if err := errors.Join(errGot, errWant); err != nil ||
				!bytes.Equal(got.(*image.RGBA).Pix, want.(*image.RGBA).Pix) {
				t.Errorf("threads change the result: %v", err)
			}
		})
	}
	group.Wait()
}

func TestAPipelineAndAModelCompileAsOne(t *testing.T) {
	network, err := anylane.Read(testenv.Shared(t, "models", "squeezenet", "model.onnx"))
	check(t, err)
	steps, frame := []Step{Cover(224, 224, Bilinear), Normalise(Normalisation{})}, noise(NV21, 321, 243)
	g := graph.New()
	g.Output("scores", g.Call(network, Input(g, "frame", NV21, steps...))[0])
	joined, err := anylane.Compile(g)
	check(t, err)
	defer joined.Close()
	in := anylane.Tensors{}
	check(t, Feed(in, "frame", frame))
	got, err := joined.Run(t.Context(), in)
	check(t, err)

	apart, err := anylane.Compile(network)
	check(t, err)
	defer apart.Close()
	x, err := compile(t, NV21, steps...).Tensor(t.Context(), frame)
	check(t, err)
	want, err := apart.Run(t.Context(), anylane.Tensors{apart.Inputs()[0].Name: x})
	check(t, err)
	check(t, suite.Compare(got["scores"], want[apart.Outputs()[0].Name], 1e-5))

	profile, err := joined.Profile(t.Context(), in)
	check(t, err)
	if slices.ContainsFunc(profile[:2], func(s anylane.Step) bool { return s.Kernel == "transpose" }) {
		t.Errorf("the image is turned channels-first and back: %v", profile[:2])
	}
}

func says(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got the error %v, want one with %q", err, phrase)
	}
}

func TestMistakesInStepsAreNamed(t *testing.T) {
	for phrase, step := range map[string]Step{
		"step 2, Gaussian: the size is 4":  Gaussian(4),
		"the size is -3":                   Box(-3),
		"the size is 11":                   Median(11),
		"sigma is NaN":                     GaussianSigma(3, math.NaN()),
		"the direction is 0":               Sobel(3, 0),
		"has no channel 4":                 Channel(4),
		"needs 9 weights, got 2":           Convolve(3, 3, []float64{1, 2}, 0),
		"the window is 2×1":                Convolve(2, 1, []float64{1, 2}, 0),
		"the kernel holds +Inf":            Convolve(1, 1, []float64{math.Inf(1)}, 0),
		"no rule numbered 9":               Threshold(1, 9),
		"the size is 0×5":                  Resize(0, 5, Area),
		"no method of resizing numbered 7": Cover(5, 5, 7),
		"from (-1,0) do not lie inside":    Crop(image.Rect(-1, 0, 3, 3)),
		"45 degrees":                       Rotate(45),
		"has no inverse":                   Warp([6]float64{1, 2, 0, 2, 4, 0}, 5, 5, Bilinear),
		"pixels away":                      Warp([6]float64{1, 0, 1e12, 0, 1, 0}, 5, 5, Bilinear),
		"Nearest or Bilinear":              Warp([6]float64{1, 0, 0, 0, 1, 0}, 5, 5, Area),
		"cannot convert to NV21":           Convert(NV21),
		"the type is int32":                Normalise(Normalisation{Type: tensor.Int32}),
		"step 2 is the zero Step":          {},
	} {
		_, err := Compile(RGB, []Step{Mirror(), step})
		says(t, err, phrase)
	}
	_, err := Compile(0, nil)
	says(t, err, "Format(0) is not a format")
	g := graph.New()
	g.Output("y", Input(g, "x", Gray, Normalise(Normalisation{}), Mirror()))
	says(t, anylane.Validate(g), "Input at vision_test.go")
	says(t, anylane.Validate(g), "nothing can follow Normalise")
	g = graph.New()
	g.Output("y", Apply(g, g.Input("x", tensor.Uint8, 4, 4, 3), Gray, Mirror()))
	says(t, anylane.Validate(g), "not an image in Gray")
}

func TestBadImagesAreRefused(t *testing.T) {
	ctx, bounds := t.Context(), image.Rect(0, 0, 4, 4)
	p, good := compile(t, Gray, Crop(bounds)), image.NewGray(bounds)
	for phrase, m := range map[string]image.Image{
		"it is nil":                        nil,
		"the image: it is nil":             (*image.Gray)(nil),
		"it is 0×0":                        &image.Gray{},
		"expected sides from 1":            image.White,
		"its stride is -4":                 &image.Gray{Pix: good.Pix, Stride: -4, Rect: bounds},
		"15 bytes are too few":             &image.Gray{Pix: good.Pix[1:], Stride: 4, Rect: bounds},
		"16 bytes are too few":             &image.Gray{Pix: good.Pix, Stride: math.MaxInt, Rect: bounds},
		"7 bytes are too few":              NewFrame(NV21, make([]byte, 23), 4, 4),
		"a Frame of RGB":                   NewFrame(RGB, make([]byte, 24), 4, 4),
		"is RGBA, but the pipeline was":    image.NewRGBA(bounds),
		"do not lie inside an image of sh": image.NewGray(bounds.Inset(1)),
	} {
		_, err := p.Apply(ctx, m)
		says(t, err, phrase)
	}
	says(t, p.ApplyInto(ctx, nil, good), "the destination: it is nil")
	says(t, p.ApplyInto(ctx, image.NewGray16(bounds), good), "a *image.Gray16 cannot hold the result")
	says(t, p.ApplyInto(ctx, image.NewGray(bounds.Inset(1)), good), "it is 2×2, but the result is 4×4")
	says(t, p.ApplyInto(ctx, &image.Gray{Stride: 4, Rect: bounds}, good), "0 bytes are too few")
	says(t, p.TensorInto(ctx, new(tensor.Tensor), good), "end it with Normalise")
	_, err := compile(t, Gray, Normalise(Normalisation{})).Apply(ctx, good)
	says(t, err, "call Tensor")

	if vast, err := Compile(RGBA, []Step{Resize(1<<24, 1<<24, Nearest)}); err == nil {
		_, err = vast.Apply(ctx, image.NewRGBA(bounds))
		says(t, errors.Join(err, vast.Close()), "")
	}

	ended, cancel := context.WithCancel(ctx)
	cancel()
	if !errors.Is(p.ApplyInto(ended, good, good), context.Canceled) {
		t.Error("a run outlived its context")
	}
	check(t, p.Close())
	if !errors.Is(p.ApplyInto(ctx, good, good), anylane.ErrClosed) {
		t.Error("a closed pipeline ran")
	}
}

func TestAPipelineThatDidNotCompileIsAnError(t *testing.T) {
	m := noise(Gray, 2, 2)
	for _, p := range []*Pipeline{nil, {}} {
		_, applied := p.Apply(t.Context(), m)
		_, made := p.Tensor(t.Context(), m)
		for _, err := range []error{applied, made, p.ApplyInto(t.Context(), m, m)} {
			if err == nil || !strings.Contains(err.Error(), "Compile") {
				t.Errorf("got %v", err)
			}
		}
		check(t, p.Close())
	}
}
