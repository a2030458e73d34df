package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/modelfile"
	"github.com/spf13/cobra"
)

type inspectFlags struct {
	target target
	inputs inputFlags
	json   bool
}

// An inspection is what inspect prints.
type inspection struct {
	Bytes          int              `json:"bytes"`
	Producer       string           `json:"producer"`
	Opsets         map[string]int64 `json:"opsets"`
	Parameters     int64            `json:"parameters"`
	ParameterBytes int64            `json:"parameter_bytes"`
	Inputs         []portEntry      `json:"inputs"`
	Outputs        []portEntry      `json:"outputs"`
	Operators      map[string]int   `json:"operators"`

	Device string `json:"device"`
	Loads  bool   `json:"loads"`
	// Error says why the model does not load or, if it does, why the FLOPs are unknown.
	Error       string      `json:"error,omitempty"`
	Unsupported []nodeEntry `json:"unsupported"`
	Fallbacks   []nodeEntry `json:"fallbacks"`
	Flops       *float64    `json:"flops,omitempty"`
	// FlopsDependOn names the first node whose sizes depend on data. Flops is then a lower bound.
	FlopsDependOn string           `json:"flops_depend_on,omitempty"`
	Shapes        map[string][]int `json:"shapes,omitempty"`
}

type portEntry struct {
	Name         string             `json:"name"`
	Type         string             `json:"type"`
	Shape        []int              `json:"shape"` // null if even the rank is open
	DimNames     []string           `json:"dim_names,omitempty"`
	Quantisation *quantisationEntry `json:"quantisation,omitempty"`
	text         string
}

type quantisationEntry struct {
	Scale     float32 `json:"scale"`
	ZeroPoint int     `json:"zero_point"`
}

type nodeEntry struct {
	Node     string `json:"node"`
	Operator string `json:"operator"`
	Reason   string `json:"reason"`
}

func inspectCommand() *cobra.Command {
	var f inspectFlags
	cmd := &cobra.Command{
		Use:   "inspect MODEL [FILE | NAME=FILE]...",
		Short: "Describe a model, and say what a device cannot run",
		Long: `Show a model's inputs, outputs, size, operators and FLOPs, and the nodes that the device cannot
run. A model that does not load is described too.

FLOPs are counted from the shapes of the inputs, which are as for "anylane bench". Where sizes depend on data, the
count is a lower bound, unless input files are given: the model is then run once.`,
		Example: `  anylane inspect model.onnx
  anylane inspect model.onnx --device gpu --shape images=1x3x640x640 --json`,
		Args: needsModel,
		RunE: f.run,
	}
	f.target.addFlags(cmd, "cpu")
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
		Device: device.String(), Unsupported: []nodeEntry{}, Fallbacks: []nodeEntry{},
	}
	if err := f.show(cmd, found.printContents); err != nil {
		return err
	}

	g, err := file.readGraph(options)
	if err == nil {
		inputs, outputs := anylane.Ports(g)
		found.Inputs, found.Outputs = portEntries(inputs), portEntries(outputs)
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

func publicPorts(ports []ir.Port) (list portList) {
	for _, p := range ports {
		list = append(list, anylane.Port{
			Name: p.Name, Type: p.Type, Shape: p.Shape, DimNames: p.DimNames, AnyRank: p.Unranked,
			Scale: p.Scale, ZeroPoint: p.ZeroPoint,
		})
	}
	return list
}

func portEntries(ports portList) []portEntry {
	entries := make([]portEntry, len(ports))
	for i, p := range ports {
		entries[i] = portEntry{Name: p.Name, Type: p.Type.String(), DimNames: p.DimNames, text: p.String()}
		if !p.AnyRank {
			entries[i].Shape = append([]int{}, p.Shape...)
		}
		if p.Scale != 0 {
			entries[i].Quantisation = &quantisationEntry{p.Scale, p.ZeroPoint}
			entries[i].text += fmt.Sprintf(", scale %v, zero point %d", p.Scale, p.ZeroPoint)
		}
		if p.Type == 0 {
			entries[i].Type, entries[i].text = "unsupported", "of an unsupported type"
		}
	}
	return entries
}

func nodeEntries(nodes []anylane.UnsupportedNode) []nodeEntry {
	entries := make([]nodeEntry, len(nodes))
	for i, n := range nodes {
		entries[i] = nodeEntry(n)
	}
	return entries
}

func (s *inspection) printContents(report table) {
	report.row("file", humanize.Bytes(uint64(s.Bytes)))
	if s.Producer != "" {
		report.row("producer", s.Producer)
	}
	for _, domain := range slices.Sorted(maps.Keys(s.Opsets)) {
		report.row("opset", fmt.Sprintf("%s %d", domain, s.Opsets[domain]))
	}
	report.row("parameters",
		fmt.Sprintf("%s (%s)", humanize.Comma(s.Parameters), humanize.Bytes(uint64(s.ParameterBytes))))
	report.row()
	report.row("nodes", "operator")
	for _, name := range slices.SortedFunc(maps.Keys(s.Operators), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.Operators[b], s.Operators[a]), cmp.Compare(a, b))
	}) {
		report.row(s.Operators[name], name)
	}
	report.row()
}

func (s *inspection) printPorts(report table) {
	for _, p := range s.Inputs {
		report.row("input", p.Name, p.text)
	}
	for _, p := range s.Outputs {
		report.row("output", p.Name, p.text)
	}
	report.row()
}

func (s *inspection) printVerdict(report table) {
	explanation := s.Error
	switch {
	case len(s.Unsupported) > 0:
		report.row(fmt.Sprintf("The model does not load on %s, which cannot run:", s.Device))
		explanation = ""
	case !s.Loads:
		report.row(fmt.Sprintf("The model does not load on %s:", s.Device))
	case len(s.Fallbacks) > 0:
		report.row(fmt.Sprintf("%s leaves these to the CPU:", s.Device))
	default:
		report.row(fmt.Sprintf("%s runs every node.", s.Device))
	}

	// One line for each operator and reason.
	var kinds []nodeEntry
	counts := map[nodeEntry]int{}
	for _, n := range slices.Concat(s.Unsupported, s.Fallbacks) {
		kind := nodeEntry{Operator: n.Operator, Reason: n.Reason}
		if counts[kind]++; counts[kind] == 1 {
			kinds = append(kinds, n)
		}
	}
	for _, n := range kinds {
		which := fmt.Sprintf("%q", n.Node)
		if more := counts[nodeEntry{Operator: n.Operator, Reason: n.Reason}] - 1; more > 0 {
			which += fmt.Sprintf(" and %d more", more)
		}
		report.row("", n.Operator, which, n.Reason)
	}
	printIndented(report, explanation)
}

func (s *inspection) printFlops(report table) {
	report.row()
	if s.Flops == nil {
		report.row("Its FLOPs are unknown:")
		printIndented(report, s.Error)
		return
	}

	work := humanize.SIWithDigits(*s.Flops, 2, "FLOP") + " for each run"
	if s.FlopsDependOn == "" {
		report.row("work", work)
		return
	}
	report.row("work", "at least "+work)
	report.row("", fmt.Sprintf("The rest depends on the data, from %s on.", s.FlopsDependOn))
	report.row("", "Give real inputs as files to count it in a run.")
}

func printIndented(report table, text string) {
	for line := range strings.Lines(text) {
		report.row("", strings.TrimSpace(line))
	}
}
