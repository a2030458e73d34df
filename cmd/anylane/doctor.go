package main

import (
	"errors"

	"github.com/anylane/anylane/opencl"
	"github.com/spf13/cobra"
)

type doctorFlags struct {
	root string
	json bool
}

func doctorCommand() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Explain why OpenCL does or does not work",
		Long: `List every library that might be an OpenCL driver and what became of it, run a kernel on each
device, and say what to do. The exit status is 1 if no device works.`,
		Example: "  anylane doctor\n  anylane doctor --root ./copy-of-phone",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	cmd.Flags().StringVar(&f.root, "root", "", "examine a copy of a phone's file system in `DIR`, and load nothing")
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	_ = cmd.MarkFlagDirname("root")
	return cmd
}

func (f *doctorFlags) run(cmd *cobra.Command, _ []string) (err error) {
	var report *opencl.Report
	if !cmd.Flags().Changed("root") {
		report = opencl.Diagnose()
	} else if report, err = opencl.DiagnoseRoot(f.root); err != nil {
		return err
	}
	if f.json {
		err = printJSON(cmd.OutOrStdout(), report)
	} else {
		err = printLines(cmd.OutOrStdout(), report.String())
	}
	if err == nil && !report.OK {
		return errors.New("there is no working OpenCL driver; models still run on the CPU")
	}
	return err
}
