package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/opencl"
	"github.com/spf13/cobra"
)

type tuneFlags struct {
	target target
	inputs inputFlags
	budget time.Duration
}

func tuneCommand() *cobra.Command {
	var f tuneFlags
	cmd := &cobra.Command{
		Use:   "tune MODEL [FILE | NAME=FILE]...",
		Short: "Find the fastest GPU kernels for a model",
		Long: `Try other kernels and work-group sizes for a model's convolutions and matrix products. The
fastest that give the right answer are kept in the cache folder, and serve later loads on the same device.

Inputs are as for "anylane bench": tune with the shapes that you will use.`,
		Example: `  anylane tune resnet50.onnx
  anylane tune resnet50.onnx --shape x=8x3x224x224 --precision mixed --budget 5m`,
		Args: needsModel,
		RunE: f.run,
	}
	f.target.addFlags(cmd, "gpu")
	f.target.addSignatureFlag(cmd)
	f.inputs.addFlags(cmd)
	cmd.Flags().DurationVar(&f.budget, "budget", time.Minute, "stop after about this long")
	return cmd
}

func (f *tuneFlags) run(cmd *cobra.Command, args []string) error {
	switch {
	case f.budget <= 0:
		return usageErrorf("--budget is %v, expected more than 0", f.budget)
	case f.target.device == "cpu":
		return usageErrorf("the CPU needs no tuning; use --device gpu or --device opencl:N")
	}

	if f.target.device == "auto" { // a GPU that loses to the CPU may win once it is tuned
		if _, err := opencl.BestGPU(); err != nil {
			noteReason(cmd, oneLineReason(err))
			note(cmd, "the CPU needs no tuning")
			return nil
		}
		f.target.device = "gpu"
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
	if _, _, err := runInTurn(cmd, model.Model, givenInputs{runs: []anylane.Tensors{in}}); err != nil {
		return withSyntheticHint(err, args[1:])
	}

	bar := newProgress(cmd, "tuning for "+model.Device(), percent, false)
	layers, err := gpu.Tune(cmd.Context(), model.device, f.budget, bar.show)
	bar.finish()
	if len(layers) == 0 {
		if err == nil {
			note(cmd, "nothing was tuned: the device runs no convolution or matrix product, or --budget is too short")
		}
		return err
	}

	report := newTable(cmd)
	report.row("layer", "default", "best", "tried", "kernel")
	var before, after time.Duration
	for _, l := range layers {
		report.row(l.Layer, formatMS(milliseconds(l.Default)), formatMS(milliseconds(l.Best)), l.Tried, l.Kernel)
		before, after = before+l.Default, after+l.Best
	}
	report.row(fmt.Sprintf("all %d", len(layers)), formatMS(milliseconds(before)), formatMS(milliseconds(after)))
	return errors.Join(report.Flush(), err)
}
