package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/spf13/cobra"
)

const defaultTop = 5

// topKFlags ask for a classifier's best classes.
type topKFlags struct {
	labels string
	top    count
}

func (f *topKFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.labels, "labels", "", "print the best classes, named by the lines of `FILE`")
	cmd.Flags().Var(&f.top, "top", fmt.Sprintf("print the best `K` classes (default %d with --labels)", defaultTop))
}

func (f *topKFlags) wanted() bool { return f.labels != "" || f.top > 0 }

// classes returns the last dimension that is not 1, since some classifiers end in [1 1000 1 1].
func classes(shape []int) int {
	for _, d := range slices.Backward(shape) {
		if d != 1 {
			return d
		}
	}
	return 1
}

// print ranks each row of the first output that has a class for each label.
func (f *topKFlags) print(report table, outputs portList, out anylane.Tensors, labels []string) error {
	i := slices.IndexFunc(outputs, func(p anylane.Port) bool {
		return out[p.Name].Len() > 0 && (labels == nil || classes(out[p.Name].Shape()) == len(labels))
	})
	if i < 0 {
		for i, p := range outputs {
			outputs[i].Shape, outputs[i].AnyRank = out[p.Name].Shape(), false
		}
		if labels == nil {
			return fmt.Errorf("there is nothing to rank in %v", outputs)
		}
		return fmt.Errorf("%s has %d lines, but no output has that many classes: %v; give one label on each line",
			f.labels, len(labels), outputs)
	}

	port := outputs[i]
	t := out[port.Name]
	all := ir.ToFloat64(t)
	if port.Scale != 0 {
		for j, q := range all {
			all[j] = (q - float64(port.ZeroPoint)) * float64(port.Scale)
		}
	}
	// The softmax of integers whose scale is unknown would mean nothing.
	areReal := ir.IsFloat(t.Type()) || port.Scale != 0

	for row, scores := range slices.Collect(slices.Chunk(all, classes(t.Shape()))) {
		if row > 0 {
			report.row()
		}
		var probabilities []float64
		if areReal && !areProbabilities(scores) {
			probabilities = softmax(scores)
		}
		f.printRow(report, scores, probabilities, labels)
	}
	return nil
}

// printRow lists the best classes of one row. The probabilities and the labels may be nil.
func (f *topKFlags) printRow(report table, scores, probabilities []float64, labels []string) {
	order := ir.Iota(len(scores))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	for _, class := range order[:min(len(order), int(cmp.Or(f.top, defaultTop)))] {
		cells := []any{fmt.Sprintf("#%d", class), fmt.Sprintf("%.4g", scores[class])}
		if labels != nil {
			cells = slices.Insert(cells, 0, any(labels[class]))
		}
		if probabilities != nil {
			cells = append(cells, fmt.Sprintf("(softmax %.3f)", probabilities[class]))
		}
		report.row(cells...)
	}
}

func areProbabilities(scores []float64) bool {
	return slices.Min(scores) >= 0 && slices.Max(scores) <= 1
}

func softmax(scores []float64) []float64 {
	probabilities := make([]float64, len(scores))
	best := slices.Max(scores)
	sum := 0.0
	for i, score := range scores {
		probabilities[i] = math.Exp(score - best)
		sum += probabilities[i]
	}
	for i := range probabilities {
		probabilities[i] /= sum
	}
	return probabilities
}
