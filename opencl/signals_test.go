//go:build linux

package opencl

import (
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/anylane/anylane/opencl/internal/native"
)

// signalsWork hangs, or kills the process, where a driver has kept a handler.
func signalsWork(t *testing.T, delivered <-chan os.Signal) {
	var nowhere *int
	zero := len(os.Args[:0])
	for name, fault := range map[string]func(){
		"nil pointer dereference": func() { *nowhere = 1 },
		"divide by zero":          func() { zero = 1 / zero },
	} {
		func() {
			defer func() { says(t, recover(), name) }()
			fault()
		}()
	}
	for _, number := range watchedSignals {
		check(t, syscall.Kill(os.Getpid(), number.(syscall.Signal)))
		equal(t, <-delivered, number)
	}
}

var watchedSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2}

func watchSignals(t *testing.T) <-chan os.Signal {
	delivered := make(chan os.Signal, 1)
	signal.Notify(delivered, watchedSignals...)
	t.Cleanup(func() { signal.Stop(delivered) })
	return delivered
}

func TestSignalsSurviveTheRuntimes(t *testing.T) {
	// PoCL starts LLVM at another moment when its cache holds the program, so the later runs share the first one's.
	cache := t.TempDir()
	for _, names := range []string{"Intel", "PoCL", "PoCL,Intel", "Intel,PoCL"} {
		t.Run(names, func(t *testing.T) {
			if !inOwnProcess(t, "POCL_CACHE_DIR="+cache) {
				return
			}
			delivered := watchSignals(t)
			var benches []bench
			for name := range strings.SplitSeq(names, ",") {
				benches = append(benches, newBench(t, openRuntime(t, name)))
				signalsWork(t, delivered)
			}
			for _, b := range benches {
				// A kernel may divide by zero: the result is undefined, but the process lives.
				kernel := b.kernel(`__kernel void divide(__global int *x) { x[0] = x[1] / x[2]; }`, "divide")
				check(t, kernel.SetArgs(b.floats(1, 1, 0)))
				check(t, b.queue.Launch(kernel, []int{1}, nil, nil))
				check(t, b.queue.Finish())
				signalsWork(t, delivered)
			}
		})
	}
}

// With no build from source to start it, a runtime could start LLVM at the first launch, on a thread of its own.
func TestSignalsSurviveAProgramFromABinary(t *testing.T) {
	for _, name := range []string{"Intel", "PoCL"} {
		t.Run(name, func(t *testing.T) {
			const variable = "ANYLANE_TEST_BINARY"
			file := os.Getenv(variable)
			if file == "" {
				file = filepath.Join(t.TempDir(), "binary")
				program := keep(newBench(t, openRuntime(t, name)).context.Build(scaleSource, ""))(t)
				check(t, os.WriteFile(file, must(program.Binary())(t), 0o644))
			}
			if !inOwnProcess(t, variable+"="+file, "POCL_CACHE_DIR="+t.TempDir()) {
				return
			}
			delivered, b := watchSignals(t), newBench(t, openRuntime(t, name))
			program := keep(b.context.BuildBinary(must(os.ReadFile(file))(t), ""))(t)
			kernel, x := keep(program.NewKernel("scale"))(t), b.floats(1, 2)
			check(t, kernel.SetArgs(x, float32(2)))
			check(t, b.queue.Launch(kernel, []int{2}, nil, nil))
			b.expect(x, 2, 4)
			signalsWork(t, delivered)
		})
	}
}

func TestSignalsSurviveOverlappingBuilds(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	delivered := watchSignals(t)
	// The test driver is not safe for threads, so each goroutine has its own.
	var builders sync.WaitGroup
	for range 3 {
		context := keep(openMock(t, "-DTAKES_SIGNALS").NewContext())(t)
		builders.Go(func() {
			for range 200 {
				program, err := context.Build(scaleSource, "")
				if err := errors.Join(err, program.Close()); err != nil {
					t.Error(err)
				}
				runtime.Gosched()
			}
		})
	}
	builders.Wait()
	signalsWork(t, delivered)
}

func TestProgramMayIgnoreASignalDuringADriverCall(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	native.SaveSignals()
	signal.Ignore(syscall.SIGTERM)
	native.RestoreSignals()
	status := string(must(os.ReadFile("/proc/self/status"))(t))
	_, mask, _ := strings.Cut(status, "SigIgn:\t")
	equal(t, must(strconv.ParseUint(mask[:16], 16, 64))(t)>>(syscall.SIGTERM-1)&1, 1)
}
