package main

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/cmd/anylane/internal/picture"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/stepspec"
	"github.com/anylane/anylane/tensor"
)

// A colourFlag is a number for each of red, green and blue. One number stands for all three.
type colourFlag struct {
	values         [3]float64
	divisor, given bool
}

func (*colourFlag) Type() string     { return "R,G,B" }
func (c *colourFlag) String() string { return fmt.Sprint(c.values[0]) }

func (c *colourFlag) Set(text string) (err error) {
	fields := strings.Split(text, ",")
	if len(fields) != 1 && len(fields) != 3 {
		return errors.New("expected one number, or three with commas between them")
	}
	c.given = true
	for i := range c.values {
		if c.values[i], err = stepspec.ParseNumber(fields[i%len(fields)]); err != nil {
			return err
		}
		if c.divisor && c.values[i] == 0 {
			return errors.New("pixels cannot be divided by 0")
		}
	}
	return nil
}

// A scaleFlag is 0 until it is given.
type scaleFlag float64

func (scaleFlag) Type() string     { return "S" }
func (s scaleFlag) String() string { return fmt.Sprint(float64(s)) }

func (s *scaleFlag) Set(text string) error {
	value, err := stepspec.ParseNumber(text)
	*s = scaleFlag(value)
	if err == nil && value == 0 {
		return errors.New("expected a number other than 0")
	}
	return err
}

// preprocessFlags say how an image becomes a tensor.
type preprocessFlags struct {
	mean, std colourFlag
	scale     scaleFlag
	bgr, crop bool

	// Of the first photo that became a tensor:
	profile  picture.Profile
	channels int
	applied  *preprocessFlags // these, or those that the model's own normalisation came to
}

func (p *preprocessFlags) addFlags(cmd *cobra.Command) {
	p.std = colourFlag{values: [3]float64{1, 1, 1}, divisor: true}
	flags := cmd.Flags()
	flags.Var(&p.scale, "scale", "multiply pixels by this (default 1/255 for a float input, else 1)")
	flags.Var(&p.mean, "mean", "subtract this from pixels, after --scale")
	flags.Var(&p.std, "std", "divide pixels by this, after --mean")
	flags.BoolVar(&p.bgr, "bgr", false, "give the model blue first; --mean and --std stay in R,G,B order")
	flags.BoolVar(&p.crop, "crop", false, "resize an image by its shorter side and cut at the centre, not stretch it")
}

// quantisesPixels reports whether the flags turn pixels into the numbers that a quantised port's elements stand for,
// and not into the elements themselves.
func (p *preprocessFlags) quantisesPixels(port anylane.Port) bool {
	return port.Scale != 0 && p.scale != 0 && (p.scale != 1 || port.Type.Bits() > 8)
}

func (p *preprocessFlags) normalisation(port anylane.Port) picture.Normalisation {
	levels := picture.Normalisation{Scale: float64(p.scale), Mean: p.mean.values, Std: p.std.values, BGR: p.bgr}
	if p.scale == 0 {
		levels.Scale = 1
		if ir.IsFloat(port.Type) {
			levels.Scale = 1.0 / 255
		}
	}

	if p.quantisesPixels(port) {
		for i := range levels.Std {
			levels.Std[i] *= float64(port.Scale)
			levels.Mean[i] -= float64(port.ZeroPoint) * levels.Std[i]
		}
	} else if port.Scale != 0 && port.Type == tensor.Int8 && !p.mean.given {
		levels.Mean = [3]float64{128, 128, 128}
	}
	return levels
}

// withModelsOwn returns the flags that the model's own normalisation of an input comes to, unless any is given.
func (p *preprocessFlags) withModelsOwn(cmd *cobra.Command, port anylane.Port) (*preprocessFlags, error) {
	if len(port.Mean) == 0 || p.scale != 0 || p.mean.given || p.std.given {
		return p, nil
	}
	for _, list := range [][]float32{port.Mean, port.Std} {
		if len(list) != 1 && len(list) != 3 {
			return nil, fmt.Errorf("the model has a normalisation for %d channels; give --scale, --mean and --std", len(list))
		}
	}

	// The model's numbers are for pixels from 0 to 255, and in the order of its channels.
	own := *p
	own.scale = 1.0 / 255
	for channel := range 3 {
		colour := channel
		if p.bgr {
			colour = 2 - channel
		}
		own.mean.values[colour] = float64(port.Mean[channel%len(port.Mean)]) / 255
		own.std.values[colour] = float64(port.Std[channel%len(port.Std)]) / 255
	}
	if !ir.IsFloat(port.Type) && !own.suitsQuantisation(port) {
		return p, nil
	}
	note(cmd, "input %q: pixels become (value - %v) / %v, as the model says", port.Name, port.Mean, port.Std)
	return &own, nil
}

// suitsQuantisation reports whether normalised pixels about fill an integer input. Tools give such an input its pixels as
// they are, so that the metadata of many quantised models describes their float originals, and nobody has noticed.
func (p *preprocessFlags) suitsQuantisation(port anylane.Port) bool {
	const minLevels, maxOvershoot = 64, 0.1
	if port.Scale == 0 {
		return false
	}
	low, high := ir.IntegerRange(port.Type)
	margin := maxOvershoot * (high - low)
	levels := p.normalisation(port)
	for colour := range 3 {
		black := -levels.Mean[colour] / levels.Std[colour]
		white := black + 255*levels.Scale/levels.Std[colour]
		if black < low-margin || white > high+margin || white-black < minLevels {
			return false
		}
	}
	return true
}

// forOutput returns what to undo in an output that is saved as an image, and its colour profile. With the channels of the
// first photo, it is taken to be a version of that photo. With others it is a mask, a depth map or the like, which has
// neither that profile nor the model's own normalisation.
func (p *preprocessFlags) forOutput(port anylane.Port, output *tensor.Tensor) (picture.Normalisation, picture.Profile) {
	layout, err := picture.LayoutOf(output.Shape())
	if err != nil || layout.Channels != p.channels {
		return p.normalisation(port), picture.Profile{}
	}
	return p.applied.normalisation(port), p.profile
}

// tensorOf lays a photo out as an input wants it. The model gets the stored values, whatever their profile, since that
// is what Pillow and OpenCV gave it in training.
func (p *preprocessFlags) tensorOf(
	cmd *cobra.Command, file inputFile, port anylane.Port, limit picture.Limit,
) (*tensor.Tensor, error) {
	shape := port.Shape
	if port.AnyRank {
		shape = ir.UnknownShape(4)
	}
	layout, err := picture.LayoutOf(shape)
	if err != nil {
		return nil, fmt.Errorf("it is an image, but the input is %v: %w", port, err)
	}
	flags, err := p.withModelsOwn(cmd, port)
	if err != nil {
		return nil, err
	}
	if p.channels == 0 {
		p.profile, p.channels, p.applied = file.profile, layout.Channels, flags
	}

	layout.Limit = limit
	reals, err := layout.Tensor(file.photo, p.crop, flags.normalisation(port))
	if err != nil {
		return nil, err
	}
	if !ir.IsFloat(port.Type) {
		low, high := math.Inf(-1), math.Inf(1)
		if flags.quantisesPixels(port) {
			low, high = ir.IntegerRange(port.Type)
		}
		values := ir.Elements[float32](reals)
		for i, v := range values {
			values[i] = float32(min(max(math.Round(float64(v)), low), high))
		}
	}
	t, err := convert(reals, port.Type)
	if err != nil {
		return nil, fmt.Errorf("%w; set --scale, --mean and --std so that every pixel does", err)
	}
	return t, nil
}
