package opencl

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// inOwnProcess runs the calling test again in a new process, where it returns true. A driver reads its environment and
// installs its signal handlers only once in a process.
func inOwnProcess(t *testing.T, environment ...string) bool {
	t.Helper()
	needLoading(t)
	const marker = "ANYLANE_TEST_OWN_PROCESS"
	if os.Getenv(marker) != "" {
		return true
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	command := exec.Command(must(os.Executable())(t), "-test.v", "-test.timeout=2m", "-test.run="+pattern)
	command.Env = append(append(os.Environ(), marker+"=1"), environment...)
	output, err := command.CombinedOutput()
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		t.Skip("cannot start a new process under emulation")
	case err != nil:
		t.Fatalf("%v\n%s", err, output)
	case !strings.Contains(string(output), "--- PASS: "+t.Name()+" "):
		t.Skipf("%s", output)
	}
	t.Logf("%s", output)
	return false
}
