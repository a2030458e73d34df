// Package faulty gives tests an OpenCL driver that anylane has never met: Intel's runtime in the guise of a Mali, with a
// fault of the test's choice.
package faulty

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
)

// Build compiles the driver into a folder, and returns its path for ANYLANE_OPENCL.
func Build(t testing.TB, folder string) string {
	t.Helper()
	testenv.OpenCLHeader(t, "cl.h")
	intel, library := testenv.Intel(t), filepath.Join(folder, "libfaulty.so")
	source := filepath.Join(testenv.Root(), "internal", "testing", "faulty", "testdata", "faulty.c")
	output, err := exec.Command(testenv.Compiler(t, "gcc"), "-Wall", "-Werror", "-shared", "-fPIC", "-o", library, source,
		"-Wl,--no-as-needed", "-Wl,-rpath,"+filepath.Dir(intel), intel, "-ldl").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return library
}

// Variable is the environment variable that holds a [Setting].
const Variable = "ANYLANE_TEST_FAULT"

// A Fault is what the driver does wrong, for some number n.
type Fault string

// The faults.
const (
	None   Fault = "none"
	Reject Fault = "reject" // every build from the nth on fails
	Drop   Fault = "drop"   // every nth launch does nothing
	Fail   Fault = "fail"   // every launch from the nth on is refused
	Lose   Fault = "lose"   // every launch and every read is refused, as after a reset of the GPU
	Abort  Fault = "abort"  // the nth launch ends the process with SIGABRT, and 0 the search for devices
	Kill   Fault = "kill"   // the nth launch ends it with SIGKILL
)

var settings atomic.Int64

// Setting returns a value for [Variable]. Each new one starts the driver's counts again.
func Setting(fault Fault, n int) string { return fmt.Sprint(fault, " ", n, " ", settings.Add(1)) }
