package main

import (
	"fmt"
	"io"
	"time"

	"github.com/anylane/anylane"
	"github.com/spf13/cobra"
)

type benchFlags struct {
	target        target
	inputs        inputFlags
	runs          count
	span          time.Duration
	profile, json bool
	trace         string
}

// A benchResult is what bench prints. Its times are in milliseconds.
type benchResult struct {
	Device    string           `json:"device"`
	Precision precisionName    `json:"precision"`
	Threads   int              `json:"threads"`
	Shapes    map[string][]int `json:"shapes"`
	Load      float64          `json:"load_ms"`
	First     float64          `json:"first_ms"`
	Min       float64          `json:"min_ms"`
	Median    float64          `json:"median_ms"`
	P99       float64          `json:"p99_ms"`
	Runs      int              `json:"runs"`
	Profile   *profile         `json:"profile,omitempty"`
}

func benchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench MODEL [FILE | NAME=FILE]...",
		Short: "Time a model",
		Long: `Time a model's load, its first run, and then many runs, each from host inputs to host outputs.

Inputs are given as for "anylane run". Those that are not given are made up. A model keeps its state from run to run.`,
		Example: `  anylane bench resnet50.onnx --threads 1
  anylane bench resnet50.onnx --shape x=8x3x224x224 --device gpu --precision mixed --json
  anylane bench hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx --shape sequence_length=32 --profile`,
		Args: needsModel,
		RunE: f.run,
	}
	f.target.addFlags(cmd, "cpu")
	f.target.addSignatureFlag(cmd)
	f.target.addOutputFlags(cmd)
	f.inputs.addFlags(cmd)
	flags := cmd.Flags()
	flags.Var(&f.runs, "runs", "time exactly this many runs")
	flags.DurationVar(&f.span, "time", time.Second, "without --runs, keep running for this long")
	flags.BoolVar(&f.profile, "profile", false, "list each step's median time and speed, then totals by kernel")
	flags.StringVar(&f.trace, "trace", "", "write the steps to a `FILE` that Perfetto opens")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

func (f *benchFlags) run(cmd *cobra.Command, args []string) error {
	if f.span <= 0 {
		return usageErrorf("--time is %v, expected more than 0", f.span)
	}
	model, err := f.target.load(cmd, args[0], f.inputs.shapes)
	if err != nil {
		return err
	}
	defer model.Close()
	in, err := f.inputs.readOrSynthesise(cmd, model.Model, args[1:])
	if err != nil {
		return err
	}

	stream, err := model.NewStream(nil)
	if err != nil {
		return err
	}
	defer stream.Close()

	ctx := cmd.Context()
	out := anylane.Tensors{}
	start := time.Now()
	if err := stream.RunInto(ctx, in, out); err != nil {
		return withSyntheticHint(err, args[1:])
	}
	result := benchResult{
		First: milliseconds(time.Since(start)), Load: milliseconds(model.took), Shapes: shapesOf(in),
		Device: model.Device(), Precision: f.target.precision, Threads: f.target.threadCount(),
	}

	times, err := timeCalls(ctx, f.runs, f.span, func() error { return stream.RunInto(ctx, in, out) })
	if err != nil {
		return err
	}
	result.Runs = len(times)
	result.Min, result.Median, result.P99 = quantile(times, 0), quantile(times, 0.5), quantile(times, 0.99)

	if f.profile || f.trace != "" {
		p, err := f.measureSteps(ctx, model, in)
		if err == nil && f.trace != "" {
			err = save(f.trace, func(w io.Writer) error { return writeTrace(w, model.Device(), p.Steps) })
		}
		if err != nil {
			return err
		}
		if f.profile {
			result.Profile = p
		}
	}

	if f.json {
		return printJSON(cmd.OutOrStdout(), result)
	}
	return result.print(newTable(cmd), model.Inputs(), in)
}

func shapesOf(in anylane.Tensors) map[string][]int {
	shapes := map[string][]int{}
	for name, t := range in {
		shapes[name] = append([]int{}, t.Shape()...)
	}
	return shapes
}

func (r benchResult) print(report table, ports portList, in anylane.Tensors) error {
	if r.Profile != nil {
		r.Profile.print(report)
	}
	report.row("device", r.Device)
	report.row("precision", r.Precision)
	report.row("threads", r.Threads)
	for _, p := range ports {
		report.row("input", fmt.Sprintf("%s %v", p.Name, in[p.Name]))
	}
	report.row("load", formatMS(r.Load))
	report.row("first run", formatMS(r.First))
	report.row("fastest", formatMS(r.Min))
	report.row("median", formatMS(r.Median))
	report.row("p99", formatMS(r.P99))
	report.row("runs", r.Runs)
	return report.Flush()
}
