// Package stepspec parses the text form of an image step, such as gaussian:5, for the command and the benchmarks.
//
// stepspec.go has the table of steps, and arguments.go reads the fields that follow a step's name.
package stepspec

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"image/color"
	"strings"

	"github.com/anylane/anylane/vision"
)

// Borders are the steps that set the border, by name.
func Borders() map[string]vision.Step {
	return map[string]vision.Step{
		"replicate": vision.ReplicateBorder(), "reflect": vision.ReflectBorder(),
		"constant": vision.ConstantBorder(color.Black),
	}
}

// A Form is how a step is written, and what it does.
type Form struct {
	Syntax, Meaning string
	parse           func(a *arguments) vision.Step
}

// Name returns the word that the step starts with.
func (f Form) Name() string {
	name, _, _ := strings.Cut(f.Syntax, ":")
	return strings.TrimSuffix(name, "[")
}

// Forms lists the steps that Parse knows.
var Forms = []Form{
	{"gaussian:N[:SIGMA]", "blur; the kernels for 3 and 5 are binomial", func(a *arguments) vision.Step {
		size := a.integer()
		if len(a.fields) > 0 {
			return vision.GaussianSigma(size, a.numbers(1)[0])
		}
		return vision.Gaussian(size)
	}},
	{"box:N", "the mean of a square", sized(vision.Box)},
	{"median:N", "its middle level", sized(vision.Median)},
	{"erode:N", "its lowest level", sized(vision.Erode)},
	{"dilate:N", "its highest level", sized(vision.Dilate)},
	{"sobel[:x|y|xy][:N]", "the size of the gradient; by default xy, the sum of both, and 3",
		func(a *arguments) vision.Step {
			along := direction(a)
			if len(a.fields) > 0 {
				return vision.Sobel(a.integer(), along)
			}
			return vision.Sobel(3, along)
		}},
	{"scharr[:x|y|xy]", "the same with Scharr's kernel", func(a *arguments) vision.Step { return vision.Scharr(direction(a)) }},
	{"convolve:WxH:K,K,...[:OFFSET]", "any kernel, row by row; a weight may be a fraction",
		func(a *arguments) vision.Step {
			size, offset := a.size(), 0.0
			kernel := a.numbers(size.X * size.Y)
			if len(a.fields) > 0 {
				offset = a.numbers(1)[0]
			}
			return vision.Convolve(size.X, size.Y, kernel, offset)
		}},
	{"threshold:LEVEL[:RULE]", "binary (the default), inverted, truncate, zero or zero-inverted",
		func(a *arguments) vision.Step {
			level := a.integer()
			if level < 0 || level > 255 {
				a.fail(errors.New("the level must be from 0 to 255"))
			}
			return vision.Threshold(uint8(level), keyword(a, map[string]vision.Rule{
				"binary": vision.Binary, "inverted": vision.BinaryInverted, "truncate": vision.Truncate,
				"zero": vision.ToZero, "zero-inverted": vision.ToZeroInverted,
			}, "binary"))
		}},
	{"resize:WxH[:METHOD]", "nearest, bilinear (the default), area, antialiased or bicubic", resizing(vision.Resize)},
	{"cover:WxH[:METHOD]", "cut the centre to those proportions, and resize it", resizing(vision.Cover)},
	{"letterbox:WxH[:METHOD]", "keep the proportions, between black bars",
		resizing(func(w, h int, m vision.Method) vision.Step {
			return vision.Letterbox(w, h, m, color.Black)
		})},
	{"crop:WxH:X,Y", "keep the part that starts there", func(a *arguments) vision.Step {
		part := image.Rectangle{Max: a.size()}
		return vision.Crop(part.Add(a.pair(",")))
	}},
	{"rotate:DEGREES", "clockwise, by a multiple of 90", sized(vision.Rotate)},
	{"mirror", "swap left and right", func(*arguments) vision.Step { return vision.Mirror() }},
	{"warp:WxH:A,B,C,D,E,F[:METHOD]", "move (x, y) to (Ax+By+C, Dx+Ey+F); nearest or bilinear",
		func(a *arguments) vision.Step {
			size, m := a.size(), a.numbers(6)
			return vision.Warp([6]float64(m), size.X, size.Y, a.method())
		}},
	{"convert:FORMAT", "gray, rgb or rgba", func(a *arguments) vision.Step {
		return vision.Convert(keyword(a, map[string]vision.Format{
			"gray": vision.Gray, "grey": vision.Gray, "rgb": vision.RGB, "rgba": vision.NRGBA,
		}, ""))
	}},
}

func direction(a *arguments) vision.Direction {
	return keyword(a, map[string]vision.Direction{"x": vision.X, "y": vision.Y, "xy": vision.X | vision.Y}, "xy")
}

func sized(step func(int) vision.Step) func(*arguments) vision.Step {
	return func(a *arguments) vision.Step { return step(a.integer()) }
}

func resizing(step func(width, height int, m vision.Method) vision.Step) func(*arguments) vision.Step {
	return func(a *arguments) vision.Step {
		size := a.size()
		return step(size.X, size.Y, a.method())
	}
}

// Parse reads a step such as gaussian:5. Each size in it must pass checkSize.
func Parse(text string, checkSize func(image.Point) error) (vision.Step, error) {
	fields := strings.Split(strings.ToLower(text), ":")
	var names []string
	for _, form := range Forms {
		names = append(names, form.Name())
		if form.Name() != fields[0] {
			continue
		}
		a := &arguments{fields: fields[1:], checkSize: checkSize}
		step := form.parse(a)
		if len(a.fields) > 0 {
			a.fail(fmt.Errorf("%q is not expected there", a.fields[0]))
		}
		if a.err == nil {
			a.err = check(step)
		}
		if a.err != nil {
			return step, fmt.Errorf("the step %q: %w; write %s", text, a.err, form.Syntax)
		}
		return step, nil
	}
	return vision.Step{}, fmt.Errorf("there is no step %q; expected one of %s", fields[0], strings.Join(names, ", "))
}

// MakesGrey reports whether a step that Parse accepts takes the colour out of an image.
func MakesGrey(text string) bool {
	return strings.EqualFold(text, "convert:gray") || strings.EqualFold(text, "convert:grey")
}

// check returns the mistake in a step's arguments, if any, without the words that say which step it is.
func check(step vision.Step) error {
	p, err := vision.Compile(vision.Gray, []vision.Step{step})
	return cmp.Or(errors.Unwrap(err), err, p.Close())
}
