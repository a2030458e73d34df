package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
)

// An inspection is what inspect prints.
type inspection struct {
	Bytes          int               `json:"bytes"`
	Producer       string            `json:"producer"`
	Opsets         map[string]int64  `json:"opsets"`
	Parameters     int64             `json:"parameters"`
	ParameterBytes int64             `json:"parameter_bytes"`
	Inputs         []portEntry       `json:"inputs"`
	Outputs        []portEntry       `json:"outputs"`
	State          []portEntry       `json:"state"`
	Signatures     []signatureEntry  `json:"signatures"`
	Metadata       map[string]string `json:"metadata"`
	Operators      map[string]int    `json:"operators"`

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
	Mean         []float32          `json:"mean,omitempty"`
	Std          []float32          `json:"std,omitempty"`
	Labels       []string           `json:"labels,omitempty"`
	text         string
}

type signatureEntry struct {
	Name    string      `json:"name"`
	Inputs  []portEntry `json:"inputs"`
	Outputs []portEntry `json:"outputs"`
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

func publicPorts(ports []ir.Port) (list portList) {
	for _, p := range ports {
		list = append(list, anylane.Port{
			Name: p.Name, Type: p.Type, Shape: p.Shape, DimNames: p.DimNames, AnyRank: p.Unranked,
			Scale: p.Scale, ZeroPoint: p.ZeroPoint, Mean: p.Mean, Std: p.Std, Labels: p.Labels,
		})
	}
	return list
}

func portEntries(ports portList) []portEntry {
	entries := make([]portEntry, len(ports))
	for i, p := range ports {
		entries[i] = portEntry{
			Name: p.Name, Type: p.Type.String(), DimNames: p.DimNames, Mean: p.Mean, Std: p.Std, Labels: p.Labels,
			text: p.String(),
		}
		if !p.AnyRank {
			entries[i].Shape = append([]int{}, p.Shape...)
		}
		if p.Scale != 0 {
			entries[i].Quantisation = &quantisationEntry{p.Scale, p.ZeroPoint}
			entries[i].text += fmt.Sprintf(", scale %v, zero point %d", p.Scale, p.ZeroPoint)
		}
		if len(p.Mean) > 0 {
			entries[i].text += abridge(fmt.Sprintf(", mean %v, std %v", p.Mean, p.Std))
		}
		if len(p.Labels) > 0 {
			entries[i].text += abridge(fmt.Sprintf(", %d labels: %s", len(p.Labels), strings.Join(p.Labels, ", ")))
		}
		if p.Type == 0 {
			entries[i].Type, entries[i].text = "unsupported", "of an unsupported type"
		}
	}
	return entries
}

func signatureEntries(signatures []ir.Signature) []signatureEntry {
	entries := make([]signatureEntry, len(signatures))
	for i, s := range signatures {
		entries[i] = signatureEntry{s.Name, portEntries(publicPorts(s.Inputs)), portEntries(publicPorts(s.Outputs))}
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
	for _, key := range slices.Sorted(maps.Keys(s.Metadata)) {
		report.row("metadata", abridge(key), abridge(s.Metadata[key]))
	}
	if len(s.Metadata) > 0 {
		report.row()
	}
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
	for _, p := range s.State {
		report.row("state", p.Name, p.text)
	}
	report.row()

	for _, signature := range s.Signatures {
		report.row("signature " + signature.Name)
		for _, p := range signature.Inputs {
			report.row("", "input", p.Name, p.text)
		}
		for _, p := range signature.Outputs {
			report.row("", "output", p.Name, p.text)
		}
		report.row()
	}
}

// abridge keeps a value from a file to about a line. --json has all of it.
func abridge(text string) string {
	const maxLength = 80
	if utf8.RuneCountInString(text) <= maxLength {
		return text
	}
	return fmt.Sprintf("%.*s...", maxLength, text)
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
