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

const usualTop = 5

// rankingFlags ask for a classifier's best classes.
type rankingFlags struct {
	labels string
	top    count
}

func (f *rankingFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.labels, "labels", "", "print the best classes, named by the lines of `FILE`")
	cmd.Flags().Var(&f.top, "top", fmt.Sprintf("print the best `K` classes (default %d with --labels)", usualTop))
}

func (f *rankingFlags) wanted() bool { return f.labels != "" || f.top > 0 }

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
func (f *rankingFlags) print(report table, outputs portList, out anylane.Tensors, labels []string) error {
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
	port, t := outputs[i], out[outputs[i].Name]
	all := ir.ToFloat64(t)
	for j := 0; j < len(all) && port.Scale != 0; j++ {
		all[j] = (all[j] - float64(port.ZeroPoint)) * float64(port.Scale)
	}
	for row, scores := range slices.Collect(slices.Chunk(all, classes(t.Shape()))) {
		if row > 0 {
			report.row()
		}
		// The softmax of integers whose scale is unknown would mean nothing.
		var chances []float64
		if (ir.IsFloat(t.Type()) || port.Scale != 0) && !areProbabilities(scores) {
			chances = softmax(scores)
		}
		order := ir.Iota(len(scores))
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
		for _, class := range order[:min(len(order), int(cmp.Or(f.top, usualTop)))] {
			cells := []any{fmt.Sprintf("#%d", class), fmt.Sprintf("%.4g", scores[class])}
			if labels != nil {
				cells = slices.Insert(cells, 0, any(labels[class]))
			}
			if chances != nil {
				cells = append(cells, fmt.Sprintf("(softmax %.3f)", chances[class]))
			}
			report.row(cells...)
		}
	}
	return nil
}

func areProbabilities(scores []float64) bool {
	return slices.Min(scores) >= 0 && slices.Max(scores) <= 1
}

func softmax(scores []float64) []float64 {
	chances, best, sum := make([]float64, len(scores)), slices.Max(scores), 0.0
	for i, score := range scores {
		chances[i] = math.Exp(score - best)
		sum += chances[i]
	}
	for i := range chances {
		chances[i] /= sum
	}
	return chances
}
