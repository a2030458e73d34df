package opencl

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl/internal/native"
)

// runtimes are the real implementations that run without a GPU.
var runtimes = map[string]func(testing.TB) string{"Intel": testenv.Intel, "PoCL": testenv.PoCL,
	"Oclgrind": testenv.Oclgrind}

func needLoading(t testing.TB) {
	t.Helper()
	if !native.Available || runtime.GOOS != "linux" {
		t.Skip("the test drivers need a Linux build that can load libraries")
	}
}

var newestCPlusPlus sync.Once

func openRuntime(t testing.TB, name string) *Device {
	t.Helper()
	needLoading(t)
	if t, ok := t.(*testing.T); ok {
		// A process has one libstdc++, and only Intel's own is new enough for all the runtimes.
		newestCPlusPlus.Do(func() {
			t.Run("libstdc++", func(t *testing.T) {
				_, _ = native.Open(testenv.Tool(t, "intel", "lib", "libstdc++.so.6"))
			})
		})
	}
	found := findNamed("the test", []string{runtimes[name](t)})
	if found.candidates[0].Fate == WrongArchitecture {
		t.Skipf("%s: %s", name, found.candidates[0].Detail)
	}
	return must(found.result())(t)[0]
}

// bench is a device made ready for work.
type bench struct {
	testing.TB
	context *Context
	queue   *Queue
}

func newBench(t testing.TB, device *Device) bench {
	t.Helper()
	context := keep(device.NewContext())(t)
	return bench{t, context, keep(context.NewProfilingQueue())(t)}
}

func onEachRuntime(t *testing.T, test func(t *testing.T, b bench)) {
	for _, name := range []string{"Intel", "PoCL", "Oclgrind"} {
		t.Run(name, func(t *testing.T) { test(t, newBench(t, openRuntime(t, name))) })
	}
}

func (b bench) kernel(source, name string) *Kernel {
	b.Helper()
	return keep(keep(b.context.Build(source, ""))(b).NewKernel(name))(b)
}

func (b bench) floats(values ...float32) *Buffer {
	b.Helper()
	return keep(b.context.NewBufferFrom(ReadWrite, Bytes(values)))(b)
}

func (b bench) expect(buffer *Buffer, want ...float32) {
	b.Helper()
	got := make([]float32, buffer.Size()/4)
	check(b, b.queue.Read(buffer, 0, Bytes(got)))
	equal(b, got, want)
}

const scaleSource = `__kernel void scale(__global float *x, float by) { x[get_global_id(0)] *= by; }`

// computes checks that a kernel is built, runs and gives the right answer.
func (b bench) computes() {
	b.Helper()
	kernel, x := b.kernel(scaleSource, "scale"), b.floats(1, 2, 3)
	check(b, kernel.SetArgs(x, float32(2)))
	check(b, b.queue.Launch(kernel, []int{3}, nil, nil))
	b.expect(x, 2, 4, 6)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// keep is must for what has to be closed when the test ends.
func keep[T io.Closer](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		t.Cleanup(func() { check(t, value.Close()) })
		return value
	}
}

func failure[T any](_ T, err error) error { return err }

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func says(t testing.TB, got any, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(fmt.Sprint(got), phrase) {
			t.Errorf("got %q, want it to say %q", fmt.Sprint(got), phrase)
		}
	}
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

// This is the one runtime that runs under qemu.
func TestKernelRunsOnOclgrind(t *testing.T) { newBench(t, openRuntime(t, "Oclgrind")).computes() }
