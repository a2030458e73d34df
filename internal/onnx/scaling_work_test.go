package onnx_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// graphVariable has the size and the name of the graph that a process is to load while its work is counted.
const graphVariable = "ANYLANE_TEST_GROWING"

// A loop that allocates nothing hides from the test of allocations. Coverage counters see it, and need no clock.
func TestLoadingAndPlanningWorkInStepWithTheGraph(t *testing.T) {
	if size, name, counted := strings.Cut(os.Getenv(graphVariable), " "); counted {
		n, err := strconv.Atoi(size)
		succeed(t, err)
		loadAndPlan(t, name, allGrowing()[name](n))
		return
	}
	if os.Getenv("ANYLANE_TEST_FULL") == "" {
		t.Skip("it compiles the loader with counters; set ANYLANE_TEST_FULL=1")
	}

	program := filepath.Join(t.TempDir(), "counted")
	build := exec.Command("go", "test", "-c", "-o", program, "-covermode=count",
		"-coverpkg=./...,../ir,../lower,../passes,../plan/...")
	build.Env, build.Stderr = append(os.Environ(), "GOARCH="), t.Output()
	succeed(t, build.Run())

	// The smaller size is past the number of live buffers up to which the arena searches every gap.
	const nodes, factor = 2000, 3
	for name := range allGrowing() {
		t.Run(name, func(t *testing.T) {
			small, large := countWork(t, program, name, nodes), countWork(t, program, name, factor*nodes)
			for block, runs := range large {
				if runs > 100*nodes && runs > 2*factor*small[block] {
					t.Errorf("for %d times the nodes, %s ran %d times against %d", factor, block, runs, small[block])
				}
			}
		})
	}
}

// countWork returns how often each block of statements ran.
func countWork(t *testing.T, program, graph string, nodes int) map[string]int {
	profile := program + ".profile"
	run := exec.Command(program, "-test.run", "WorkInStep", "-test.coverprofile", profile)
	run.Env = append(os.Environ(), fmt.Sprintf("%s=%d %s", graphVariable, nodes, graph))
	if output, err := run.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}

	counts := map[string]int{}
	for line := range strings.Lines(string(read(t, profile))) {
		var block string
		var statements, runs int
		if _, err := fmt.Sscan(line, &block, &statements, &runs); err == nil { // the first line names the mode
			counts[block] += runs
		}
	}
	if len(counts) == 0 {
		t.Fatal("the profile is empty")
	}
	return counts
}
