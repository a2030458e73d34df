package anylane_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

const limitedChild = "ANYLANE_TEST_LIMITED_CHILD"

// underEachLimit runs a test in a child process for each of ulimit -d and -v. The test calls limit to leave the process
// so many bytes more than it has.
func underEachLimit(t *testing.T, test func(t *testing.T, limit func(room int))) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings,
		debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector maps memory of its own beside the heap")
	}
	for name, kind := range map[string]struct{ resource, statmField int }{
		"data": {unix.RLIMIT_DATA, 5}, "addresses": {unix.RLIMIT_AS, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if os.Getenv(limitedChild) != "" {
				test(t, func(room int) { setLimit(t, kind.resource, kind.statmField, room) })
				return
			}

			child := exec.Command(os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
			child.Env = append(os.Environ(), limitedChild+"=1", "GOMAXPROCS=4")
			output, err := child.CombinedOutput()
			if errors.Is(err, unix.ENOEXEC) {
				t.Skip("an emulated test cannot start itself")
			}
			if err != nil {
				t.Errorf("%v:\n%s", err, output[:min(len(output), 3000)])
			}
		})
	}
}

func startThreads(count int) {
	var locked, done sync.WaitGroup
	locked.Add(count)
	for range count {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}

func setLimit(t *testing.T, resource, statmField, room int) {
	if resource == unix.RLIMIT_AS { // or the room would mostly be set aside for threads
		startThreads(8)
	}
	var used uint64
	if _, err := fmt.Sscan(strings.Fields(string(must(os.ReadFile("/proc/self/statm"))))[statmField],
		&used); err != nil {
		t.Fatal(err)
	}
	bytes := used*uint64(os.Getpagesize()) + uint64(room)
	if err := unix.Setrlimit(resource, &unix.Rlimit{Cur: bytes, Max: bytes}); err != nil {
		t.Fatal(err)
	}

	var applied unix.Rlimit
	if err := unix.Getrlimit(resource, &applied); err != nil || applied.Cur != bytes {
		t.Skip("this system ignores the limit")
	}
}

func wantRefusal(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, pages.ErrNoMemory) {
		t.Fatalf("got %v, want out of memory", err)
	}
}

func TestRunsThatTogetherPassAResourceLimitFail(t *testing.T) {
	// Each size takes about half of the room.
	for kind, size := range map[string]int{
		"arena": 80 * mebibyte, "output": 80 * mebibyte, "between stages": 28 * mebibyte, "loop": 24 * mebibyte,
	} {
		t.Run(kind, func(t *testing.T) {
			underEachLimit(t, func(t *testing.T, limit func(int)) {
				model, run := workloads[kind].compile(anylane.Limit(anylane.Limits{RunBytes: 1 << 40}))
				defer model.Close()
				limit(360 * mebibyte)

				for range 2 {
					var all sync.WaitGroup
					for range 4 {
						all.Go(func() {
							if err := run(t, size); err != nil && !errors.Is(err, pages.ErrNoMemory) {
								t.Error(err)
							}
						})
					}
					all.Wait()

					wantRefusal(t, run(t, 400*mebibyte))
					for _, bytes := range []int{64, size} {
						if err := run(t, bytes); err != nil {
							t.Errorf("a run of %d bytes by itself: %v", bytes, err)
						}
					}
				}
			})
		})
	}
}

func TestALoadPastAResourceLimitFails(t *testing.T) {
	underEachLimit(t, func(t *testing.T, limit func(int)) {
		layers := func(count int) *suite.TestGraph {
			s := suite.NewTestGraph(1)
			x := s.In(1, 1024)
			for range count {
				x = s.Add(ops.MatMul{}, x, ir.Const(tensor.New(tensor.Float32, 1024, 1024))) // 4 MiB
			}
			s.Out(x)
			return s
		}
		large, medium := layers(130), layers(10)
		limit(400 * mebibyte) // of which a late thread and the rounding to arenas may each take 64 MiB of addresses

		for range 2 {
			_, err := anylane.Compile(large.Public())
			wantRefusal(t, err)

			model := must(anylane.Compile(medium.Public()))
			must(model.Run(t.Context(), medium.Inputs))
			model.Close()
		}
	})
}

func TestAnIdleModelGivesWayToAnother(t *testing.T) {
	underEachLimit(t, func(t *testing.T, limit func(int)) {
		first, runFirst := workloads["arena"].compile()
		second, runSecond := workloads["arena"].compile()
		defer first.Close()
		defer second.Close()
		limit(400 * mebibyte)

		for range 2 {
			if err := errors.Join(runFirst(t, 125*mebibyte), runSecond(t, 125*mebibyte)); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// The heap has more free bytes than are asked for, but not in one piece, and cannot grow.
func TestAFragmentedHeapIsNotMistakenForRoom(t *testing.T) {
	underEachLimit(t, func(t *testing.T, limit func(int)) {
		const piece = 20 * mebibyte
		limit(400 * mebibyte)
		var all []*tensor.Tensor
		for len(all) == 0 || all[len(all)-1].Err() == nil {
			all = append(all, tensor.New(tensor.Uint8, piece))
		}
		for i := 0; i < len(all); i += 2 {
			all[i] = nil
		}

		for range 8 {
			wantRefusal(t, tensor.New(tensor.Uint8, 5*piece).Err())
			if err := tensor.New(tensor.Uint8, piece).Err(); err != nil {
				t.Fatal(err)
			}
		}
		runtime.KeepAlive(all)
	})
}

// The collector would by default let garbage grow as large as what is in use.
func TestGarbageStaysWithinAResourceLimit(t *testing.T) {
	underEachLimit(t, func(t *testing.T, limit func(int)) {
		runtime.GOMAXPROCS(1) // on a busy machine, a collector on another thread may lag without bound
		limit(500 * mebibyte)
		inUse := tensor.New(tensor.Uint8, 300*mebibyte)
		if err := inUse.Err(); err != nil {
			t.Fatal(err)
		}

		runtime.GC()
		garbage := make([][]byte, 2)
		for i := range 400 * mebibyte / 256 {
			garbage[i%2] = make([]byte, 256)
		}
		runtime.KeepAlive(inUse)
	})
}

func TestALoadOfManyNodesPastAResourceLimitFails(t *testing.T) {
	underEachLimit(t, func(t *testing.T, limit func(int)) {
		s := suite.NewTestGraph(1)
		x := s.In(2, 2)
		for range 100_000 {
			x = s.Add(ops.Softmax{}, x)
		}
		s.Out(x)
		limit(24 * mebibyte)

		_, err := anylane.Compile(s.Public())
		wantRefusal(t, err)
	})
}
