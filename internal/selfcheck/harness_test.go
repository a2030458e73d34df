//go:build linux && amd64 && !noopencl

package selfcheck_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/selfcheck"
	"github.com/anylane/anylane/internal/testing/faulty"
	"github.com/anylane/anylane/internal/testing/suite"
)

const (
	childVariable = "ANYLANE_TEST_CHILD_CACHE"
	gpuName       = "Mali-G57"
)

var (
	scratch string
	library string
	built   sync.Once
)

func TestMain(m *testing.M) {
	scratch = must(os.MkdirTemp("", "selfcheck"))
	defer os.RemoveAll(scratch)
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("expected %q in %q", phrase, text)
		}
	}
}

func full() bool { return os.Getenv("ANYLANE_TEST_FULL") != "" }

// A phone has the faulty driver, a GPU that is faster than its CPU, and no verdict yet.
type phone struct {
	*testing.T
	cache string
}

func newPhone(t *testing.T) phone {
	built.Do(func() { library = faulty.Build(t, scratch) })
	if library == "" {
		t.Skip("the driver could not be built")
	}
	t.Setenv("ANYLANE_OPENCL", library)
	selfcheck.ChooseWinner(t, true)

	// Phones share their built programs, which spares the tests most of their time.
	p, programs := phone{t, t.TempDir()}, filepath.Join(scratch, "programs")
	check(t, os.MkdirAll(programs, 0o700))
	check(t, os.Symlink(programs, filepath.Join(p.cache, "programs")))
	p.set(faulty.None, 0)
	return p
}

func (p phone) set(fault faulty.Fault, n int) { p.Setenv(faulty.Variable, faulty.Setting(fault, n)) }

// start opens a device as a new process would.
func (p phone) start(name string, fault faulty.Fault, n int) anylane.Option {
	p.Helper()
	selfcheck.Restart()
	p.set(fault, n)
	device, err := gpu.OpenNamed(name, gpu.Cache(p.cache))
	check(p, err)
	p.Cleanup(func() { _ = device.Close() })
	return anylane.On(device)
}

// counted returns the driver's count of builds or launches since its fault was set.
func counted(what string) int {
	address := must(purego.Dlsym(must(purego.Dlopen(library, purego.RTLD_NOW)), "faulty_"+what))
	return int(**(**int32)(unsafe.Pointer(&address)))
}

// network has weights to pack, a node of several kernels, copies, and a branch that gives only zeros.
func network(dynamic bool) *suite.TestGraph {
	s := suite.NewTestGraph(1)
	s.DynamicShapes = dynamic
	x := s.In(2, 6, 6, 3)
	window := ops.Window{AutoPad: ops.SameUpper}
	y := s.Add(ops.Conv{Window: window, Groups: 1}, x, s.Weights(8, 3, 3, 3), s.Weights(8))
	silent := s.Map(ir.Max, s.Map(ir.Sub, y, ir.Scalar(y.Type, 1000)), ir.Scalar(y.Type, 0))
	s.Out(s.Add(ops.Softmax{Axis: 3}, s.Add(ops.Concat{Axis: 3}, y, x, silent)))
	return s
}

// runOnce loads a graph and runs it once, as a short-lived process does. A result that comes without an error must be right.
func runOnce(t *testing.T, s *suite.TestGraph, on anylane.Option) (device, reason string, err error) {
	t.Helper()
	model, err := anylane.Compile(s.Public(), on)
	if err != nil {
		return "", "", err
	}
	defer model.Close()
	out, err := model.Run(t.Context(), s.Inputs)
	if err == nil {
		want := must(s.Compile(t).Run(t.Context(), s.Inputs))
		check(t, suite.Compare(out["out0"], want["out0"], 1e-4))
	}
	return model.Device(), model.Reason(), err
}

// expect runs a graph once with auto. It must stay on the GPU, unless phrases of a reason are given.
func (p phone) expect(s *suite.TestGraph, fault faulty.Fault, n int, phrases ...string) {
	p.Helper()
	device, reason, err := runOnce(p.T, s, p.start("auto", fault, n))
	check(p, err)
	says(p, reason, phrases...)
	if onGPU := phrases == nil; (device == gpuName) != onGPU || (reason == "") != onGPU {
		p.Errorf("the model is on %s, for the reason %q", device, reason)
	}
}
