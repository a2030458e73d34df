package selfcheck

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A tolerance says how far rounding may move the results of one node.
type tolerance struct {
	// relative is a share of an element's size plus that of its tensor's root mean square. It is ten times what sound
	// kernels need; a wrong kernel is off by about the whole value.
	relative float64
	absolute float64 // the least normal number, below which a device may flush to zero
	// jitter is the relative change to the operands that stands for their rounding.
	jitter float64
}

func toleranceOf(precision backend.Precision) tolerance {
	if precision == backend.F32 {
		return tolerance{relative: 1e-3, absolute: 0x1p-126, jitter: 1e-5}
	}
	return tolerance{relative: 2e-2, absolute: 0x1p-14, jitter: 4e-3}
}

// A difference counts the elements of a result that are beyond the tolerance, and holds the first of them.
type difference struct {
	count     int
	got, want float64
}

func (d *difference) add(got, want float64) {
	if d.count == 0 {
		d.got, d.want = got, want
	}
	d.count++
}

// chunkElements are widened at once, so that a comparison needs little memory beside its tensors.
const chunkElements = 1 << 16

func chunkOf(t *tensor.Tensor, first int) *tensor.Tensor {
	count, width := min(chunkElements, t.Len()-first), ir.ElementSize(t.Type())
	return ir.Borrow(t.Type(), t.Bytes()[first*width:][:count*width], count)
}

// Compare returns an error if one operator's results differ by more than rounding in a precision can explain.
func Compare(got, want *tensor.Tensor, precision backend.Precision) error {
	if got.Type() != want.Type() || !slices.Equal(got.Shape(), want.Shape()) {
		return fmt.Errorf("the result is %v %v, expected %v %v", got.Type(), got.Shape(), want.Type(), want.Shape())
	}
	if d := toleranceOf(precision).compare(got, want); d.count > 0 {
		return fmt.Errorf("%d of %d results are wrong (%.6g for %.6g)", d.count, want.Len(), d.got, d.want)
	}
	return nil
}

// compare takes tensors of one length. Their types are the same, or else both are floating point.
func (t tolerance) compare(got, want *tensor.Tensor) difference {
	if ir.IsFloat(want.Type()) {
		return t.compareFloats(got, want)
	}

	if want.Type() == tensor.Bool { // a wrong one may be any byte
		return tolerance{}.compareFloats(asBytes(got), asBytes(want))
	}

	var quanta int64 // a quantised value may be rounded either way
	if ir.Is8Bit(want.Type()) {
		quanta = 1
	}
	var d difference
	for first := 0; first < want.Len(); first += chunkElements {
		gotValues := ir.ToInt64(chunkOf(got, first))
		for i, w := range ir.ToInt64(chunkOf(want, first)) {
			if distance := gotValues[i] - w; distance < -quanta || distance > quanta {
				d.add(float64(gotValues[i]), float64(w))
			}
		}
	}
	return d
}

func asBytes(t *tensor.Tensor) *tensor.Tensor { return ir.Borrow(tensor.Uint8, t.Bytes(), t.Len()) }

// bfloat16Step is the most by which neighbours in bfloat16 differ, relative to their size.
const bfloat16Step = 0x1p-7

// compareFloats passes over results that should not be finite, which OpenCL's embedded profile leaves open.
func (t tolerance) compareFloats(got, want *tensor.Tensor) (d difference) {
	largest := math.MaxFloat32
	if got.Type() == tensor.Float16 {
		largest = ir.MaxHalf * (1 - t.relative)
	}
	floor := t.relative*rootMeanSquare(want, largest) + t.absolute
	if got.Type() == tensor.BFloat16 { // a value near a tie may be rounded either way
		t.relative += bfloat16Step
	}

	for first := 0; first < want.Len(); first += chunkElements {
		gotValues := ir.ToFloat64(chunkOf(got, first))
		for i, w := range ir.ToFloat64(chunkOf(want, first)) {
			isClose := math.Abs(gotValues[i]-w) <= t.relative*math.Abs(w)+floor
			if !isClose && math.Abs(w) <= largest {
				d.add(gotValues[i], w)
			}
		}
	}
	return d
}

const (
	// A mask adds a huge number to some elements, beside which any error in the others would look small. It shows as elements
	// of at least 2^leastMaskExponent, with maskGap empty powers of two between them and the rest.
	leastMaskExponent = 10
	maskGap           = 4
)

// rootMeanSquare leaves out NaN, whatever is beyond largest, and masked elements.
func rootMeanSquare(t *tensor.Tensor, largest float64) float64 {
	// The squares are summed by exponent. The first sum has all that are too small to be next to a gap.
	const firstExponent = leastMaskExponent - maskGap - 1
	var squares [128 - firstExponent]float64
	var counts [len(squares)]int
	for first := 0; first < t.Len(); first += chunkElements {
		for _, v := range ir.ToFloat64(chunkOf(t, first)) {
			if math.Abs(v) <= largest {
				bin := max(math.Ilogb(v), firstExponent) - firstExponent
				squares[bin] += v * v
				counts[bin]++
			}
		}
	}

	sum, count, gap := 0.0, 0, 0
	for bin := range squares {
		if gap >= maskGap && sum > 0 {
			break
		}
		sum += squares[bin]
		count += counts[bin]
		gap++
		if counts[bin] > 0 {
			gap = 0
		}
	}
	return math.Sqrt(sum / float64(max(count, 1)))
}

// jittered returns a copy of a float32 tensor in which each element has moved by up to a share of itself. The same seed
// with the opposite share moves each the other way. Whole numbers stay, since exponents, bounds and masks are exact.
func jittered(t *tensor.Tensor, share float64, seed int) *tensor.Tensor {
	if t == nil || t.Type() != tensor.Float32 {
		return t
	}
	moved := ir.Allocated(t.Clone())
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	values := ir.Elements[float32](moved)
	for i, v := range values {
		if exact := float64(v); exact != math.Trunc(exact) {
			step := math.Copysign(0.5+random.Float64()/2, random.Float64()-0.5)
			values[i] = float32(exact * (1 + share*step))
		}
	}
	return moved
}
