package vision

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir/imageops"
)

func (r *lowering) neighbourhood(width, height int) imageops.Neighbourhood {
	return imageops.Neighbourhood{Width: width, Height: height, Boundary: r.boundary()}
}

// outer returns the kernel that is a column times a row.
func outer(column, row []float64) (kernel []float64) {
	for _, down := range column {
		for _, across := range row {
			kernel = append(kernel, down*across)
		}
	}
	return kernel
}

// blur returns a separable square filter. Weights gives the kernel along one axis, which blur scales to a sum of 1.
func blur(name string, size int, weights func() ([]float64, error)) Step {
	return Step{name, func(r *lowering) error {
		if err := checkOdd(size, 1, imageops.MaxKernelSide); err != nil {
			return err
		}
		line, err := weights()
		if err != nil {
			return err
		}

		kernel := outer(line, line)
		total := sum(line)
		for i := range kernel {
			kernel[i] /= total * total
		}
		return r.add(imageops.Filter2D{Neighbourhood: r.neighbourhood(size, size), Kernels: [][]float64{kernel}})
	}}
}

func checkOdd(size, least, most int) error {
	if size < least || size > most || size%2 == 0 {
		return fmt.Errorf("the size is %d, expected an odd number from %d to %d", size, least, most)
	}
	return nil
}

func sum(list []float64) (total float64) {
	for _, v := range list {
		total += v
	}
	return total
}

// gaussians are binomial up to 5, and then the ones that OpenCV uses when it is given no sigma.
var gaussians = map[int][]float64{
	1: {1}, 3: {1, 2, 1}, 5: {1, 4, 6, 4, 1}, 7: {2, 7, 14, 18, 14, 7, 2}, 9: {4, 13, 30, 51, 60, 51, 30, 13, 4},
}

// Gaussian blurs over a square of an odd size up to 9. For 3 and 5 the kernels are the binomial ones, 1 2 1 and
// 1 4 6 4 1.
func Gaussian(size int) Step {
	return blur("Gaussian", size, func() ([]float64, error) { return gaussians[size], nil })
}

// GaussianSigma is Gaussian with a chosen standard deviation, in pixels. As in OpenCV, the weights along an axis are
// whole 256ths.
func GaussianSigma(size int, sigma float64) Step {
	return blur("GaussianSigma", size, func() ([]float64, error) {
		if !(sigma > 0) {
			return nil, fmt.Errorf("sigma is %v, expected more than 0", sigma)
		}
		line := make([]float64, size)
		for i := range line {
			line[i] = math.Exp(-math.Pow(float64(i-size/2)/sigma, 2) / 2)
		}

		// Rounding the running total, and not each weight, keeps the errors from adding up.
		total := sum(line)
		var exact, given float64
		for i := range size / 2 {
			exact += 256 * line[i] / total
			line[i] = math.Round(exact) - given
			line[size-1-i] = line[i]
			given += line[i]
		}
		line[size/2] = 256 - 2*given
		return line, nil
	})
}

// Box takes the mean over a square of an odd size up to 9.
func Box(size int) Step {
	return blur("Box", size, func() ([]float64, error) { return slices.Repeat([]float64{1}, size), nil })
}

// Convolve weighs the neighbours of each pixel, and adds an offset. The kernel is listed row by row, has odd sides up
// to 9, and as in OpenCV's filter2D is not flipped. One that is a column times a row runs as two cheaper passes.
//
// Alpha is filtered like a colour if the weights add up to 1 and the offset is 0. Otherwise the result is opaque.
func Convolve(width, height int, kernel []float64, offset float64) Step {
	kernel = slices.Clone(kernel)
	return Step{"Convolve", func(r *lowering) error {
		op := imageops.Filter2D{Neighbourhood: r.neighbourhood(width,
			height), Kernels: [][]float64{kernel}, Offset: offset}
		if err := r.add(op); err != nil {
			return err
		}
		keepsAlpha := 255*math.Abs(sum(kernel)-1)+math.Abs(offset) < 0.5 // 255 still rounds to 255
		if keepsAlpha {
			return nil
		}
		return r.makeOpaque()
	}}
}

// A Direction is that of a gradient.
type Direction uint8

// The directions.
const (
	X Direction = 1 << iota
	Y
)

// A Sobel kernel is a derivative along one axis times a binomial smoothing along the other. These are by size.
var (
	sobelSmoothing  = map[int][]float64{3: {1, 2, 1}, 5: {1, 4, 6, 4, 1}, 7: {1, 6, 15, 20, 15, 6, 1}}
	sobelDerivative = map[int][]float64{3: {-1, 0, 1}, 5: {-1, -2, 0, 2, 1}, 7: {-1, -4, -5, 0, 5, 4, 1}}
)

// Sobel gives the magnitude of the gradient along X, along Y, or for X|Y the sum of the two. The kernel's size is 3, 5
// or 7. The result is opaque. For a gradient with its sign, use [Convolve] with an offset of 128.
func Sobel(size int, along Direction) Step {
	return Step{"Sobel", func(r *lowering) error {
		if err := checkOdd(size, 3, 7); err != nil {
			return err
		}
		return r.gradient(sobelSmoothing[size], sobelDerivative[size], along)
	}}
}

// Scharr is [Sobel] of size 3 with the smoothing 3 10 3, whose gradient depends less on the angle of an edge.
func Scharr(along Direction) Step {
	return Step{"Scharr", func(r *lowering) error { return r.gradient([]float64{3, 10, 3}, sobelDerivative[3], along) }}
}

func (r *lowering) gradient(smooth, slope []float64, along Direction) error {
	if along == 0 || along > X|Y {
		return fmt.Errorf("the direction is %d, expected X, Y or X|Y", along)
	}

	op := imageops.Filter2D{Neighbourhood: r.neighbourhood(len(slope), len(slope)), Absolute: true}
	if along&X != 0 {
		op.Kernels = append(op.Kernels, outer(smooth, slope))
	}
	if along&Y != 0 {
		op.Kernels = append(op.Kernels, outer(slope, smooth))
	}
	if err := r.add(op); err != nil {
		return err
	}
	return r.makeOpaque()
}

func rankFilter(name string, size int, rank imageops.Rank) Step {
	return Step{name, func(r *lowering) error {
		if err := checkOdd(size, 1, imageops.MaxKernelSide); err != nil {
			return err
		}
		return r.add(imageops.RankFilter{Neighbourhood: r.neighbourhood(size, size), Rank: rank})
	}}
}

// Median takes, for each channel, the middle level in a square of an odd size up to 9.
func Median(size int) Step { return rankFilter("Median", size, imageops.RankMedian) }

// Erode takes the lowest level in such a square.
func Erode(size int) Step { return rankFilter("Erode", size, imageops.RankMin) }

// Dilate takes the highest level in such a square.
func Dilate(size int) Step { return rankFilter("Dilate", size, imageops.RankMax) }

// A Rule says what a threshold does to the levels above it, and to the rest.
type Rule uint8

// The rules.
const (
	Binary         Rule = iota // 255 above, else 0
	BinaryInverted             // 0 above, else 255
	Truncate                   // the threshold above, else unchanged
	ToZero                     // unchanged above, else 0
	ToZeroInverted             // 0 above, else unchanged
)

// Threshold compares each channel with a level. The result is opaque.
func Threshold(level uint8, rule Rule) Step {
	return Step{"Threshold", func(r *lowering) error {
		op, ok := thresholdOf(level, rule)
		if !ok {
			return fmt.Errorf("there is no rule numbered %d", rule)
		}
		if err := r.add(op); err != nil {
			return err
		}
		return r.makeOpaque()
	}}
}

func thresholdOf(level uint8, rule Rule) (op imageops.Threshold, ok bool) {
	unchanged, white := imageops.ThresholdAction{Keep: 255}, imageops.ThresholdAction{Set: 255}
	op.Value = level // both actions start as black
	switch rule {
	case Binary:
		op.Above = white
	case BinaryInverted:
		op.Rest = white
	case Truncate:
		op.Above = imageops.ThresholdAction{Set: level}
		op.Rest = unchanged
	case ToZero:
		op.Above = unchanged
	case ToZeroInverted:
		op.Rest = unchanged
	default:
		return op, false
	}
	return op, true
}
