//go:build linux && amd64 && !noopencl

package selfcheck_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/internal/selfcheck"
	"github.com/anylane/anylane/internal/testing/faulty"
)

func TestAVerdictSparesLaterStartsTheCheck(t *testing.T) {
	for _, dynamic := range []bool{false, true} {
		p, s := newPhone(t), network(dynamic)
		p.expect(s, faulty.None, 0)
		p.expect(s, faulty.None, 0)
		withVerdict := counted("launches")

		p.set(faulty.None, 0)
		device := must(gpu.Open(gpu.Cache(p.cache)))
		_, _, err := runOnce(t, s, anylane.On(selfcheck.Unchecked(device)))
		check(t, errors.Join(err, device.Close()))
		if unchecked := counted("launches"); withVerdict != unchecked {
			t.Errorf("a start has %d launches, and %d with no check at all", withVerdict, unchecked)
		}
	}
}

func TestAVerdictAgainstTheGPUIsKept(t *testing.T) {
	for _, c := range []struct {
		fault   faulty.Fault
		gpuWins bool
		reason  string
	}{
		{faulty.None, false, gpuName + " is slower than the CPU for this model (2 ms against 1 ms)"},
		{faulty.Reject, true, "CL_BUILD_PROGRAM_FAILURE"},
		{faulty.Drop, true, "computes wrongly"},
	} {
		for _, dynamic := range []bool{false, true} {
			p, s := newPhone(t), network(dynamic)
			selfcheck.ChooseWinner(t, c.gpuWins)
			p.expect(s, c.fault, 2, c.reason)

			selfcheck.ChooseWinner(t, true)
			for range 3 {
				p.expect(s, faulty.None, 0, c.reason)
				if used := counted("builds") + counted("launches"); used > 0 {
					t.Errorf("the GPU was used %d times", used)
				}
			}
			p.expect(zerosThenDouble(), faulty.None, 0) // another model has a verdict of its own
		}
	}
}

func TestAModelOfFixedShapesHasItsVerdictOnceItIsLoaded(t *testing.T) {
	p := newPhone(t)
	selfcheck.ChooseWinner(t, false)
	says(t, network(false).Compile(t, p.start("auto", faulty.None, 0)).Reason(), "slower")
}

func TestADamagedVerdictIsMadeAgain(t *testing.T) {
	p, s := newPhone(t), network(false)
	p.expect(s, faulty.None, 0)
	for _, contents := range []string{"", "{", `{"version": 99, "timed": true}`, `{"version": 1, "failures": -7}`} {
		for _, file := range must(filepath.Glob(filepath.Join(p.cache, "verdicts", "*.json"))) {
			check(t, os.WriteFile(file, []byte(contents), 0o600))
		}
		p.expect(s, faulty.Drop, 2, "computes wrongly")
	}
}

func TestWithoutACacheEveryStartIsChecked(t *testing.T) {
	p, s := newPhone(t), zerosThenDouble()
	p.cache = ""
	t.Chdir(t.TempDir())
	p.expect(s, faulty.None, 0)
	p.expect(s, faulty.Drop, 1, "computes wrongly")
	p.expect(s, faulty.None, 0)
	if files := must(os.ReadDir(".")); len(files) > 0 {
		t.Errorf("the working folder has %v", files)
	}
}

// die starts a process that runs the network with auto, and that the driver ends.
func (p phone) die(fault faulty.Fault, n int) {
	p.Helper()
	child := exec.Command(os.Args[0], "-test.run=^TestChild$")
	child.Env = append(os.Environ(), childVariable+"="+p.cache, faulty.Variable+"="+faulty.Setting(fault, n),
		"TMPDIR="+p.TempDir())
	if output, err := child.CombinedOutput(); err == nil {
		p.Fatalf("the process lived:\n%s", output)
	}
}

func TestChild(t *testing.T) {
	cache := os.Getenv(childVariable)
	if cache == "" {
		t.Skip("it is a part of other tests")
	}
	_, _, _ = runOnce(t, network(true), anylane.On(gpu.Auto(gpu.Cache(cache))))
}

func TestAKilledProcessCostsTheGPUOneStart(t *testing.T) {
	p, s := newPhone(t), network(true)
	for range 2 { // in the check, and then with a verdict
		p.die(faulty.Kill, 3)
		p.expect(s, faulty.None, 0, "died inside the driver of "+gpuName, "the next start tries the GPU again")
		p.expect(s, faulty.None, 0)
	}
}

func TestADriverThatKeepsFailingLateIsTriedLessOften(t *testing.T) {
	p, s := newPhone(t), network(true)
	for _, phrase := range []string{"the next start tries", "in 10 starts"} {
		model := s.Compile(t, p.start("auto", faulty.None, 0))
		must(model.Run(t.Context(), s.Inputs))
		says(t, model.Device(), gpuName)
		p.set(faulty.Fail, 1)
		must(model.Run(t.Context(), s.Inputs))
		p.expect(s, faulty.None, 0, phrase)
	}
}

func TestATrialThatMissesADeadlineIsFinished(t *testing.T) {
	for _, gpuWins := range []bool{true, false} {
		p, s := newPhone(t), network(true)
		selfcheck.ChooseWinner(t, gpuWins)
		selfcheck.SlowTiming(2 * time.Second)
		model := s.Compile(t, p.start("auto", faulty.None, 0))
		run := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := model.Run(ctx, s.Inputs)
			return err
		}

		err := run()
		says(t, fmt.Sprint(err), "deadline exceeded")
		for tries := 0; tries < 60 && err != nil; tries++ {
			err = run()
		}
		check(t, err)
		if (model.Device() == gpuName) != gpuWins {
			t.Errorf("the model is on %s", model.Device())
		}
	}
}

func TestADriverThatKeepsCrashingIsTriedLessOften(t *testing.T) {
	p, s := newPhone(t), network(true)
	for _, starts := range []int{1, 10, 100} {
		p.die(faulty.Abort, 1)
		for range starts {
			p.expect(s, faulty.Fail, 1, "died inside the driver")
		}
	}
	p.expect(s, faulty.None, 0)
}

func TestACrashInTheSearchForDevices(t *testing.T) {
	p := newPhone(t)
	p.die(faulty.Abort, 0)
	selfcheck.Restart()
	for range 2 { // one process may load several models
		_, reason, err := runOnce(t, network(true), anylane.On(gpu.Auto(gpu.Cache(p.cache))))
		check(t, err)
		says(t, reason, "died inside the OpenCL drivers")
	}
	p.expect(network(true), faulty.None, 0)
}
