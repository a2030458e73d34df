package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl"
)

func TestTheStripesAreFound(t *testing.T) {
	library := testenv.Intel(t)
	if _, err := opencl.Open(library); err != nil {
		t.Skip(err) // this build cannot load it
	}

	command := exec.Command("go", "run", ".")
	command.Env = append(os.Environ(), "ANYLANE_OPENCL="+library, "ANYLANE_CACHE="+t.TempDir())
	output, err := command.CombinedOutput()
	if want := "edges: 124 across, 0 down\n"; err != nil || string(output) != want {
		t.Errorf("got %q and error %v, expected %q", output, err, want)
	}
}
