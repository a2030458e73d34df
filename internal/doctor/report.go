package doctor

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/anylane/anylane/opencl"
)

// A Report is the diagnosis of OpenCL, and what each device made of the checks and the benchmarks.
type Report struct {
	*opencl.Report
	// Build gives the versions of anylane and of Go.
	Build    string        `json:"build"`
	Cores    int           `json:"cores"`
	Examined []Examination `json:"examined"`
}

// An Examination holds the results of one device, or else why it could not be opened.
type Examination struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Error   string   `json:"error,omitempty"`
	Results []Result `json:"results"`
}

// An Outcome says how a check or a benchmark ended.
type Outcome string

// The outcomes.
const (
	Passed      Outcome = "passed"
	Failed      Outcome = "failed"
	Unsupported Outcome = "unsupported" // the device lacks the precision or the operator
	NotReached  Outcome = "not reached" // the time ran out first
)

// A Result is that of one check or benchmark in one precision.
type Result struct {
	Name      string  `json:"name"`
	Precision string  `json:"precision"`
	Outcome   Outcome `json:"outcome"`
	Error     string  `json:"error,omitempty"`
	// A benchmark has the time to load and run it once with nothing cached, and that of its fastest run.
	StartMilliseconds float64 `json:"start_ms,omitempty"`
	RunMilliseconds   float64 `json:"run_ms,omitempty"`
}

// HasFailures reports whether some device gave a wrong result or an error.
func (r *Report) HasFailures() bool {
	return slices.ContainsFunc(r.Examined, func(e Examination) bool { return e.count(Failed) > 0 })
}

func (e Examination) count(outcome Outcome) (count int) {
	for _, result := range e.Results {
		if result.Outcome == outcome {
			count++
		}
	}
	return count
}

// String lays the report out for a terminal.
func (r *Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Build: %s\nCores: %d\n%v", r.Build, r.Cores, r.Report)
	for i, e := range r.Examined {
		fmt.Fprintf(&text, "\n%s: %s\n", e.ID, e.Name)
		if i > 0 && i <= len(r.Devices) {
			d := r.Devices[i-1]
			fmt.Fprintf(&text, "  %s; driver %s; %d compute units\n", d.DeviceVersion, d.DriverVersion, d.ComputeUnits)
		}
		e.write(&text)
	}
	return text.String()
}

func (e Examination) write(w io.Writer) {
	if e.Error != "" {
		fmt.Fprintf(w, "  cannot run models: %s\n", e.Error)
		return
	}

	var counts []string
	for _, outcome := range []Outcome{Passed, Failed, Unsupported, NotReached} {
		if count := e.count(outcome); count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", outcome))
		}
	}
	fmt.Fprintf(w, "  checks and benchmarks: %s\n", strings.Join(counts, ", "))

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, r := range e.Results {
		if r.RunMilliseconds > 0 {
			fmt.Fprintf(table, "  %s\t%s\t%.2f ms\tfirst start %.0f ms\n", r.Name, r.Precision, r.RunMilliseconds, r.StartMilliseconds)
		}
	}
	_ = table.Flush()

	isSaid := map[string]bool{}
	for _, r := range e.Results {
		indented := strings.ReplaceAll(r.Error, "\n", "\n    ")
		if r.Outcome == Failed {
			fmt.Fprintf(w, "  FAILED %s in %s: %s\n", r.Name, r.Precision, indented)
		} else if r.Outcome == Unsupported && !isSaid[r.Error] {
			fmt.Fprintf(w, "  unsupported: %s\n", indented)
		}
		isSaid[r.Error] = true
	}
}
