package opencl

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/opencl/internal/search"
)

// Report is a diagnosis of OpenCL on one system. It is meant to be printed, or encoded as JSON.
type Report struct {
	// OS and Architecture take the values of GOOS and GOARCH.
	OS           string `json:"os"`
	Architecture string `json:"architecture"`
	// Root is the folder that [DiagnoseRoot] examined, and ArchitectureSource says what gave its architecture away.
	Root               string `json:"root,omitempty"`
	ArchitectureSource string `json:"architecture_source,omitempty"`

	Candidates []Candidate    `json:"candidates"`
	Devices    []DeviceReport `json:"devices"`
	// BestGPU is the index of the device that [BestGPU] picks, or -1.
	BestGPU int `json:"best_gpu"`
	// App is nil except on Android.
	App *AppAccess `json:"app,omitempty"`

	// OK says that some device, which may be a CPU, ran a kernel; or, for a copy, that some driver has no visible
	// fault.
	OK bool `json:"ok"`
	// Summary is the finding in one line. Remedy says what to do if there is no working GPU.
	Summary string `json:"summary"`
	Remedy  string `json:"remedy,omitempty"`
}

// DeviceReport is a device's description and the result of trying it.
type DeviceReport struct {
	Info
	// Lanes is zero if it could not be learned.
	Lanes Lanes `json:"lanes"`
	// RanKernel says that a kernel was built, ran and gave the right answer. Otherwise Error says what went wrong.
	RanKernel bool   `json:"ran_kernel"`
	Error     string `json:"error,omitempty"`
}

// Diagnose searches as [Devices] does, runs a kernel on each device, and reports on everything that it tried.
func Diagnose() *Report { return findDefault().report() }

// DiagnoseRoot examines a copy of the file system of a phone or a Linux board, for that machine's architecture. It
// loads nothing, so it works in every build. The root is the folder that holds vendor and system, or usr.
func DiagnoseRoot(root string) (*Report, error) {
	system, evidence, err := search.Copy(root)
	if err != nil {
		return nil, fmt.Errorf("opencl: examining a copied file system: %w", err)
	}
	d := newDiscovery(system)
	d.open = nil
	report := d.run(system.Candidates()).report()
	report.Root, report.ArchitectureSource = system.Root, evidence
	return report, nil
}

func (d *discovery) report() *Report {
	r := &Report{OS: d.system.OS, Architecture: d.system.Architecture, BestGPU: -1,
		Candidates: append([]Candidate{}, d.candidates...), Devices: []DeviceReport{}}
	if r.OS == "android" {
		r.App = d.appAccess()
	}
	for _, device := range d.devices {
		result := device.report()
		r.Devices = append(r.Devices, result)
		r.OK = r.OK || result.RanKernel
	}

	present := slices.IndexFunc(d.candidates, func(c Candidate) bool { return c.Fate == Present })
	gpu, _ := d.bestGPU()
	switch {
	case present >= 0:
		r.OK = true
		r.Summary = d.candidates[present].Path + " shows no fault; only running on the device can tell more"
	case gpu == nil:
		failure := d.notFound()
		r.Summary, r.Remedy = failure.Reason, failure.Remedy
	case r.Devices[gpu.Index].RanKernel:
		r.BestGPU = gpu.Index
		r.Summary = gpu.Name + " works"
	default:
		r.BestGPU = gpu.Index
		r.Summary = gpu.Name + " was found, but could not run a kernel"
		r.Remedy = "Check that the driver's compiler is installed with it, and that no other program holds all of " +
			"the GPU's memory. If so, update the driver."
	}
	return r
}

func (d *Device) report() DeviceReport {
	result := DeviceReport{Info: d.Info}
	if err := d.runKernel(); err != nil {
		result.Error = err.Error()
		return result
	}
	result.RanKernel = true
	result.Lanes, _ = d.Lanes()
	return result
}

func (d *Device) runKernel() error {
	const source = `__kernel void probe(__global uint *out) { uint i = get_global_id(0); out[i] = i * i + 1; }`
	const items = 256
	context, err := d.NewContext()
	if err != nil {
		return err
	}
	defer context.Close()
	kernel, _, err := context.buildProbe(source, "")
	if err != nil {
		return err
	}
	defer kernel.Close()
	out, err := context.runProbe(kernel, items, nil)
	if err != nil {
		return err
	}
	for i, got := range out {
		if want := uint32(i*i + 1); got != want {
			return invalid("a kernel gave %d instead of %d for item %d", got, want, i)
		}
	}
	return nil
}
