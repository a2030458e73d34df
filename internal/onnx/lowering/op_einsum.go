package lowering

import (
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Einsum is lowered from left to right. Each term has its diagonals taken and its unneeded axes summed, and is then
// contracted with the result so far by a batched matrix product. There is no search for a cheaper order.

// A term is a value with a label for each axis. The axes that an ellipsis stands for are labelled by their distance
// from its end, which is below every letter.
type term struct {
	*ir.Value
	labels []byte
}

func (t term) axes(labels []byte) []int {
	axes := make([]int, len(labels))
	for i, label := range labels {
		axes[i] = slices.Index(t.labels, label)
	}
	return axes
}

// intersect returns the labels that are in a set, in their own order.
func intersect(labels, set []byte) []byte {
	return slices.DeleteFunc(slices.Clone(labels), func(label byte) bool { return !slices.Contains(set, label) })
}

// without returns the labels that are not in a set.
func without(labels, set []byte) []byte {
	return slices.DeleteFunc(slices.Clone(labels), func(label byte) bool { return slices.Contains(set, label) })
}

func isNotLetter(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') }

// labels reads one side of an equation, in which an ellipsis stands for a number of axes.
func (n *node) labels(text string, ellipsisRank int) []byte {
	before, after, found := strings.Cut(text, "...")
	if ellipsisRank < 0 || len(text) > ir.MaxRank+3 || strings.ContainsFunc(before+after, isNotLetter) {
		n.failf("the subscripts %q are not letters, one for each axis", text)
		return nil
	}
	labels := []byte(before)
	for ; found && ellipsisRank > 0; ellipsisRank-- {
		labels = append(labels, byte(ellipsisRank))
	}
	return append(labels, after...)
}

// labelCounts says how many axes of the inputs have each label.
type labelCounts [256]int

func einsum(n *node) {
	left, right, explicit := strings.Cut(strings.ReplaceAll(n.text("equation", ""), " ", ""), "->")
	subscripts := strings.Split(left, ",")
	if len(subscripts) != len(n.inputs) {
		n.failf("the equation has %d terms for %d inputs", len(subscripts), len(n.inputs))
		return
	}

	terms, ellipsisRank := n.einsumTerms(subscripts)
	var uses labelCounts
	for _, t := range terms {
		for _, label := range t.labels {
			uses[label]++
		}
	}

	if !explicit {
		right = implicitOutput(&uses)
	}
	result := n.labels(right, ellipsisRank)
	for i, label := range result {
		if uses[label] == 0 || slices.Contains(result[:i], label) {
			n.failf("the result's subscripts %q repeat a letter or have one that no input has", right)
		}
	}

	total := n.contractAll(terms, result, &uses)
	if n.Err == nil {
		n.out(n.transpose(total.Value, total.axes(result)...))
	}
}

// einsumTerms labels the axes of each input. It also returns the most axes that any ellipsis stands for.
func (n *node) einsumTerms(subscripts []string) (terms []term, ellipsisRank int) {
	for i, x := range n.allInputs() {
		covered := 0
		if strings.Contains(subscripts[i], "...") {
			covered = x.Rank() - len(subscripts[i]) + len("...")
		}
		ellipsisRank = max(ellipsisRank, covered)

		labels := n.labels(subscripts[i], covered)
		terms = append(terms, term{n.withRank(x, len(labels)), labels})
	}
	return terms, ellipsisRank
}

// implicitOutput returns the right side of an equation that has none: the letters that occur once, in order.
func implicitOutput(uses *labelCounts) string {
	output := "..."
	for label := 'A'; label <= 'z'; label++ {
		if uses[label] == 1 {
			output += string(label)
		}
	}
	return output
}

// contractAll multiplies the terms, and counts uses down as it goes. An axis is summed once neither the result nor a
// later term has its label.
func (n *node) contractAll(terms []term, result []byte, uses *labelCounts) (total term) {
	for i := 0; i < len(terms) && n.Err == nil; i++ {
		for _, label := range terms[i].labels {
			uses[label]--
		}
		needed := slices.Clone(result)
		for label, remaining := range uses {
			if remaining > 0 {
				needed = append(needed, byte(label))
			}
		}

		next := n.sumOut(n.diagonal(terms[i]), slices.Concat(needed, total.labels))
		if i == 0 {
			total = next
		} else {
			total = n.contract(total, next, needed)
		}
	}
	return total
}

// diagonal leaves one axis for each label.
func (n *node) diagonal(t term) term {
	for i, label := range t.labels {
		j := slices.Index(t.labels, label)
		if j == i {
			continue
		}
		order := append(slices.DeleteFunc(ir.Iota(len(t.labels)), func(a int) bool { return a == i || a == j }), j, i)
		x := n.transpose(t.Value, order...)
		side := n.dim(x, -1)
		n.require(n.dim(x, -2), ir.Matches, side, "a repeated subscript names dimensions of %d and %d", n.dim(x, -2), side)

		// In a flattened square, the diagonal is every (side+1)th element.
		x = n.reshape(x, n.dimRange(x, 0, -2), n.mul(side, side))
		x = n.Add(ops.Slice{}, x, ints(0), ir.Ints(toEnd), ints(-1), n.add(side, intScalar(1)))
		return n.diagonal(term{x, ir.Permute(t.labels, order[:len(order)-1])})
	}
	return t
}

// sumOut sums along the axes that are not needed.
func (n *node) sumOut(t term, needed []byte) term {
	if summed := without(t.labels, needed); len(summed) > 0 {
		sum := n.Add(ops.Reduce{Kind: ops.ReduceSum}, t.Value, ints(t.axes(summed)...))
		return term{sum, intersect(t.labels, needed)}
	}
	return t
}

// broadcastAxis broadcasts one axis of a ranked value with a length.
func (b *builder) broadcastAxis(x *ir.Value, axis int, length *ir.Value) *ir.Value {
	return b.expand(x, length, ints(slices.Repeat([]int{1}, max(0, x.Rank()-1-axis))...))
}

// contract multiplies two terms, as [batch..., rows, depth] by [batch..., depth, columns].
func (n *node) contract(a, b term, needed []byte) term {
	shared := intersect(a.labels, b.labels)
	batch := intersect(shared, needed)
	depth := without(shared, needed)
	rows, columns := without(a.labels, shared), without(b.labels, shared)
	for _, label := range depth { // a product broadcasts only its batch
		i, j := slices.Index(a.labels, label), slices.Index(b.labels, label)
		if a.Dim(i) != b.Dim(j) || a.Dim(i) == ir.Unknown {
			a.Value, b.Value = n.broadcastAxis(a.Value, i, n.dim(b.Value, j)),
				n.broadcastAxis(b.Value, j, n.dim(a.Value, i))
		}
	}

	if len(batch) > 0 && len(rows) == 0 && len(columns) == 0 && isSingleOrDouble(a.Type) { // each product would be 1×1
		product := n.mul(a.Value, n.transpose(b.Value, b.axes(a.labels)...))
		return n.sumOut(term{product, a.labels}, batch)
	}

	matrix := func(t term, rowLabels, columnLabels []byte) *ir.Value {
		x := n.transpose(t.Value, t.axes(slices.Concat(batch, rowLabels, columnLabels))...)
		if len(rowLabels) == 1 && len(columnLabels) == 1 {
			return x
		}
		return n.reshape(x, n.dim(t.Value, t.axes(batch)...),
			n.product(n.dim(t.Value, t.axes(rowLabels)...)), n.product(n.dim(t.Value, t.axes(columnLabels)...)))
	}

	product := n.matMul(matrix(a, rows, depth), matrix(b, depth, columns))
	if len(rows) != 1 || len(columns) != 1 {
		product = n.reshape(product, n.dimRange(product, 0, -2),
			n.dim(a.Value, a.axes(rows)...), n.dim(b.Value, b.axes(columns)...))
	}
	return term{product, slices.Concat(batch, rows, columns)}
}

func isSingleOrDouble(t tensor.Type) bool { return t == tensor.Float32 || t == tensor.Float64 }

// einsumOfAnyRank needs the ranks only when the equation has an ellipsis.
func einsumOfAnyRank(n *node) {
	op := operator{lower: einsum}
	if strings.Contains(n.text("equation", ""), "...") {
		op.ranks = anyNumber
	}
	n.withRanks(op)
}
