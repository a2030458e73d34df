package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/opencl"
	"github.com/spf13/cobra"
)

// A cpuEntry has the fields that every entry of "devices --json" must have, and those of the CPU alone.
type cpuEntry struct {
	ID              deviceID     `json:"id"`
	Name            string       `json:"name"`
	Kind            opencl.Kind  `json:"kind"`
	Lanes           opencl.Lanes `json:"lanes"`
	FP16            bool         `json:"fp16"`
	ImageFromBuffer bool         `json:"image_from_buffer"`
	PitchAlignment  int          `json:"pitch_alignment"`
	Threads         int          `json:"threads"`
	InstructionSets []string     `json:"instruction_sets"`
}

type openclEntry struct {
	ID deviceID `json:"id"`
	opencl.Info
	Lanes opencl.Lanes `json:"lanes"`
	// Preferred marks the device that "gpu" and "auto" choose.
	Preferred bool `json:"preferred"`
}

func devicesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "devices",
		Short:   "List the CPU and every OpenCL device",
		Long:    "List the CPU and every OpenCL device, each with the name that --device takes.",
		Example: "  anylane devices\n  anylane devices --json",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return listDevices(cmd, asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print everything that is known, as JSON")
	return cmd
}

func listDevices(cmd *cobra.Command, asJSON bool) error {
	driver, err := cpu.Default()
	if err != nil {
		return err
	}
	host := cpuEntry{
		ID: "cpu", Name: driver.Name(), Kind: opencl.CPU, Threads: cpu.DefaultThreads(),
		Lanes: opencl.Lanes{Size: driver.Lanes(), Source: "instruction set"}, FP16: driver.HasHalfArithmetic(),
	}
	for _, features := range isa.Available() {
		host.InstructionSets = append(host.InstructionSets, features.String())
	}

	entries := []any{host}
	report := newTable(cmd)
	report.row("device", "name", "kind", "lanes", "fp16", "details")
	report.row(host.ID, host.Name, host.Kind, describeLanes(host.Lanes), yesNo(host.FP16),
		fmt.Sprintf("%d threads; instruction sets %s", host.Threads, strings.Join(host.InstructionSets, ", ")))

	best, _ := opencl.BestGPU()
	for _, device := range openclDevices(cmd) {
		entry := openclEntry{ID: openclID(device.Index), Info: device.Info}
		entry.Preferred = best != nil && best.Index == device.Index
		if entry.Lanes, err = device.Lanes(); err != nil {
			note(cmd, "the lanes of %s are unknown: %s", entry.ID, oneLineReason(err))
		}
		details := fmt.Sprintf("OpenCL %v; %s", device.Version, humanize.IBytes(uint64(device.GlobalMemory)))
		if device.ImageFromBuffer {
			details += fmt.Sprintf("; image from buffer, pitch %d", device.PitchAlignment)
		}
		if entry.Preferred {
			details += "; chosen by gpu and auto"
		}
		entries = append(entries, entry)
		report.row(entry.ID, device.Name, device.Kind, describeLanes(entry.Lanes), yesNo(device.FP16), details)
	}

	if asJSON {
		return printJSON(cmd.OutOrStdout(), entries)
	}
	return report.Flush()
}

// openclDevices is for a command that can do without any.
func openclDevices(cmd *cobra.Command) []*opencl.Device {
	devices, err := opencl.Devices()
	if err != nil {
		note(cmd, `no OpenCL device: %s; "anylane doctor" says more`, oneLineReason(err))
	}
	return devices
}

func describeLanes(lanes opencl.Lanes) string {
	if lanes.Size == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%d (%s)", lanes.Size, lanes.Source)
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
