package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/spf13/cobra"
)

// A shapeFlag holds shapes by the name of an input, and single sizes by the name of a dimension. The name "" stands for
// the first input.
type shapeFlag map[string][]int

func (s *shapeFlag) addFlag(cmd *cobra.Command) {
	*s = shapeFlag{}
	cmd.Flags().Var(s, "shape",
		"an input's shape, as x=1x3x224x224, even if the model has fixed another, or a named dimension's size, as batch=8; "+
			"may be repeated")
}

func (shapeFlag) Type() string   { return "NAME=DIMS" }
func (shapeFlag) String() string { return "" }

func (s shapeFlag) Set(text string) error {
	split := strings.LastIndex(text, "=")
	name := text[:max(split, 0)]
	shape := []int{}
	if dims := strings.NewReplacer("X", "x", "×", "x", ",", "x").Replace(text[split+1:]); dims != "" {
		for field := range strings.SplitSeq(dims, "x") {
			d, err := strconv.Atoi(strings.TrimSpace(field))
			if err != nil || d < 0 {
				return errors.New("expected NAME=1x3x224x224")
			}
			shape = append(shape, d)
		}
	}
	s[name] = shape
	return nil
}

func (s shapeFlag) nameFirstInput(ports portList) {
	if shape, ok := s[""]; ok && len(ports) > 0 {
		s[ports[0].Name] = shape
		delete(s, "")
	}
}

// overrides returns the options that load a model with the sizes that the flag gives in place of fixed ones.
func (s shapeFlag) overrides(cmd *cobra.Command, ports portList) (options []anylane.Option) {
	s.nameFirstInput(ports)
	for _, p := range ports {
		shape, isGiven := s[p.Name]
		mayHaveRank := len(shape) == len(p.Shape) || len(p.Shape) == 0
		if isGiven && mayHaveRank && !shapeFits(p, shape) {
			note(cmd, "input %q is %v; loading the model for %v instead", p.Name, p, shape)
			options = append(options, anylane.InputShape(p.Name, shape...))
		}
	}
	return options
}

// constrain fixes the dimensions that the flag gives, and every other dimension that has the same name as one of those.
func (s shapeFlag) constrain(ports portList) (portList, error) {
	s.nameFirstInput(ports)

	sizes := dimensionSizes{}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		shape := s[name]
		i := slices.IndexFunc(ports, func(p anylane.Port) bool { return p.Name == name })
		switch {
		case i >= 0 && !shapeFits(ports[i], shape):
			return nil, fmt.Errorf("--shape gives input %q the shape %v, expected %v", name, shape, ports[i])
		case i >= 0:
			sizes.learn(ports[i], shape)
			ports[i].Shape = slices.Clone(shape)
			if ports[i].AnyRank {
				ports[i].AnyRank, ports[i].DimNames = false, make([]string, len(shape))
			}
		case len(shape) == 1 && ports.hasDimension(name):
			sizes[name] = shape[0]
		default:
			return nil, usageErrorf("--shape names %q, which is neither an input nor a dimension; the model has %v",
				name, ports)
		}
	}

	for _, p := range ports {
		sizes.apply(p)
	}
	return ports, nil
}

func (l portList) hasDimension(name string) bool {
	return slices.ContainsFunc(l, func(p anylane.Port) bool { return slices.Contains(p.DimNames, name) })
}

func shapeFits(p anylane.Port, shape []int) bool {
	return p.AnyRank || slices.EqualFunc(p.Shape, shape, func(want, got int) bool {
		return want == ir.Unknown || want == got
	})
}

// dimensionSizes holds what is known of the dimensions that a model names.
type dimensionSizes map[string]int

func (sizes dimensionSizes) learn(p anylane.Port, shape []int) {
	for axis, name := range p.DimNames {
		// Some exporters call every open dimension "?".
		if name != "" && name != "?" && axis < len(shape) {
			sizes[name] = shape[axis]
		}
	}
}

func (sizes dimensionSizes) apply(p anylane.Port) {
	for axis, name := range p.DimNames {
		if size, ok := sizes[name]; ok && p.Shape[axis] == ir.Unknown {
			p.Shape[axis] = size
		}
	}
}
