package driver

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
)

func header(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(testenv.OpenCLHeader(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestSlotsAreThoseOfTheKhronosHeader(t *testing.T) {
	testenv.OpenCLHeader(t, "cl_icd.h")
	source := "#define CL_TARGET_OPENCL_VERSION 300\n#include <stddef.h>\n#include <CL/cl_icd.h>\n"
	for _, s := range signatures {
		if s.since != 0 {
			source += fmt.Sprintf("_Static_assert(offsetof(cl_icd_dispatch, %s) == %d * sizeof(void *), %[1]q);\n",
				s.name, s.slot)
		}
	}
	command := exec.Command(testenv.Compiler(t, "gcc"), "-fsyntax-only", "-xc", "-")
	command.Stdin = strings.NewReader(source)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestWideParametersAreThoseOfTheKhronosHeader(t *testing.T) {
	text := header(t, "cl.h") + header(t, "cl_ext.h")
	wide := regexp.MustCompile(`^\s*cl_(device_type|command_queue_properties|\w*_flags)\s+\w+\s*$`)
	for _, s := range signatures {
		parameters := regexp.MustCompile(`(?m)^` + s.name + `\(([^;]*)`).FindStringSubmatch(text)
		if parameters == nil {
			t.Fatalf("%s is not declared", s.name)
		}
		if want := max(0, slices.IndexFunc(strings.Split(parameters[1], ","), wide.MatchString)); s.wide != want {
			t.Errorf("%s: the wide parameter is %d, not %d", s.name, want, s.wide)
		}
	}
}

func TestWords(t *testing.T) {
	for _, c := range []struct {
		function     Function
		architecture string
		want         []uintptr
	}{
		{CreateBuffer, "arm64", []uintptr{1, 2, 3, 4}},
		{CreateBuffer, "386", []uintptr{1, 2, 0, 3, 4}},
		{CreateBuffer, "arm", []uintptr{1, 0, 2, 0, 3, 4}},
		{CreateCommandQueue, "arm", []uintptr{1, 2, 3, 0, 4}},
		{EnqueueMapBuffer, "arm", []uintptr{1, 2, 3, 0, 4, 0}},
		{SetKernelArg, "arm", []uintptr{1, 2, 3, 4}},
	} {
		if got := c.function.Words(nil, c.architecture, []uintptr{1, 2, 3, 4}); !slices.Equal(got, c.want) {
			t.Errorf("%v on %s: got %v, want %v", c.function, c.architecture, got, c.want)
		}
	}
}
