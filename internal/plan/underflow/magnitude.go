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
	// least and most are the sizes in the smallest channel that is not all zeros, and in the largest.
	least, most float64
	// open says that elements may lie arbitrarily near 0 and still mean something, as probabilities and inputs do. The
	// result of a layer with a bias comes that near only by cancellation, which has already cost it its digits. An open
	// constant is one that has zeros, or is small.
	open bool
	// unscaled says that elements may be far larger than the estimate, because no layer lies between them and an input.
	unscaled bool
	// inverse marks the reciprocal of a value that may be tiny, which amplifies whatever it multiplies.
	inverse  bool
	constant bool
	negative bool // some element of a constant is
}

var (
	ordinary    = magnitude{least: 1, most: 1}
	probability = magnitude{least: 1, most: 1, open: true}
	unknown     = magnitude{least: 1, most: 1, open: true, unscaled: true}
)

func (m magnitude) small() bool { return m.most > 0 && m.most < smallLimit }

// faint reports whether some channel is small.
func (m magnitude) faint() bool { return m.least < smallLimit }

// tiny reports whether elements that mean something may be too near 0 for half precision.
func (m magnitude) tiny() bool { return m.open || m.faint() }

// gain is how much a factor of this magnitude amplifies an error in the other.
func (m magnitude) gain() float64 {
	if m.inverse {
		return math.Inf(1)
	}
	return max(m.most, 1)
}

// computed returns the estimate for a value that is not a constant. Estimates tend to grow from layer to layer, and are
// held to 1 so that this does not hide a small factor later on.
func (m magnitude) computed() magnitude {
	m.unscaled = m.unscaled || m.most >= harmfulGain
	m.least = min(max(m.least, negligible), 1)
	if m.most > 0 {
		m.most = min(max(m.most, m.least), 1)
	}
	m.open = m.open || m.small()
	m.constant, m.negative = false, false
	return m
}

// either estimates a value whose elements come from one or the other. A constant of zeros, such as the bound of a ReLU,
// changes nothing.
func either(a, b magnitude) magnitude {
	if a.most == 0 {
		return b
	}
	if b.most == 0 {
		return a
	}
	return magnitude{
		least: min(a.least, b.least), most: max(a.most, b.most), open: a.open || b.open,
		unscaled: a.unscaled || b.unscaled, inverse: a.inverse || b.inverse,
	}
}

// plus estimates a sum.
func plus(a, b magnitude) magnitude {
	if a.most == 0 || b.most == 0 {
		return either(a, b)
	}
	if a.constant {
		a, b = b, a
	}

	sum := either(a, b)
	sum.least = max(a.least, b.least)
	if b.open {
		sum.least = a.least
	}
	if b.constant {
		// A bias hides what is tiny, but an epsilon is all that is left wherever the other term is 0.
		sum.open = a.open && b.open || b.small()
	} else if a.open {
		sum.least = min(sum.least, b.least)
	}
	return sum
}

// times estimates a product.
func times(a, b magnitude) magnitude {
	return magnitude{
		least: a.least * b.least, most: a.most * b.most, open: a.open && !a.constant || b.open && !b.constant,
		unscaled: a.unscaled || b.unscaled, inverse: a.inverse || b.inverse,
	}
}

// scaled estimates a multiple.
func (m magnitude) scaled(factor float64) magnitude {
	m.least, m.most = m.least*factor, m.most*factor
	return m
}

// measure returns the magnitude of a constant's finite elements.
func measure(t *tensor.Tensor) magnitude {
	if t.Type() != tensor.Float32 {
		return unknown
	}

	m := magnitude{least: math.MaxFloat32, constant: true}
	for _, v := range ir.Elements[float32](t) {
		size := math.Abs(float64(v))
		switch {
		case size == 0:
			m.open = true
		case size < m.least || size > m.most && size <= math.MaxFloat32:
			m.least, m.most = min(m.least, size), max(m.most, size)
		}
		m.negative = m.negative || v < 0
	}
	m.open = m.open || m.small()
	return m
}
