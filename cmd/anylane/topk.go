package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/labels"
	"github.com/anylane/anylane/tensor"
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

// readLabels returns the lines of the labels file, or nil if none is named.
func (f *topKFlags) readLabels(limits *fileLimits) ([]string, error) {
	if f.labels == "" {
		return nil, nil
	}
	data, err := limits.read(f.labels)
	if err != nil {
		return nil, err
	}
	list, err := labels.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.labels, err)
	}
	return list, nil
}

// classes returns the last dimension that is not 1, since some classifiers end in [1 1000 1 1].
func classes(shape []int) int {
	for _, d := range slices.Backward(shape) {
		if d != 1 {
			return d
		}
	}
	return 1
}

// printRuns ranks an output of each run. The outputs are those of all the runs, in order.
func (f *topKFlags) printRuns(report table, outputs portList, runs int, out anylane.Tensors, labels []string) error {
	for run, ofRun := range slices.Collect(slices.Chunk(outputs, len(outputs)/runs)) {
		if run > 0 {
			report.row()
		}
		if err := f.print(report, ofRun, out, labels); err != nil {
			return err
		}
	}
	return nil
}

// print ranks each row of the first output that has a class for each label. Without labels, it prefers an output that
// has the model's own.
func (f *topKFlags) print(report table, outputs portList, out anylane.Tensors, labels []string) error {
	top := int(cmp.Or(f.top, defaultTop))
	for _, port := range outputs {
		if labels == nil && scoresItsLabels(port, out[port.Name]) {
			printRanking(report, port, out[port.Name], port.Labels, top)
			return nil
		}
	}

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
	printRanking(report, outputs[i], out[outputs[i].Name], labels, top)
	return nil
}

// printRanking lists the best classes of each row. The labels may be nil.
func printRanking(report table, port anylane.Port, t *tensor.Tensor, labels []string, top int) {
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
		printRow(report, scores, probabilities, labels, top)
	}
}

// printRow lists the best classes of one row. The probabilities and the labels may be nil.
func printRow(report table, scores, probabilities []float64, labels []string, top int) {
	order := ir.Iota(len(scores))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	for _, class := range order[:min(len(order), top)] {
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
