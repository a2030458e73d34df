package ir

import (
	"math"

	"github.com/anylane/anylane/tensor"
)

// ElementSize returns the bytes in one element.
func ElementSize(t tensor.Type) int { return t.Bits() / 8 }

// IsFloat reports whether t is a floating-point type.
func IsFloat(t tensor.Type) bool {
	return t == tensor.Float32 || t == tensor.Float64 || Is16BitFloat(t)
}

// Is16BitFloat reports whether t is float16 or bfloat16, in which values are stored but seldom computed.
func Is16BitFloat(t tensor.Type) bool { return t == tensor.Float16 || t == tensor.BFloat16 }

// IsSigned reports whether t is a signed integer type.
func IsSigned(t tensor.Type) bool { return t >= tensor.Int8 && t <= tensor.Int64 }

// IsUnsigned reports whether t is an unsigned integer type.
func IsUnsigned(t tensor.Type) bool { return t >= tensor.Uint8 && t <= tensor.Uint64 }

// IsInteger reports whether t is an integer type.
func IsInteger(t tensor.Type) bool { return IsSigned(t) || IsUnsigned(t) }

// Is8Bit reports whether t is an integer type of 8 bits.
func Is8Bit(t tensor.Type) bool { return t == tensor.Int8 || t == tensor.Uint8 }

// IntegerRange returns the least and the greatest value of an integer type.
func IntegerRange(t tensor.Type) (low, high float64) {
	if IsSigned(t) {
		low = -math.Ldexp(1, t.Bits()-1)
	}
	return low, low + math.Ldexp(1, t.Bits()) - 1
}

// IsIndex reports whether t can hold dimensions, axes and indices.
func IsIndex(t tensor.Type) bool { return t == tensor.Int32 || t == tensor.Int64 }

// A TypeConstraint is a set of element types that an input accepts.
type TypeConstraint struct {
	Name     string // for messages
	Contains func(tensor.Type) bool
}

// SameType is the zero constraint, which accepts only the type of an op's first input.
var SameType TypeConstraint

// The common constraints.
var (
	AnyType      = TypeConstraint{"a tensor", func(t tensor.Type) bool { return t.Bits() > 0 }}
	NumberTypes  = TypeConstraint{"a number type", func(t tensor.Type) bool { return IsFloat(t) || IsInteger(t) }}
	FloatTypes   = TypeConstraint{"a floating-point type", IsFloat}
	IntegerTypes = TypeConstraint{"an integer type", IsInteger}
	IndexTypes   = TypeConstraint{"int32 or int64", IsIndex}
	bitwiseTypes = TypeConstraint{"an integer type or bool", func(t tensor.Type) bool {
		return IsInteger(t) || t == tensor.Bool
	}}
	boolType = OnlyType(tensor.Bool)
)

// OnlyType accepts one type.
func OnlyType(want tensor.Type) TypeConstraint {
	return TypeConstraint{want.String(), func(t tensor.Type) bool { return t == want }}
}
