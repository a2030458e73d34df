package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

const (
	// An output of up to maxValuesShown is printed whole, and of a larger one the first leadingValuesShown.
	maxValuesShown     = 10
	leadingValuesShown = 4
	// maxRowsRanked is the most rows of scores that are ranked unasked. A segmentation has a row for each pixel.
	maxRowsRanked = 4
)

// printResults gives each output a line, and then ranks the scores that the model itself has labels for.
func printResults(report table, outputs portList, out anylane.Tensors) {
	var ranked portList
	for _, port := range outputs {
		t := out[port.Name]
		areScores := scoresItsLabels(port, t)
		if !areScores && indexesItsLabels(port, t) {
			report.row(port.Name, t, summariseLabels(t, port.Labels))
		} else {
			report.row(port.Name, t, summariseValues(t))
		}
		if areScores && t.Len() <= maxRowsRanked*len(port.Labels) {
			ranked = append(ranked, port)
		}
	}

	for _, port := range ranked {
		report.row()
		if len(ranked) > 1 {
			report.row(port.Name + ":")
		}
		printRanking(report, port, out[port.Name], port.Labels, defaultTop)
	}
}

// scoresItsLabels reports whether an output has a real number for each of the model's own labels.
func scoresItsLabels(port anylane.Port, t *tensor.Tensor) bool {
	areReal := ir.IsFloat(t.Type()) || port.Scale != 0
	if !areReal || t.Len() == 0 || classes(t.Shape()) != len(port.Labels) {
		return false
	}
	// A detector gives its classes as floats, and may have as many boxes as classes.
	return !indexesItsLabels(port, t) || slices.Max(ir.ToFloat64(t)) <= 1
}

// indexesItsLabels reports whether each element of an output is the index of one of the model's own labels.
func indexesItsLabels(port anylane.Port, t *tensor.Tensor) bool {
	isNoIndex := func(x float64) bool { return !(x >= 0 && x < float64(len(port.Labels))) || x != float64(int(x)) }
	return port.Labels != nil && port.Scale == 0 && !slices.ContainsFunc(ir.ToFloat64(t), isNoIndex)
}

// summariseValues gives all of a small tensor, and the start and the range of a large one.
func summariseValues(t *tensor.Tensor) string {
	values := ir.ToFloat64(t)
	verb := "%.0f"
	if ir.IsFloat(t.Type()) {
		verb = "%.5g"
	}
	if len(values) <= maxValuesShown {
		return strings.Trim(fmt.Sprintf(verb, values), "[]")
	}
	return fmt.Sprintf("%s ... from "+verb+" to "+verb,
		strings.Trim(fmt.Sprintf(verb, values[:leadingValuesShown]), "[]"), slices.Min(values), slices.Max(values))
}

// summariseLabels names the first of some indices.
func summariseLabels(indices *tensor.Tensor, labels []string) string {
	var names []string
	for _, index := range ir.ToFloat64(indices)[:min(indices.Len(), maxValuesShown)] {
		names = append(names, fmt.Sprintf("%s (#%.0f)", labels[int(index)], index))
	}
	if indices.Len() > maxValuesShown {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}
