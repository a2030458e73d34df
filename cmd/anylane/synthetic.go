package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

const (
	defaultImageSide      = 224 // of an image
	defaultSequenceLength = 128 // of a sequence
)

// readOrSynthesise reads the inputs that a command line gives, and makes up the rest. They are the same every time.
func (f *inputFlags) readOrSynthesise(
	cmd *cobra.Command, model *anylane.Model, args []string,
) (anylane.Tensors, error) {
	in, ports, err := f.read(cmd, model, args)
	if err != nil {
		return nil, err
	}
	if err := assumeShapes(cmd, ports, in); err != nil {
		return nil, err
	}
	return in, f.synthesiseMissing(ports, in)
}

// assumeShapes gives each port a whole shape: that of its tensor, or else a guess.
func assumeShapes(cmd *cobra.Command, ports portList, given anylane.Tensors) error {
	sizes := dimensionSizes{}
	for i, p := range ports {
		if t := given[p.Name]; t != nil {
			sizes.learn(p, t.Shape())
			ports[i].Shape = t.Shape()
		}
	}

	var guessed portList
	for i, p := range ports {
		if given[p.Name] != nil {
			continue
		}
		if p.AnyRank {
			return fmt.Errorf("the model leaves the shape of input %q open; give it with --shape", p.Name)
		}
		sizes.apply(p)
		if slices.Contains(p.Shape, ir.Unknown) {
			ports[i].Shape = guessShape(p)
			sizes.learn(p, ports[i].Shape)
			guessed = append(guessed, ports[i])
		}
	}
	if len(guessed) > 0 {
		note(cmd, "assuming %v; --shape changes that", guessed)
	}
	return nil
}

// synthesiseMissing adds a tensor for each port that has none. The ports' shapes are whole.
func (f *inputFlags) synthesiseMissing(ports portList, in anylane.Tensors) error {
	random := newInputRandom()
	for _, p := range ports {
		if in[p.Name] != nil {
			continue
		}
		size, err := tensor.Size(p.Type, p.Shape...)
		if err == nil {
			err = f.limits.checkBytes(uint64(size))
		}
		if err != nil {
			return fmt.Errorf("input %q would be %v, which is too large to make up: %w", p.Name, p, err)
		}
		in[p.Name] = synthesise(p, random)
	}
	return nil
}

func newInputRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// guessShape guesses the open dimensions from their names and places.
func guessShape(p anylane.Port) []int {
	shape := slices.Clone(p.Shape)
	isImage := len(shape) == 4
	for axis, d := range p.Shape {
		name := strings.ToLower(p.DimNames[axis])
		switch {
		case d != ir.Unknown:
		case strings.Contains(name, "past") && !strings.Contains(name, "+"): // a KV cache starts empty
			shape[axis] = 0
		case strings.Contains(name, "seq") || strings.Contains(name, "len"):
			shape[axis] = defaultSequenceLength
		case axis == 0, strings.Contains(name, "batch"):
			shape[axis] = 1
		case axis == 1 && len(shape) == 3 && p.Shape[0] > 1: // a recurrent state has its batch second
			shape[axis] = 1
		case isImage && axis == 1 && p.Shape[3] != 1 && p.Shape[3] != 3:
			shape[axis] = 3
		case isImage:
			shape[axis] = defaultImageSide
		default:
			shape[axis] = defaultSequenceLength
		}
	}
	return shape
}

// synthesise fills an input with values that a model is likely to accept.
func synthesise(p anylane.Port, random *rand.Rand) *tensor.Tensor {
	t := ir.Zeros(p.Type, p.Shape...)
	value := func(int) float64 { return float64(random.IntN(2)) } // a row of any table, whatever the vocabulary
	named := func(pattern string) bool { return regexp.MustCompile("(?i)" + pattern).MatchString(p.Name) }
	switch {
	case named("mask"):
		value = func(int) float64 { return 1 }
	case ir.IsFloat(p.Type):
		value = func(int) float64 { return random.Float64() }
	case p.Type == tensor.Bool, named("type|segment"):
		return t
	case p.Type.Bits() == 8:
		value = func(int) float64 { return float64(random.IntN(256)) }
	case named("position") && len(p.Shape) > 0:
		value = func(i int) float64 { return float64(i % p.Shape[len(p.Shape)-1]) }
	case named("^sr$|sampl.*rate"):
		value = func(int) float64 { return 16000 }
	case t.Len() == 1: // a count, a size or a length
		value = func(int) float64 { return 1 }
	}

	values := pages.Make[float64](t.Len())
	for i := range values {
		values[i] = value(i)
	}
	ir.StoreFloats(t, values)
	return t
}

// withSyntheticHint adds a remedy to the failure of a first run.
func withSyntheticHint(err error, args []string) error {
	if len(args) > 0 || errors.Is(err, anylane.ErrLimit) {
		return err
	}
	return fmt.Errorf("%w\nThe inputs were made up. Give their shapes with --shape, or real ones as files", err)
}
