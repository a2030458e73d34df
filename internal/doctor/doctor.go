// Package doctor examines every device for "anylane doctor --full": a report that anyone with a phone can send in.
//
//	doctor.go     running the checks and the benchmarks in the time that there is
//	network.go    building a graph with made-up weights and inputs
//	checks.go     the operators that are checked
//	benchmarks.go the models that are timed
//	report.go     the results, and their layout
//	privacy.go    removing what could identify a person
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/internal/selfcheck"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

const (
	// budget is the time after which nothing more is begun. Nearly all of it goes to drivers' compilers.
	budget = time.Minute
	// A benchmark repeats for minTiming, in which a phone raises its clocks, and at least minRuns times.
	minTiming = 500 * time.Millisecond
	minRuns   = 2
)

// A task is a check or a benchmark in one precision.
type task struct {
	subject
	precision   backend.Precision
	isBenchmark bool
}

// tasksFor returns a device's tasks with the most telling first, since a slow compiler may not get through them all.
func tasksFor(precisions ...backend.Precision) (tasks []task) {
	add := func(subjects []subject, precision backend.Precision, isBenchmark bool) {
		for _, s := range subjects {
			tasks = append(tasks, task{s, precision, isBenchmark})
		}
	}
	for _, precision := range precisions {
		add(floatChecks, precision, false)
		add(floatBenchmarks, precision, true)
		if precision == backend.F32 {
			add(quantisedChecks, precision, false)
			add(quantisedBenchmarks, precision, true)
		}
	}
	return tasks
}

// Examine diagnoses OpenCL, and then checks and times the CPU and each device. It names each task on progress before it
// begins, so that the last line there shows where a driver has crashed. It reads and writes no cache.
func Examine(ctx context.Context, progress io.Writer) *Report {
	end := time.Now().Add(budget)
	report := &Report{Report: opencl.Diagnose(), Build: buildDescription(), Cores: runtime.NumCPU()}
	devices, _ := opencl.Devices() // the diagnosis says why there are none

	for i := range 1 + len(devices) {
		share := time.Until(end) / time.Duration(1+len(devices)-i)
		e := examiner{progress: progress, end: time.Now().Add(share)}
		if i == 0 {
			report.Examined = append(report.Examined, e.examineCPU(ctx))
		} else {
			report.Examined = append(report.Examined, e.examineOpenCL(ctx, devices[i-1]))
		}
	}
	report.anonymise()
	return report
}

func buildDescription() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return runtime.Version()
	}
	return fmt.Sprintf("%s, %s", build.Main.Version, runtime.Version())
}

// An examiner runs the tasks of one device.
type examiner struct {
	progress io.Writer
	end      time.Time
	device   *anylane.Device // nil for the CPU
}

func (e examiner) examineCPU(ctx context.Context) Examination {
	found := Examination{ID: "cpu"}
	host, err := cpu.Default()
	if err != nil {
		found.Error = err.Error()
		return found
	}
	found.Name = host.Name()
	found.Results = e.runAll(ctx, found.Name, tasksFor(backend.F32, backend.F16, backend.BF16))
	return found
}

func (e examiner) examineOpenCL(ctx context.Context, device *opencl.Device) Examination {
	found := Examination{ID: fmt.Sprint("opencl:", device.Index), Name: device.Name}
	var err error
	if e.device, err = gpu.Open(gpu.Use(device), gpu.Cache("")); err != nil {
		found.Error = err.Error()
		return found
	}
	defer e.device.Close()
	found.Results = e.runAll(ctx, found.Name, tasksFor(backend.F32, backend.F16, backend.Mixed))
	return found
}

func (e examiner) runAll(ctx context.Context, deviceName string, tasks []task) (results []Result) {
	for _, t := range tasks {
		result := Result{Name: t.name, Precision: t.precision.String(), Outcome: NotReached}
		if ctx.Err() == nil && time.Now().Before(e.end) {
			_, _ = fmt.Fprintf(e.progress, "%s: %s in %s\n", deviceName, result.Name, result.Precision)
			result.conclude(ctx, e.run(ctx, t, &result))
		}
		results = append(results, result)
	}
	return results
}

func (r *Result) conclude(ctx context.Context, err error) {
	switch {
	case err == nil:
		r.Outcome = Passed
	case ctx.Err() != nil:
		r.Outcome = NotReached
	case errors.Is(err, errors.ErrUnsupported):
		r.Outcome, r.Error = Unsupported, err.Error()
	default:
		r.Outcome, r.Error = Failed, strings.TrimSpace(err.Error())
	}
}

// run does a task, and notes a benchmark's times in result.
func (e examiner) run(ctx context.Context, t task, result *Result) error {
	n := newNetwork(t.subject)
	start := time.Now()
	model, err := anylane.Compile(n.Graph, anylane.Context(ctx), anylane.On(e.device), anylane.Strict(),
		anylane.Precision(anylane.PrecisionMode(t.precision)))
	if err != nil {
		return err
	}
	defer model.Close()
	out, err := model.Run(ctx, n.inputs)
	if err != nil {
		return err
	}
	if !t.isBenchmark {
		return compareWithReference(ctx, n, out[outputName], t.precision)
	}

	result.StartMilliseconds = 1e3 * time.Since(start).Seconds()
	fastest, err := selfcheck.Fastest(minRuns, minTiming, func() error { return model.RunInto(ctx, n.inputs, out) })
	result.RunMilliseconds = 1e3 * fastest.Seconds()
	return err
}

// compareWithReference uses the operators' plain definitions, so that the CPU's vector kernels are checked too.
func compareWithReference(ctx context.Context, n *network, got *tensor.Tensor, precision backend.Precision) error {
	model, err := bridge.BuilderOf(n.Graph).Model()
	if err != nil {
		return err
	}
	var in []*tensor.Tensor
	for _, port := range model.Inputs {
		in = append(in, n.inputs[port.Name])
	}
	want, err := ref.Run(ctx, model.Graph, in...)
	if err != nil {
		return err
	}
	return selfcheck.Compare(got, want[0], precision)
}
