package lowering

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// svmKernels returns the kernel of each sample with each of so many support vectors.
func (n *node) svmKernels(count int) *ir.Value {
	x, vectors := n.samples(), n.matrix("support_vectors", count)
	var gamma, offset, degree float64
	if given := n.floats("kernel_params"); len(given) == 3 {
		gamma, offset, degree = float64(given[0]), float64(given[1]), float64(given[2])
	} else if len(given) > 0 {
		n.failf("kernel_params has %d elements, expected 3", len(given))
	}
	affine := func() *ir.Value { return n.add(n.mulScalar(n.dotProducts(x, vectors), gamma), scalarLike(x, offset)) }

	kernel := choice(n, "kernel_type", "LINEAR", map[string]func() *ir.Value{
		"LINEAR":  func() *ir.Value { return n.dotProducts(x, vectors) },
		"POLY":    func() *ir.Value { return n.power(affine(), degree) },
		"SIGMOID": func() *ir.Value { return n.Map(ir.Tanh, affine()) },
		"RBF":     func() *ir.Value { return n.Map(ir.Exp, n.radialExponents(x, vectors, gamma)) },
	})
	if n.Err != nil {
		return ir.Placeholder()
	}
	return kernel()
}

// power multiplies out the usual degrees.
func (b *builder) power(x *ir.Value, degree float64) *ir.Value {
	switch degree {
	case 2:
		return b.mul(x, x)
	case 3:
		return b.mul(b.mul(x, x), x)
	}
	return b.Map(ir.Pow, x, scalarLike(x, degree))
}

// radialExponents returns −γ·|x − v|² for each sample and each constant vector. Where it can, it expands the square into a
// matrix product, around the vectors' mean so that less cancels.
func (n *node) radialExponents(x, vectors *ir.Value, gamma float64) *ir.Value {
	// The product's error is a few roundings of its largest term. Up to this size, that is 10⁻⁵ of the kernel.
	const mostTerm = 32

	count, width := vectors.Dim(0), vectors.Dim(1)
	centred := pages.Append(nil, ir.Elements[float32](vectors.Const)...)
	mean, terms := pages.Make[float32](width), pages.Make[float32](count)
	for i, v := range centred {
		mean[i%width] += v / float32(count)
	}
	for i := range centred {
		centred[i] -= mean[i%width]
		terms[i/width] -= float32(gamma) * centred[i] * centred[i]
		centred[i] *= 2 * float32(gamma)
	}

	n.requireFeatures(x, vectors)
	if !(slices.Min(terms) >= -mostTerm) {
		return n.mulScalar(n.Add(ops.SquaredDistances{}, x, vectors), -gamma)
	}
	x = n.sub(x, floats(mean))
	own := n.mulScalar(n.reduce(ops.ReduceSum, n.mul(x, x), ints(1)), gamma)
	return n.sub(n.add(n.dotProducts(x, ir.Const(tensor.Of(centred, count, width))), floats(terms)), own)
}

// firstRho returns the offset of an SVM that has one for all its scores.
func (n *node) firstRho() *ir.Value {
	return n.Add(ops.Gather{}, n.Cast(n.requiredList("rho").tensor, tensor.Float32), intScalar(0))
}

// svmRegressor checks post_transform, but does not apply it.
func svmRegressor(n *node) {
	n.transform()
	x := n.samples()
	if count := n.integer("n_supports", 0); count > 0 {
		x = n.svmKernels(count)
		n.vector("coefficients", count)
	}
	y := n.add(n.dotProducts(x, n.matrix("coefficients", 1)), n.firstRho())
	if n.flag("one_class") {
		y = n.where(n.less(scalarLike(y, 0), y), scalarLike(y, 1), scalarLike(y, -1))
	}
	n.out(y)
}

func svmClassifier(n *node) {
	classes := n.requiredList("classlabels_ints", "classlabels_strings")
	count, sizes := classes.tensor.Len(), n.integers("vectors_per_class")
	if !slices.ContainsFunc(sizes, func(size int) bool { return size != 0 }) {
		n.linearSVM(classes)
		return
	}
	pairs := int64(count) * int64(count-1) / 2
	if count < 2 || len(sizes) != count || slices.Min(sizes) < 0 || int64(len(n.floats("rho"))) != pairs {
		n.failf("its %d classes need as many counts in vectors_per_class, and an element of rho for each pair", count)
		return
	}

	margins := n.pairwiseMargins(sizes)
	winners, t := n.mostWins(margins, count), n.transform()
	hasProbabilities := len(n.floats("prob_a")) > 0
	var scores *ir.Value
	switch {
	case hasProbabilities:
		scores = n.transformed(n.Add(ops.PairwiseCoupling{Classes: count}, n.plattScaled(margins)), t)
	case count == 2:
		scores = n.twoColumns(margins, t, t != noTransform)
	default:
		scores = n.transformed(margins, t)
	}
	n.outClasses(classes, winners, scores)
	if hasProbabilities || count == 2 { // otherwise the columns are pairs, even if there are three
		n.nameColumns(scores, classes)
	}
}

// linearSVM has a row of coefficients for each class. Of two classes, the second wins whenever either score is high.
func (n *node) linearSVM(classes value) {
	scores := n.add(n.dotProducts(n.samples(), n.matrix("coefficients", classes.tensor.Len())), n.firstRho())
	winners := n.argMax(scores)
	if classes.tensor.Len() == 2 && len(n.floats("prob_a")) == 0 {
		threshold := float64(math.Nextafter32(0.5, 0))
		if slices.ContainsFunc(n.floats("coefficients"), func(c float32) bool { return c < 0 }) {
			threshold = 0
		}
		winners = n.Map(ir.Max, winners, n.exceeds(n.reduce(ops.ReduceMax, scores, ints(1)), threshold))
	}
	n.outClasses(classes, winners, n.transformed(scores, n.transform()))
	n.nameColumns(n.outputs[1].tensor, classes)
}

// opponentColumns lays out a column for each class and each other class. For each pair i < j, in the order of their margins,
// it returns the column of i against j, and that of j against i.
func opponentColumns(classes int) (firsts, seconds []int) {
	for i := range classes {
		for j := i + 1; j < classes; j++ {
			firsts, seconds = pages.Append(firsts, i*(classes-1)+j-1), pages.Append(seconds, j*(classes-1)+i)
		}
	}
	return firsts, seconds
}

// pairwiseMargins returns a column for each pair of classes, given how many support vectors each class has. A vector has a
// coefficient against each of the other classes.
func (n *node) pairwiseMargins(sizes []int) *ir.Value {
	var total int64
	for _, size := range sizes {
		total += int64(size)
	}
	kernels, coefficients := n.svmKernels(clampToInt32(total)), n.matrix("coefficients", len(sizes)-1)
	if n.Err == nil && int64(coefficients.Dim(1)) != total {
		n.failf("it has coefficients for %d support vectors, expected %d", coefficients.Dim(1), total)
	}
	if len(sizes) == 2 {
		return n.add(n.dotProducts(kernels, coefficients), floats(n.floats("rho")))
	}

	var parts []*ir.Value
	for start := 0; len(parts) < len(sizes) && n.Err == nil; {
		from, to := ints(start), ints(start+sizes[len(parts)])
		start += sizes[len(parts)]
		parts = append(parts, n.dotProducts(n.slice(kernels, 1, from, to), n.slice(coefficients, 1, from, to)))
	}
	if n.Err != nil {
		return ir.Placeholder()
	}
	halves := n.concat(1, parts...)
	firsts, seconds := opponentColumns(len(sizes))
	sums := n.add(n.Add(ops.Gather{Axis: 1}, halves, ints(firsts...)), n.Add(ops.Gather{Axis: 1}, halves, ints(seconds...)))
	return n.add(sums, floats(n.floats("rho")))
}

// mostWins returns the first class that wins most of its pairs. A margin above 0 is a win for the first of a pair.
func (n *node) mostWins(margins *ir.Value, classes int) *ir.Value {
	firstWins := n.less(scalarLike(margins, 0), margins)
	secondWins := n.Map(ir.Not, firstWins)
	if classes == 2 {
		return n.Cast(secondWins, tensor.Int64)
	}

	firsts, seconds := opponentColumns(classes)
	sources := pages.Make[int](2 * len(firsts))
	for pair := range firsts {
		sources[firsts[pair]], sources[seconds[pair]] = pair, len(firsts)+pair
	}
	wins := n.concat(1, n.Cast(firstWins, tensor.Float32), n.Cast(secondWins, tensor.Float32))
	byClass := n.Add(ops.Gather{Axis: 1}, wins, n.reshapeTo(ints(sources...), classes, classes-1))
	return n.argMax(n.Add(ops.Reduce{Kind: ops.ReduceSum}, byClass, ints(2)))
}

// plattScaled turns each margin into the probability of the first of its pair, which LIBSVM keeps off 0 and 1.
func (n *node) plattScaled(margins *ir.Value) *ir.Value {
	const least = 1e-7
	pairs := len(n.floats("rho"))
	logits := n.Map(ir.Neg, n.add(n.mul(margins, n.vector("prob_a", pairs)), n.vector("prob_b", pairs)))
	return n.Map(ir.Clamp, n.Map(ir.Sigmoid, logits), scalarLike(margins, least), scalarLike(margins, 1-least))
}

func cDist(n *node) {
	distances := n.Add(ops.SquaredDistances{}, n.in(0), n.in(1))
	if choice(n, "metric", "sqeuclidean", map[string]bool{"sqeuclidean": false, "euclidean": true}) {
		distances = n.Map(ir.Sqrt, distances)
	}
	n.out(distances)
}
