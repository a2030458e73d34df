package plan

import (
	"bytes"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// This file tells, for a lengthAnalysis, whether the contents of a value are affine, and whether a function keeps them so.

// samples is one value in each of the probes.
type samples [3]ir.Info

func (a *lengthAnalysis) samplesOf(id int) (s samples) {
	for i, p := range a.probes {
		s[i] = p.byID[id].Info
	}
	return s
}

// isSame reports whether a known value is the same in every probe.
func (s samples) isSame() bool {
	same := func(v ir.Info) bool {
		return slices.Equal(v.Shape, s[0].Shape) && bytes.Equal(v.Const.Bytes(), s[0].Const.Bytes())
	}
	return same(s[1]) && same(s[2])
}

// hasAffineContents reports whether a value is known, and is affine in the length and along the one axis that may grow.
func (a *lengthAnalysis) hasAffineContents(s samples) bool {
	if slices.ContainsFunc(s[:], func(v ir.Info) bool { return v.Const == nil }) {
		return false
	}
	if s.isSame() {
		return true
	}

	var growing []int
	for axis, d := range s[0].Shape {
		if d != s[2].Shape[axis] {
			growing = append(growing, axis)
		}
	}
	if len(growing) > 1 || s[0].Len() == 0 || s[2].Len() < s[0].Len() {
		return false
	}

	// The value is [outer, positions, inner]. Without a growing axis there is one position.
	outer, inner := 1, s[0].Len()
	if len(growing) == 1 {
		outer, inner = s[0].Shape[:growing[0]].Len(), s[0].Shape[growing[0]+1:].Len()
	}
	elements := [3][]float64{ir.ToFloat64(s[0].Const), ir.ToFloat64(s[1].Const), ir.ToFloat64(s[2].Const)}
	for line := range outer * inner {
		var lines [3]elementLine
		for i, all := range elements {
			positions := len(all) / outer / inner
			lines[i] = elementLine{all[line/inner*positions*inner+line%inner:], inner, positions}
		}
		slope := lines[2].slope()
		isStraight := !slices.ContainsFunc(lines[:], func(l elementLine) bool { return !l.hasSlope(slope) })
		if !isStraight || !a.isAffine(lines[0].at(0), lines[1].at(0), lines[2].at(0)) {
			return false
		}
	}
	return true
}

// An elementLine is the elements of a value along one axis.
type elementLine struct {
	elements      []float64
	stride, count int
}

func (l elementLine) at(i int) float64 { return l.elements[i*l.stride] }

func (l elementLine) slope() float64 {
	if l.count < 2 || l.at(1) == l.at(0) { // which may be infinite
		return 0
	}
	return l.at(1) - l.at(0)
}

func (l elementLine) hasSlope(slope float64) bool {
	for i := range l.count {
		if l.at(i) != l.at(0)+slope*float64(i) {
			return false
		}
	}
	return true
}

// isRegularChain is isRegular for element-wise functions, each of whose results must be affine by itself.
func (a *lengthAnalysis) isRegularChain(n *node, chain ir.Chain) bool {
	var values []samples
	for _, id := range n.in {
		values = append(values, a.samplesOf(id))
	}
	for _, link := range chain.Links {
		var args []samples
		for _, arg := range link.Args {
			args = append(args, values[arg])
		}
		result, isAffine := a.apply(link.Map, args...)
		isFixed := !slices.ContainsFunc(args, func(s samples) bool { return !s.isSame() })
		if !isAffine || !isFixed && !a.keepsToLine(link.Map, args) {
			return false
		}
		values = append(values, result)
	}
	return true
}

// apply computes an element-wise function in each probe, and reports whether the result is affine.
func (a *lengthAnalysis) apply(f ir.Map, args ...samples) (result samples, isAffine bool) {
	for i, p := range a.probes {
		var in []ir.Info
		for _, arg := range args {
			in = append(in, arg[i])
		}
		out, err := p.evaluate(f, in...)
		if err != nil {
			return result, false
		}
		result[i] = out[0]
	}
	return result, a.hasAffineContents(result)
}

// keepsToLine reports whether a function of affine arguments that is on a line at the probes stays on it between them.
func (a *lengthAnalysis) keepsToLine(f ir.Map, args []samples) bool {
	switch f.Func {
	case ir.Neg, ir.Add, ir.Sub, ir.Mul, ir.MulAdd, ir.Min, ir.Max, ir.Clamp, ir.Less, ir.LessEqual, ir.Where:
		return true
	case ir.Div, ir.Mod, ir.Rem:
		return args[1].isSame()
	case ir.And, ir.Or, ir.Xor, ir.Not:
		return args[0][0].Type == tensor.Bool
	case ir.Equal:
		return args[0][0].Type == tensor.Bool || a.neverCross(args[0], args[1])
	case ir.Cast:
		zero := ir.InfoOf(ir.Zeros(args[0][0].Type))
		if f.To == tensor.Bool {
			return zero.Type == tensor.Bool || a.neverCross(args[0], samples{zero, zero, zero})
		}
		// A half is exact only up to 2,048 and a bfloat16 up to 256, which does not matter for elements that are the same
		// at every length.
		_, isConstant := args[0].soleElement()
		return !ir.Is16BitFloat(f.To) || isConstant
	}
	return false
}

// neverCross reports whether the elements of two values are in the same order at every length.
func (a *lengthAnalysis) neverCross(x, y samples) bool {
	_, staysLess := a.apply(ir.Map{Func: ir.Less}, x, y)
	_, staysGreater := a.apply(ir.Map{Func: ir.Less}, y, x)
	return staysLess && staysGreater
}

// soleElement returns the one number that a known value holds everywhere and at every length, if there is one.
func (s samples) soleElement() (*tensor.Tensor, bool) {
	element := ir.Zeros(s[2].Type)
	copy(element.Bytes(), s[2].Const.Bytes())
	differs := func(v ir.Info) bool { return !isUniform(v.Const) || !bytes.HasPrefix(v.Const.Bytes(), element.Bytes()) }
	return element, !slices.ContainsFunc(s[:], differs)
}
