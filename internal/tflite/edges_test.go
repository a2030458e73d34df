package tflite_test

import (
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/internal/tflite"
)

// firstError compiles a model and runs it.
func firstError(t *testing.T, model *ir.Model, arrays anylane.Tensors, options ...anylane.Option) error {
	compiled, err := anylane.Compile(bridge.NewGraph[graph.Graph](model), options...)
	if err != nil {
		return err
	}
	defer compiled.Close()

	in := anylane.Tensors{}
	for _, port := range model.Inputs {
		in[port.Name] = arrays[port.Name]
	}
	_, err = compiled.Run(t.Context(), in)
	return err
}

// plainDivisionByZero matches the end of the error, in a run and at load.
var plainDivisionByZero = regexp.MustCompile(`(DIV|MOD)( "[^"]*"|\)): division by zero$`)

func checkRejections(t *testing.T, options ...anylane.Option) {
	cases := recorded("rejected")
	if len(cases) == 0 {
		t.Fatal("no case is recorded")
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		for sizes, read := range readers {
			model, err := read(ir.Load{}, cases[name]["rejected"].Bytes(), ir.Limits{})
			if err == nil {
				err = firstError(t, model, cases[name], options...)
			}
			if cause := string(cases[name]["cause"].Bytes()); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s%s: got %v, want an error with %q", name, sizes, err, cause)
			} else if strings.Contains(err.Error(), "division by zero") && !plainDivisionByZero.MatchString(err.Error()) {
				t.Errorf("%s%s: %q should name only the operator and the cause", name, sizes, err)
			}
		}
	}
}

func TestFailsWhereLiteRTDoes(t *testing.T) { checkRejections(t) }

// openCL opens a device until the test ends, or skips the test.
func openCL(t *testing.T) *anylane.Device {
	switch runtime.GOARCH {
	case "amd64":
		t.Setenv("ANYLANE_OPENCL", testenv.Intel(t))
	case "arm", "arm64":
		t.Setenv("ANYLANE_OPENCL", testenv.Oclgrind(t))
	default:
		t.Skip("no runtime is installed for this architecture")
	}
	device, err := gpu.OpenNamed("opencl:0", gpu.Cache(""))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { device.Close() })
	return device
}

// TestEdgesOnOpenCL takes the first edge case of each operator, or in a full run all of them.
func TestEdgesOnOpenCL(t *testing.T) {
	device := openCL(t)
	cases, full := recorded("model"), os.Getenv("ANYLANE_TEST_FULL") != ""
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		if strings.HasPrefix(name, "edge-") && (full || strings.HasSuffix(name, "-1")) {
			t.Run(name, func(t *testing.T) {
				model := must(tflite.Import(ir.Load{}, cases[name]["model"].Bytes(), ir.Limits{}))
				check(t, name, model, cases[name], anylane.On(device))
			})
		}
	}
	checkRejections(t, anylane.On(device))
}
