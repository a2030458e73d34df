package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/modelfile"
	"github.com/spf13/cobra"
)

type inspectFlags struct {
	target target
	inputs inputFlags
	json   bool
}

func inspectCommand() *cobra.Command {
	var f inspectFlags
	cmd := &cobra.Command{
		Use:   "inspect MODEL [FILE | NAME=FILE]...",
		Short: "Describe a model, and say what a device cannot run",
		Long: `Show a model's inputs, outputs, state, signatures, metadata, size, operators and FLOPs, and the nodes
that the device cannot run. A model that does not load is described too.

FLOPs are counted from the shapes of the inputs, which are as for "anylane bench". Where sizes depend on data, the
count is a lower bound, unless input files are given: the model is then run once.`,
		Example: `  anylane inspect model.onnx
  anylane inspect model.onnx --device gpu --shape images=1x3x640x640 --json`,
		Args: needsModel,
		RunE: f.run,
	}
	f.target.addFlags(cmd, "cpu")
	f.target.addSignatureFlag(cmd)
	f.inputs.addFlags(cmd)
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

// run prints each part of the report as soon as it is known, since loading a large model takes a while.
func (f *inspectFlags) run(cmd *cobra.Command, args []string) error {
	file, err := findModel(cmd, args[0])
	if err != nil {
		return err
	}
	data, err := file.read(f.target.limits)
	if err != nil {
		return err
	}
	device, err := f.target.device.open()
	if err != nil {
		return err
	}
	defer device.Close()
	options := f.target.options(cmd, device)

	summary, err := modelfile.Describe(data, ir.Limits(f.target.limits))
	if err != nil {
		_, reason := file.readGraph(options) // which says what the file is instead
		return cmp.Or(reason, err)
	}
	found := inspection{
		Bytes: len(data), Producer: summary.Producer, Opsets: summary.Opsets, Operators: summary.Operators,
		Parameters: summary.Parameters, ParameterBytes: summary.ParameterBytes,
		Inputs: portEntries(publicPorts(summary.Inputs)), Outputs: portEntries(publicPorts(summary.Outputs)),
		State:      portEntries(publicPorts(summary.State)),
		Signatures: signatureEntries(summary.Signatures), Metadata: summary.Metadata,
		Device: device.String(), Unsupported: []nodeEntry{}, Fallbacks: []nodeEntry{},
	}
	if err := f.show(cmd, found.printContents); err != nil {
		return err
	}

	g, err := file.readGraph(slices.Concat(options, f.target.readingOptions(cmd, summary, f.inputs.shapes)))
	if i := slices.IndexFunc(found.Signatures, f.isChosen); i >= 0 {
		found.Inputs, found.Outputs = found.Signatures[i].Inputs, found.Signatures[i].Outputs
	}
	if err == nil {
		inputs, outputs := anylane.Ports(g)
		found.Inputs, found.Outputs = portEntries(inputs), portEntries(outputs)
		found.State = portEntries(publicPorts(bridge.BuilderOf(g).State()))
	}
	if err := f.show(cmd, found.printPorts); err != nil {
		return err
	}

	var model *anylane.Model
	if err == nil {
		model, err = anylane.Compile(g, options...)
	}
	defer model.Close()
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	found.recordLoad(model, err)
	noteReason(cmd, model.Reason())
	if err := f.show(cmd, found.printVerdict); err != nil {
		return err
	}

	if found.Loads {
		if err := f.countFlops(cmd, g, model, args[1:], &found); err != nil {
			return err
		}
		if err := f.show(cmd, found.printFlops); err != nil {
			return err
		}
	}
	if f.json {
		return printJSON(cmd.OutOrStdout(), found)
	}
	return nil
}

func (f *inspectFlags) isChosen(s signatureEntry) bool {
	return s.Name != "" && s.Name == f.target.signature
}

// show prints a part of the report, unless that is to be JSON. It fails after an interrupt.
func (f *inspectFlags) show(cmd *cobra.Command, part func(table)) error {
	if err := cmd.Context().Err(); err != nil || f.json {
		return err
	}
	report := newTable(cmd)
	part(report)
	return report.Flush()
}

func (s *inspection) recordLoad(model *anylane.Model, err error) {
	if err == nil {
		s.Loads, s.Device, s.Fallbacks = true, model.Device(), nodeEntries(model.Fallbacks())
		return
	}
	s.Error = err.Error()
	if refusal, ok := errors.AsType[*anylane.UnsupportedError](err); ok {
		s.Unsupported = nodeEntries(refusal.Nodes)
	}
}

// countFlops fails only for a mistake in the command line. Inputs that the model refuses are a finding.
func (f *inspectFlags) countFlops(
	cmd *cobra.Command, g *graph.Graph, model *anylane.Model, files []string, found *inspection,
) error {
	in, ports, err := f.inputs.read(cmd, model, files)
	if err == nil {
		err = assumeShapes(cmd, ports, in)
	}
	if err != nil && (len(files) > 0 || len(f.inputs.shapes) > 0) {
		return err
	}
	if err != nil {
		found.Error = err.Error()
		return nil
	}

	cost, err := inferFlops(cmd.Context(), g, ports, in)
	if err == nil && cost.Dynamic != "" && len(files) > 0 {
		if err := f.inputs.synthesiseMissing(ports, in); err != nil {
			return err
		}
		note(cmd, "running the model to count its FLOPs, since %s depends on the data", cost.Dynamic)
		cost, err = measureFlops(cmd.Context(), model, in)
	}
	if err != nil {
		found.Error = withSyntheticHint(err, files).Error()
		return nil
	}

	found.Flops, found.FlopsDependOn = &cost.Flops, cost.Dynamic
	found.Shapes = map[string][]int{}
	for _, p := range ports {
		found.Shapes[p.Name] = append([]int{}, p.Shape...)
	}
	return nil
}
