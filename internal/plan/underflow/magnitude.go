package underflow

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

const (
	// smallLimit is the size below which a value counts as small. Half precision starts to lose digits at 2⁻¹⁴, and
	// most elements are a few times smaller than the estimate.
	smallLimit = 0x1p-12
	// negligible bounds estimates from below, so that a long product of small factors never becomes 0.
	negligible = 0x1p-200
)

// A magnitude is a rough estimate of how large the elements of a value are. Inputs are taken to be about 1.
type magnitude struct {
	// smallest and largest are the sizes in the smallest channel that is not all zeros, and in the largest.
	smallest, largest float64
	// nearZero says that elements may lie arbitrarily near 0 and still mean something, as probabilities and inputs do.
	// The result of a layer with a bias comes that near only by cancellation, which has already cost it its digits. For
	// a constant, it says that the constant has zeros, or is small.
	nearZero bool
	// unscaled says that elements may be far larger than the estimate, because no layer lies between them and an input.
	unscaled bool
	// inverse marks the reciprocal of a value that may be tiny, which amplifies whatever it multiplies.
	inverse  bool
	constant bool
	negative bool // some element of a constant is negative
}

var (
	ordinary    = magnitude{smallest: 1, largest: 1}
	probability = magnitude{smallest: 1, largest: 1, nearZero: true}
	unknown     = magnitude{smallest: 1, largest: 1, nearZero: true, unscaled: true}
)

// small reports whether the whole value is near the underflow threshold of float16.
func (m magnitude) small() bool { return m.largest > 0 && m.largest < smallLimit }

// hasSmallChannel reports whether some channel is small.
func (m magnitude) hasSmallChannel() bool { return m.smallest < smallLimit }

// mayBeTiny reports whether elements that mean something may be too near 0 for half precision.
func (m magnitude) mayBeTiny() bool { return m.nearZero || m.hasSmallChannel() }

// gain is how much a factor of this magnitude amplifies an error in the other.
func (m magnitude) gain() float64 {
	if m.inverse {
		return math.Inf(1)
	}
	return max(m.largest, 1)
}

// computed returns the estimate for a value that is not a constant. Estimates tend to grow from layer to layer, and are
// held to 1 so that this does not hide a small factor later on.
func (m magnitude) computed() magnitude {
	m.unscaled = m.unscaled || m.largest >= harmfulGain
	m.smallest = min(max(m.smallest, negligible), 1)
	if m.largest > 0 {
		m.largest = min(max(m.largest, m.smallest), 1)
	}
	m.nearZero = m.nearZero || m.small()
	m.constant, m.negative = false, false
	return m
}

// union estimates a value whose elements come from one or the other. A constant of zeros, such as the bound of a ReLU,
// changes nothing.
func union(a, b magnitude) magnitude {
	if a.largest == 0 {
		return b
	}
	if b.largest == 0 {
		return a
	}
	return magnitude{
		smallest: min(a.smallest, b.smallest), largest: max(a.largest, b.largest), nearZero: a.nearZero || b.nearZero,
		unscaled: a.unscaled || b.unscaled, inverse: a.inverse || b.inverse,
	}
}

// plus estimates a sum.
func plus(a, b magnitude) magnitude {
	if a.largest == 0 || b.largest == 0 {
		return union(a, b)
	}
	if a.constant {
		a, b = b, a
	}

	sum := union(a, b)
	sum.smallest = max(a.smallest, b.smallest)
	if b.nearZero {
		sum.smallest = a.smallest
	}
	if b.constant {
		// A bias hides what is tiny, but an epsilon is all that is left wherever the other term is 0.
		sum.nearZero = a.nearZero && b.nearZero || b.small()
	} else if a.nearZero {
		sum.smallest = min(sum.smallest, b.smallest)
	}
	return sum
}

// times estimates a product.
func times(a, b magnitude) magnitude {
	return magnitude{
		smallest: a.smallest * b.smallest,
		largest:  a.largest * b.largest,
		nearZero: a.nearZero && !a.constant || b.nearZero && !b.constant,
		unscaled: a.unscaled || b.unscaled,
		inverse:  a.inverse || b.inverse,
	}
}

// scaled estimates a multiple.
func (m magnitude) scaled(factor float64) magnitude {
	m.smallest, m.largest = m.smallest*factor, m.largest*factor
	return m
}

// measure returns the magnitude of a constant's finite elements.
func measure(t *tensor.Tensor) magnitude {
	if t.Type() != tensor.Float32 {
		return unknown
	}

	m := magnitude{smallest: math.MaxFloat32, constant: true}
	for _, v := range ir.Elements[float32](t) {
		size := math.Abs(float64(v))
		switch {
		case size == 0:
			m.nearZero = true
		case size < m.smallest || size > m.largest && size <= math.MaxFloat32:
			m.smallest, m.largest = min(m.smallest, size), max(m.largest, size)
		}
		m.negative = m.negative || v < 0
	}
	m.nearZero = m.nearZero || m.small()
	return m
}
