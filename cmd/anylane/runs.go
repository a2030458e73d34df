package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane"
)

// An archive may hold the inputs of several runs, as 0/x, 1/x and so on. They run in turn on one stream, so that a
// model with state sees them as one sequence. The outputs are named in the same way.

// everyRun is the run of an input that is not numbered.
const everyRun = -1

func nameInRun(run int, name string) string { return fmt.Sprint(run, "/", name) }

// splitRun undoes nameInRun for the name of an input.
func splitRun(name string, ports portList) (run int, input string, isNumbered bool) {
	digits, input, _ := strings.Cut(name, "/")
	run, err := strconv.Atoi(digits)
	return run, input, err == nil && run >= 0 && name == nameInRun(run, input) && ports.has(input)
}

// groupByRun returns the files of each run, or one group if none is numbered.
func groupByRun(files []inputFile) (groups [][]inputFile, isNumbered bool, err error) {
	byRun := map[int][]inputFile{}
	for _, file := range files {
		byRun[file.run] = append(byRun[file.run], file)
	}
	common := byRun[everyRun]
	delete(byRun, everyRun)
	if len(byRun) == 0 {
		return [][]inputFile{common}, false, nil
	}

	for run := range len(byRun) {
		if byRun[run] == nil {
			return nil, false, fmt.Errorf("there is no input for run %d, but there is for a later one; count from 0", run)
		}
		groups = append(groups, append(byRun[run], common...))
	}
	return groups, true, nil
}

// runInTurn runs a model on one stream, and returns every output with a port that describes it.
func runInTurn(cmd *cobra.Command, model *anylane.Model, given givenInputs) (portList, anylane.Tensors, error) {
	stream, err := model.NewStream(nil)
	if err != nil {
		return nil, nil, err
	}
	defer stream.Close()

	outputs := model.Outputs()
	if !given.isNumbered {
		out, err := stream.Run(cmd.Context(), given.runs[0])
		return outputs, out, err
	}

	var ports portList
	all := anylane.Tensors{}
	for run, in := range given.runs {
		out, err := stream.Run(cmd.Context(), in)
		if err != nil {
			return nil, nil, fmt.Errorf("run %d: %w", run, err)
		}
		for _, port := range outputs {
			value := out[port.Name]
			port.Name = nameInRun(run, port.Name)
			ports = append(ports, port)
			all[port.Name] = value
		}
	}
	return ports, all, nil
}
