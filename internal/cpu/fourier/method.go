package fourier

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/task"
)

// sizes describes some complex transforms, and the panels that are to compute them.
type sizes struct {
	length        int
	given, wanted int // the first elements of the input that may not be zero, and those of the result that are kept
	lines         int
	lanes         int
	elementBytes  int // of a panel
}

// A method is a way to compute them.
type method struct {
	size        int // of the mixed-radix transforms
	isBluestein bool
	columns     int // of the matrix that the four-step FFT takes those as, or 0 for whole transforms in the lanes
}

const (
	// largestPanel is in bytes. A thread also needs a spare of that size.
	largestPanel = 1 << 20
	// levelTwoBytes is how much of a small L2 cache a step can count on.
	levelTwoBytes = 256 << 10
	// A column of a matrix whose width is a multiple of this falls into a few sets of each cache.
	conflictingColumns = 256

	// The tables of these sizes take about a second to make, which nothing can cancel. Package ref computes longer transforms.
	longestMixedRadix = 1 << 24
	longestBluestein  = 1 << 23
)

// Costs are rough cycles, for an element of a panel unless they say otherwise.
const (
	moveCost    = 7   // to load it and store it
	productCost = 2.5 // to multiply it by a factor
	matrixCost  = 6   // to pass it on to another step, through L2
	spillCost   = 25  // the same beyond L2
	callCost    = 30  // for each call of a kernel
	panelCost   = 150 // for each panel, to find it
	stepCost    = 200 // for each step
)

// choose returns the cheapest method, if there is one.
func choose(s sizes) (best method, ok bool) {
	if s.length > longestMixedRadix {
		return best, false
	}
	least := math.Inf(1)
	consider := func(m method) {
		if cost := s.cost(m); cost < least {
			best, least = m, cost
		}
	}
	considerShapes := func(size int, isBluestein bool) {
		if size*s.elementBytes <= largestPanel {
			consider(method{size, isBluestein, 0})
		}
		// Far from a square, the longer side only costs more.
		for rows := max(2, int(math.Sqrt(float64(size)))/largestRadix); rows*rows <= size; rows++ {
			if size%rows == 0 {
				consider(method{size, isBluestein, size / rows})
			}
		}
	}

	if isSmooth(s.length, largestRadix) {
		considerShapes(s.length, false)
	}
	if !isSmooth(s.length, 7) {
		for _, size := range paddedSizes(s.given + s.wanted - 1) {
			if size <= longestBluestein {
				considerShapes(size, true)
			}
		}
	}
	return best, !math.IsInf(least, 1)
}

// paddedSizes returns the fast sizes that are worth considering for a convolution of a length.
func paddedSizes(length int) (sizes []int) {
	for _, size := range []int{1, 3, 5, 9, 15, 25, 27, 45, 75, 81, 125} {
		for size < length {
			size *= 2
		}
		sizes = append(sizes, size)
	}
	return sizes
}

func (s sizes) cost(m method) float64 {
	transforms, products := 1, 0
	if m.isBluestein {
		transforms, products = 2, 2
	}
	if m.columns == 0 {
		return float64(task.CeilDiv(s.lines, s.lanes)) * s.sweepCost(m.size, transforms, products)
	}

	rows := m.size / m.columns
	down := float64(transforms*task.CeilDiv(m.columns, s.lanes)) * s.sweepCost(rows, 1, products/2)
	along := float64(task.CeilDiv(rows, s.lanes)) * s.sweepCost(m.columns, transforms, 1+products)
	elements, each := float64(m.size)/float64(s.lanes), float64(matrixCost)
	if float64(s.lines)*elements*float64(s.elementBytes) > 4*levelTwoBytes {
		each = spillCost
		if m.columns%conflictingColumns == 0 {
			each *= 1.5
		}
	}
	between := float64(transforms) * elements * each
	return float64(s.lines)*(down+along+between) + float64(transforms)*stepCost
}

// sweepCost is that of one panel of so many elements, which takes some transforms and some products.
func (s sizes) sweepCost(elements, transforms, products int) float64 {
	each, calls := moveCost+float64(products)*productCost, 2+products
	for radix := range radices(elements) {
		each += float64(transforms) * radixCost(radix)
		calls += transforms
	}

	// A panel and its spare may outgrow L1, and then a small L2.
	switch bytes := 2 * elements * s.elementBytes; {
	case bytes > levelTwoBytes:
		each *= 1.7
	case bytes > 32<<10:
		each *= 1.3
	}
	return panelCost + float64(calls)*callCost + float64(elements)*each
}

// radixCost is that of a pass. Beyond 5, a butterfly takes time in step with the square of its radix.
func radixCost(radix int) float64 {
	if radix <= 5 {
		return 1 + 0.8*float64(radix)
	}
	return 4 + 0.8*float64(radix)
}
