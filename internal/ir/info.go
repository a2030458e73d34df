package ir

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/anylane/anylane/tensor"
)

// Unknown stands for a dimension that only a run's inputs decide.
const Unknown = -1

// UnknownInt stands for such an element in the contents of a small integer tensor. Exporters write the extremes of
// int64 and their neighbours as the ends of slices, so it keeps clear of those.
const UnknownInt = math.MinInt64 / 3

// MaxRank bounds the dimensions of any value.
const MaxRank = 32

// A Shape lists dimensions, any of which may be Unknown.
type Shape []int

// Known reports whether every dimension is.
func (s Shape) Known() bool { return !slices.Contains(s, Unknown) }

// Len returns the number of elements, or Unknown. Infer has checked that it cannot overflow for any value's shape.
func (s Shape) Len() int {
	n := 1
	for _, d := range s {
		if d == Unknown {
			return Unknown
		}
		n *= d
	}
	return n
}

// Dim returns a dimension. A negative axis counts from the end.
func (s Shape) Dim(axis int) int {
	if axis < 0 {
		axis += len(s)
	}
	return s[axis]
}

func (s Shape) String() string {
	dims := make([]string, len(s))
	for i, d := range s {
		dims[i] = "?"
		if d != Unknown {
			dims[i] = strconv.Itoa(d)
		}
	}
	return "[" + strings.Join(dims, " ") + "]"
}

// UnknownShape returns a shape of which only the rank is known.
func UnknownShape(rank int) Shape { return slices.Repeat(Shape{Unknown}, rank) }

// Info is what is known about a value. The zero Info stands for an optional input that is left out.
type Info struct {
	Type     tensor.Type
	Unranked bool // not even the number of dimensions is known; Shape is nil
	// IsSequence marks a list of tensors; see SequenceInfo.
	IsSequence bool
	Shape      Shape
	Const      *tensor.Tensor // the contents, when all are known; never changed
	Partial    []int64        // else, for shape arithmetic, the contents with UnknownInt in the gaps; may be nil
}

// InfoOf describes a constant. A nil tensor gives the zero Info.
func InfoOf(t *tensor.Tensor) Info {
	return Info{Type: t.Type(), Shape: t.Shape(), Const: t}
}

// SequenceInfo describes a list of tensors. Package ref encodes one as a vector of bytes, and so has only tensors to deal
// with. The planner keeps it in another form, which no back end ever sees.
func SequenceInfo() Info { return Info{Type: tensor.Uint8, Shape: Shape{Unknown}, IsSequence: true} }

// Absent reports whether this is an optional input that is left out.
func (v Info) Absent() bool { return v.Type == 0 }

// Rank returns the number of dimensions, or Unknown.
func (v Info) Rank() int {
	if v.Unranked {
		return Unknown
	}
	return len(v.Shape)
}

// Len returns the number of elements, or Unknown.
func (v Info) Len() int {
	if v.Unranked {
		return Unknown
	}
	return v.Shape.Len()
}

// Dim returns a dimension, counting from the end when axis is negative. It is Unknown when there is no such axis.
func (v Info) Dim(axis int) int {
	if axis < 0 {
		axis += len(v.Shape)
	}
	if axis < 0 || axis >= len(v.Shape) {
		return Unknown
	}
	return v.Shape[axis]
}

// Like describes another value of the same type and shape.
func (v Info) Like() Info {
	return Info{Type: v.Type, Shape: v.Shape, Unranked: v.Unranked, IsSequence: v.IsSequence}
}

// WithType describes another value of the same shape.
func (v Info) WithType(t tensor.Type) Info {
	return Info{Type: t, Shape: v.Shape, Unranked: v.Unranked}
}

// Ints returns the contents of a short int32 or int64 tensor, with UnknownInt for each element that is not known.
// It fails when not even their number is known. The caller must not change them.
func (v Info) Ints() ([]int64, bool) {
	switch n := v.Len(); {
	case v.Const != nil && v.Type == tensor.Int64:
		ints, err := tensor.Data[int64](v.Const)
		return ints, err == nil
	case v.Const != nil:
		int32s, err := tensor.Data[int32](v.Const)
		ints := make([]int64, len(int32s))
		for i, e := range int32s {
			ints[i] = int64(e)
		}
		return ints, err == nil
	case v.Partial != nil:
		return v.Partial, true
	case IsIndex(v.Type) && n != Unknown && n <= 2*MaxRank:
		return slices.Repeat([]int64{UnknownInt}, n), true
	}
	return nil, false
}

// KnownInts is Ints for a caller that needs every element.
func (v Info) KnownInts() ([]int64, bool) {
	ints, ok := v.Ints()
	return ints, ok && (v.Const != nil || !slices.Contains(ints, UnknownInt))
}

func (v Info) String() string {
	if v.Unranked {
		return fmt.Sprintf("%v[...]", v.Type)
	}
	return fmt.Sprintf("%v%v", v.Type, v.Shape)
}

// Spatial returns the dimensions between the first and the last.
func (s Shape) Spatial() Shape { return s[1 : len(s)-1] }
