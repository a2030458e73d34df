package main

import (
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/doctor"
	"github.com/anylane/anylane/opencl"
	"github.com/spf13/cobra"
)

type doctorFlags struct {
	root string
	full bool
	json bool
}

func doctorCommand() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Explain why OpenCL does or does not work",
		Long: `List every library that might be an OpenCL driver and what became of it, run a kernel on each
device, and say what to do. The exit status is 1 if no device works.

With --full, also check the operators and time small models on the CPU and on every device. That
takes about a minute. The report holds no personal data, so that it can be sent as it is. The exit
status is then 1 if a check fails.`,
		Example: "  anylane doctor\n  anylane doctor --full\n  anylane doctor --root ./copy-of-phone",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	cmd.Flags().StringVar(&f.root, "root", "", "examine a copy of a phone's file system in `DIR`, and load nothing")
	cmd.Flags().BoolVar(&f.full, "full", false, "also check the operators and time small models on every device")
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	_ = cmd.MarkFlagDirname("root")
	return cmd
}

func (f *doctorFlags) run(cmd *cobra.Command, _ []string) (err error) {
	var report *opencl.Report
	switch hasRoot := cmd.Flags().Changed("root"); {
	case hasRoot && f.full:
		return usageErrorf("--full runs on this machine's devices, and cannot be combined with --root")
	case f.full:
		return f.runFull(cmd)
	case hasRoot:
		report, err = opencl.DiagnoseRoot(f.root)
	default:
		report = opencl.Diagnose()
	}
	if err != nil {
		return err
	}

	if err := f.print(cmd, report); err != nil {
		return err
	}
	if !report.OK {
		return errors.New("there is no working OpenCL driver; models still run on the CPU")
	}
	return nil
}

func (f *doctorFlags) runFull(cmd *cobra.Command) error {
	report := doctor.Examine(cmd.Context(), cmd.ErrOrStderr())
	if err := f.print(cmd, report); err != nil {
		return err
	}
	if report.HasFailures() {
		return errors.New("some checks failed; --device auto keeps a model off a GPU that computes it wrongly")
	}
	return cmd.Context().Err()
}

func (f *doctorFlags) print(cmd *cobra.Command, report fmt.Stringer) error {
	if f.json {
		return printJSON(cmd.OutOrStdout(), report)
	}
	return printLines(cmd.OutOrStdout(), report.String())
}
