package opencl

import (
	"cmp"
	"maps"
	"runtime/debug"
	"slices"
	"testing"
)

// hotCalls returns the calls that a model makes in every run.
func hotCalls(b bench) map[string]func() error {
	const source = `__kernel void blend(__global float *x, int n, float by, int4 shape, __local float *tile) {
		x[0] = by;
	}`
	kernel, x, y, q := b.kernel(source, "blend"), b.floats(make([]float32, 64)...), b.floats(1, 2), b.queue
	host, done, n := make([]byte, 256), new(Event), int32(1000)
	b.Cleanup(func() { check(b, done.Close()) })
	setAll := func() error {
		n++
		return kernel.SetArgs(x, n, float32(n), []int32{n, 2, 3, 4}, Local(n))
	}
	check(b, setAll())
	var wrapped Buffer
	return map[string]func() error{
		"SetArg":  func() error { n++; return kernel.SetArg(1, n) },
		"SetArgs": func() error { n = 1000; return setAll() },
		"Launch": func() error {
			return cmp.Or(q.Launch(kernel, []int{1, 1}, []int{1, 1}, nil), q.Flush(), q.Finish())
		},
		"Times": func() error { return cmp.Or(q.Launch(kernel, []int{1}, nil, done), failure(done.Times())) },
		"Write": func() error { return q.Write(x, 0, host) },
		"Read":  func() error { return q.Read(x, 0, host) },
		"Start": func() error {
			for i := range 8 {
				err := cmp.Or(q.StartWrite(x, 0, host[:8], nil), q.StartRead(x, 0, host[8+8*i:][:8], done))
				if err != nil {
					return err
				}
			}
			return done.Wait()
		},
		"Copy": func() error {
			return cmp.Or(q.Copy(x, 0, y, 0, 8, nil), q.Fill(x, 0, 8, []byte{1}, nil), q.Marker(done),
				q.After(done), q.Finish())
		},
		"WrapMemory": func() error {
			buffer, err := b.context.WrapMemory(ReadOnly, host)
			if err != nil {
				return err
			}
			wrapped = *buffer
			return wrapped.Close()
		},
		"Map": func() error {
			mapped, err := q.Map(x, MapReadWrite, 0, 256)
			return cmp.Or(err, q.Unmap(x, mapped, nil))
		},
	}
}

func TestHotCallsDoNotAllocate(t *testing.T) {
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("under the race detector sync.Pool drops what it is given")
	}
	onEachRuntime(t, func(t *testing.T, b bench) {
		for name, call := range hotCalls(b) {
			check(t, call())
			if count := testing.AllocsPerRun(50, func() { check(t, call()) }); count != 0 {
				t.Errorf("%s allocates %v times", name, count)
			}
		}
	})
}

func BenchmarkHotCalls(b *testing.B) {
	calls := hotCalls(newBench(b, openRuntime(b, "PoCL")))
	for _, name := range slices.Sorted(maps.Keys(calls)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := calls[name](); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
