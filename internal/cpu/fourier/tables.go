package fourier

import (
	"math"
	"math/bits"
	"math/cmplx"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// roots gives the roots of unity of an order, to within two units in the last place of a float64. It reduces an angle to the
// first octant, so that ±1 and ±i are exact, and splits it in two, so that it needs only about √order sines.
type roots struct {
	order        int
	inverse      bool
	shift        int
	coarse, fine []complex128 // by angles in units of π/2 over the order. The fine ones are less 1, which keeps their digits.
}

func newRoots(order int, inverse bool) *roots {
	r := &roots{order: order, inverse: inverse, shift: bits.Len(uint(order/2)) / 2}
	angle := func(units int) float64 { return math.Pi / 2 * float64(units) / float64(order) }
	for units := range 1 << r.shift {
		halfSine := math.Sin(angle(units) / 2)
		r.fine = append(r.fine, complex(-2*halfSine*halfSine, math.Sin(angle(units))))
	}
	for units := 0; units <= order/2; units += 1 << r.shift {
		r.coarse = append(r.coarse, cmplx.Rect(1, angle(units)))
	}
	return r
}

// at returns exp(−2πi·k/order), or for an inverse its conjugate. The k is from 0 up to the order.
func (r *roots) at(k int) complex128 {
	quadrants, units := 0, 4*k
	for ; units >= r.order; units -= r.order {
		quadrants++
	}

	reduced := min(units, r.order-units)
	w := r.coarse[reduced>>r.shift]
	w += w * r.fine[reduced&(1<<r.shift-1)]
	cos, sin := real(w), imag(w)
	if reduced != units {
		cos, sin = sin, cos
	}
	for range quadrants {
		cos, sin = -sin, cos
	}

	if r.inverse {
		return complex(cos, sin)
	}
	return complex(cos, -sin)
}

// constant makes a table part of the plan.
func (p *planner[T]) constant(numbers []T) *backend.Buffer {
	return p.builder.Constant(tensor.Of(numbers, len(numbers))).Buffer
}

// table returns a list of so many complex numbers.
func (p *planner[T]) table(count int, value func(i int) complex128) *backend.Buffer {
	numbers := pages.Make[T](2 * count)
	for i := range count {
		v := value(i)
		numbers[2*i], numbers[2*i+1] = T(real(v)), T(imag(v))
	}
	return p.constant(numbers)
}

// laneTable returns a panel of factors for each panel of a run of lines.
func (p *planner[T]) laneTable(lines, elements int, value func(line, element int) complex128) *backend.Buffer {
	lanes := p.kernels.Lanes
	size := 2 * lanes * elements
	numbers := pages.Make[T](task.CeilDiv(lines, lanes) * size)
	for first := 0; first < lines; first += lanes {
		factors := numbers[first/lanes*size:]
		for element := range elements {
			for lane := range min(lanes, lines-first) {
				v := value(first+lane, element)
				factors[2*lanes*element+lane], factors[2*lanes*element+lanes+lane] = T(real(v)), T(imag(v))
			}
		}
	}
	return p.constant(numbers)
}

// timesLanes returns the operation that multiplies the first elements of each panel by those of such a table.
func (p *planner[T]) timesLanes(lines, elements int, value func(line, element int) complex128) operation[T] {
	table, size := p.laneTable(lines, elements, value), 2*p.kernels.Lanes*elements
	return func(x *panel[T]) { x.MultiplyLanes(x.data, x.memory(table)[x.number*size:][:size]) }
}
