package clgpu

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// scratch is a folder that lasts as long as the tests, and userCache one that outlasts them.
var scratch, userCache string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "clgpu"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	if userCache, err = os.UserCacheDir(); err != nil {
		userCache = scratch
	}
	m.Run()
}

// sharedCache spares tests from building what another has built, in this run or an earlier one. Building is nine tenths
// of a sweep's time. A program is known by its source, its options and its driver, so none goes stale.
func sharedCache() string { return filepath.Join(userCache, "anylane-test", "opencl") }

// childVariable is set in a process that inChild has started.
const childVariable = "ANYLANE_TEST_CHILD"

// inChild runs the calling test in a new process, and returns what that printed.
func inChild(t *testing.T, message string, environment ...string) string {
	t.Helper()
	command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2h")
	command.Env = slices.Concat(os.Environ(), environment, []string{childVariable + "=" + message})
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

// says checks that an error is target, unless that is nil, and that it holds some phrases.
func says(t testing.TB, err, target error, phrases ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) ||
		slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(err.Error(), phrase) }) {
		t.Errorf("got error %v, expected %v with %q", err, target, phrases)
	}
}

func full() bool { return os.Getenv("ANYLANE_TEST_FULL") != "" }

// subset returns a list whole in a full run, and otherwise every nth element.
func subset[T any](list []T, n int) (some []T) {
	for i, e := range list {
		if full() || i%n == 0 {
			some = append(some, e)
		}
	}
	return some
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openLibrary(t testing.TB, library string) *opencl.Device {
	t.Helper()
	devices, err := opencl.Open(library)
	if failure, ok := errors.AsType[*opencl.NotFoundError](err); ok && (errors.Is(err, opencl.ErrNotInBuild) ||
		failure.Candidates[0].Fate == opencl.WrongArchitecture) {
		t.Skip(err)
	}
	check(t, err)
	return devices[0]
}

// mainDevice returns Intel's runtime, or with ANYLANE_TEST_GPU set the machine's best GPU.
func mainDevice(t testing.TB) *opencl.Device {
	t.Helper()
	if os.Getenv("ANYLANE_TEST_GPU") == "" {
		return openLibrary(t, testenv.Intel(t))
	}
	device, err := opencl.BestGPU()
	check(t, err)
	return device
}

func newDriver(t testing.TB, device *opencl.Device, cache string) *Driver {
	t.Helper()
	d, err := New(device, cache)
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

// A testGraph is a suite.TestGraph with shorthands.
type testGraph struct{ *suite.TestGraph }

func newTestGraph() *testGraph { return &testGraph{suite.NewTestGraph(1)} }

func (s *testGraph) noise(shape ...int) *tensor.Tensor {
	return s.RandomTensor(tensor.Float32, shape...)
}

func (s *testGraph) relu(x *ir.Value) *ir.Value { return s.Map(ir.Max, x, ir.Scalar(x.Type, 0)) }

// conv pads so as to keep the size at a stride of 1.
func (s *testGraph) conv(x, w, bias *ir.Value, stride, groups int) *ir.Value {
	window := ops.Window{Strides: slices.Repeat([]int{stride}, x.Rank()-2), AutoPad: ops.SameUpper}
	return s.Add(ops.Conv{Window: window, Groups: groups}, x, w, bias)
}

func on(d *Driver, precision backend.Precision) []anylane.Option {
	return []anylane.Option{anylane.On(backend.NewDevice[anylane.Device](d)),
		anylane.Precision(anylane.PrecisionMode(precision)), anylane.Strict()}
}

func (s *testGraph) tryCompile(d *Driver, precision backend.Precision) (*anylane.Model, error) {
	return anylane.Compile(s.Public(), on(d, precision)...)
}

func (s *testGraph) compile(t testing.TB, d *Driver) *anylane.Model {
	t.Helper()
	return s.Compile(t, on(d, backend.F32)...)
}

// tolerances bound the relative error of a few layers.
var tolerances = [...]float64{backend.F32: 2e-5, backend.Mixed: 1e-2, backend.F16: 2e-2}

// compare says how the outputs of a model in f32 differ from those of the reference.
func (s *testGraph) compare(t testing.TB, out anylane.Tensors) error {
	var in []*tensor.Tensor
	for _, v := range s.Graph.Inputs {
		in = append(in, s.Inputs[v.Name])
	}
	all, err := ref.Run(t.Context(), &s.Graph, in...)
	for i, want := range all {
		err = errors.Join(err, suite.Compare(out[fmt.Sprint("out", i)], want, tolerances[backend.F32]))
	}
	return err
}

// run checks a model in f32 against the reference.
func (s *testGraph) run(t testing.TB, m *anylane.Model) {
	t.Helper()
	out, err := m.Run(t.Context(), s.Inputs)
	check(t, err)
	check(t, s.compare(t, out))
}

// verify compiles and checks the test graph, and returns the kernel of each step.
func (s *testGraph) verify(t testing.TB, d *Driver, precision backend.Precision) (kernels []string) {
	t.Helper()
	m := s.Check(t, tolerances[precision], on(d, precision)...)
	steps, err := m.Profile(t.Context(), s.Inputs)
	check(t, errors.Join(err, m.Close()))
	for _, step := range steps {
		kernels = append(kernels, step.Kernel)
	}
	return kernels
}
