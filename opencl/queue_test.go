package opencl

import (
	"errors"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// binding tests everything that every real device can do.
func binding(t *testing.T, shared bench) {
	for name, test := range map[string]func(bench){
		"transfers": transferring, "sub-buffers": subBuffers, "mapping": mapping, "wrapped memory": wrappedMemory,
		"events": events, "two queues": twoQueues, "arguments": arguments, "programs": programs, "images": images,
		"SVM": sharedMemory, "bad input": badInput,
	} {
		t.Run(name, func(t *testing.T) { test(bench{t, shared.context, shared.queue}) })
	}
}

func TestBinding(t *testing.T) { onEachRuntime(t, binding) }

func transferring(b bench) {
	q, x, y := b.queue, b.floats(1, 2, 3, 4, 5), b.floats(0, 0, 0)
	check(b, q.Write(x, 4, Bytes([]float32{20})))
	check(b, q.StartWrite(x, 8, Bytes([]float32{30}), nil))
	runtime.GC() // the slice is now the driver's alone
	check(b, q.Fill(y, 0, 12, Bytes([]float32{7}), nil))
	check(b, q.Copy(y, 4, x, 8, 8, nil))
	tail := make([]float32, 2)
	check(b, q.StartRead(y, 4, Bytes(tail), nil))
	b.expect(x, 1, 20, 30, 4, 5)
	b.expect(y, 7, 30, 4)
	equal(b, tail, []float32{30, 4})
	equal(b, q.transfers.ended, q.transfers.started.Load())
	check(b, errors.Join(q.Write(x, 20, nil), q.Read(x, 0, nil), q.Copy(x, 0, y, 0, 0, nil),
		q.StartRead(x, 0, nil, nil)))
}

func subBuffers(b bench) {
	step := b.context.Device().BufferAlignment
	whole := keep(b.context.NewBufferFrom(ReadWrite, make([]byte, 3*step)))(b)
	inner := keep(keep(whole.Sub(step, 2*step))(b).Sub(step, 8))(b)
	kernel := b.kernel(scaleSource, "scale")
	check(b, b.queue.Write(inner, 0, Bytes([]float32{1, 2})))
	check(b, kernel.SetArgs(inner, float32(3)))
	check(b, b.queue.Launch(kernel, []int{2}, nil, nil))
	got := make([]float32, 2)
	check(b, b.queue.Read(whole, 2*step, Bytes(got)))
	equal(b, got, []float32{3, 6})
	says(b, failure(whole.Sub(4, 4)), "not a multiple of")
}

func mapping(b bench) {
	x := keep(b.context.NewBuffer(ReadWrite|HostVisible, 12))(b)
	mapped := must(b.queue.Map(x, MapOverwrite, 0, 12))(b)
	copy(View[float32](mapped), []float32{1, 2, 3})
	check(b, b.queue.Unmap(x, mapped, nil))
	b.expect(x, 1, 2, 3)
	mapped = must(b.queue.Map(x, MapRead, 4, 8))(b)
	equal(b, View[float32](mapped), []float32{2, 3})
	check(b, b.queue.Unmap(x, mapped, nil))
	check(b, b.queue.Finish())
}

func wrappedMemory(b bench) {
	host := make([]float32, 1024)
	copy(host, []float32{1, 2})
	x, kernel := keep(b.context.WrapMemory(ReadWrite, Bytes(host)))(b), b.kernel(scaleSource, "scale")
	check(b, kernel.SetArgs(x, float32(5)))
	check(b, b.queue.Launch(kernel, []int{2}, nil, nil))
	mapped := must(b.queue.Map(x, MapRead, 0, 8))(b)
	equal(b, View[float32](mapped), []float32{5, 10})
	check(b, b.queue.Unmap(x, mapped, nil))
	check(b, b.queue.Finish())
}

func events(b bench) {
	kernel, x, got := b.kernel(scaleSource, "scale"), b.floats(1), make([]float32, 1)
	var ran, read Event
	defer ran.Close()
	defer read.Close()
	check(b, kernel.SetArgs(x, float32(2)))
	for range 3 {
		check(b, b.queue.Launch(kernel, []int{1}, nil, &ran))
	}
	check(b, b.queue.StartRead(x, 0, Bytes(got), &read))
	check(b, read.Wait())
	equal(b, got[0], 8)
	equal(b, b.queue.transfers.ended, b.queue.transfers.started.Load())
	equal(b, must(ran.Done())(b), true)
	if at := must(ran.Times())(b); at.Started == 0 || at.Ended < at.Started || at.Started < at.Queued {
		b.Errorf("times out of order: %+v", at)
	}
	check(b, b.queue.Launch(kernel, []int{1, 0}, nil, &ran))
	check(b, ran.Wait())
	b.expect(x, 8)
}

func twoQueues(b bench) {
	other, x := keep(b.context.NewQueue())(b), b.floats(0)
	var written Event
	defer written.Close()
	check(b, other.StartWrite(x, 0, Bytes([]float32{9}), nil))
	check(b, other.Marker(&written))
	check(b, b.queue.After(&written))
	b.expect(x, 9)
}

func arguments(b bench) {
	kernel := b.kernel(`
		typedef struct { int a[40]; } Wide;
		__kernel void collect(__global float *out, char a, uchar b, short c, ushort d, int e, uint f, long g, ulong h,
		                      float i, float2 j, uint2 k, Wide l, __global int *none, __local float *tile) {
			tile[1] = 14;
			float values[] = {a, b, c, d, e, f, g >> 32, h >> 32, i, j.y, k.y, l.a[39], none == 0, tile[1]};
			for (int n = 0; n < 14; n++) out[n] = values[n];
		}`, "collect")
	out, wide := b.floats(make([]float32, 14)...), make([]int32, 40)
	wide[39] = 12
	check(b, kernel.SetArgs(out, int8(-1), uint8(2), int16(-3), uint16(4), int32(-5), uint32(6), int64(-7<<32),
		uint64(8<<32), float32(9), []float32{0, 10}, []uint32{0, 11}, wide, nil, Local(8)))
	check(b, b.queue.Launch(kernel, []int{1, 1, 1}, []int{1, 1, 1}, nil))
	b.expect(out, -1, 2, -3, 4, -5, 6, -7, 8, 9, 10, 11, 12, 1, 14)
	if limits := must(kernel.Limits())(b); limits.MaxWorkGroupSize < 1 || limits.PreferredMultiple < 1 {
		b.Errorf("limits %+v", limits)
	}
}

func programs(b bench) {
	_, err := b.context.Build(`__kernel void broken() { undeclared_name = 1; }`, "")
	if failure, ok := errors.AsType[*BuildError](err); !ok || !strings.Contains(failure.Log, "undeclared_name") {
		b.Errorf("got %v, want a BuildError with the log", err)
	}
	says(b, err, "CL_BUILD_PROGRAM_FAILURE", "undeclared_name")

	program := keep(b.context.Build(scaleSource, ""))(b)
	says(b, failure(program.NewKernel("scales")), `no kernel "scales" among [scale]`)
	again := must(b.context.BuildBinary(must(program.Binary())(b), ""))(b)
	kernel, x := keep(again.NewKernel("scale"))(b), b.floats(2)
	check(b, again.Close())
	check(b, kernel.SetArgs(x, float32(4)))
	check(b, b.queue.Launch(kernel, []int{1}, nil, nil))
	b.expect(x, 8)
}

func sharedMemory(b bench) {
	if !b.context.Device().SVM {
		is(b, failure(b.context.NewSVM(ReadWrite, 8)), errors.ErrUnsupported)
		return
	}
	memory, kernel := keep(b.context.NewSVM(ReadWrite, 8))(b), b.kernel(scaleSource, "scale")
	copy(View[float32](must(b.queue.MapSVM(memory, MapOverwrite))(b)), []float32{1, 2})
	check(b, b.queue.UnmapSVM(memory, nil))
	check(b, kernel.SetArgs(memory, float32(3)))
	check(b, b.queue.Launch(kernel, []int{2}, nil, nil))
	equal(b, View[float32](must(b.queue.MapSVM(memory, MapRead))(b)), []float32{3, 6})
	check(b, b.queue.UnmapSVM(memory, nil))
	check(b, b.queue.Finish())
}

func badInput(b bench) {
	c, q, x, kernel := b.context, b.queue, b.floats(1, 2), b.kernel(scaleSource, "scale")
	check(b, kernel.SetArgs(x, float32(1)))
	for i, c := range []struct {
		err  error
		want string
	}{
		{failure(c.NewBuffer(ReadWrite, 0)), "must be positive"},
		{failure(c.NewBuffer(ReadOnly|WriteOnly, 4)), "memory flags"},
		{failure(c.WrapMemory(ReadWrite, nil)), "must be positive"},
		{failure(c.Build("", "")), "empty"},
		{failure(c.Build(scaleSource, "\x00")), "zero byte"},
		{failure(c.BuildBinary(nil, "")), "empty"},
		{failure(c.NewImage(ReadOnly, Format(99), 1, 1)), "not an image format"},
		{failure(c.NewImage(ReadOnly, RGBAFloat32, math.MaxInt, 1)), "allows"},
		{failure(q.Map(x, 0, 0, 4)), "map mode"},
		{q.Read(x, 4, make([]byte, 8)), "8 bytes at offset 4 do not fit in a buffer of 8"},
		{q.Write(x, -1, nil), "do not fit"},
		{q.Copy(x, 4, x, 0, math.MaxInt, nil), "do not fit"},
		{q.Fill(x, 0, 6, make([]byte, 3), nil), "power of two"},
		{kernel.SetArg(1, 2), "cannot pass this int"},
		{kernel.SetArg(1, []byte{}), "cannot pass"},
		{kernel.SetArg(-1, x), "no argument -1"},
		{kernel.SetArg(2, int32(0)), "CL_INVALID_ARG_INDEX (-49): argument 2 of kernel scale"},
		{kernel.SetArg(0, Local(0)), "must be positive"},
		{q.Launch(kernel, nil, nil, nil), "one to three dimensions"},
		{q.Launch(kernel, []int{1, 1, 1, 1}, nil, nil), "one to three dimensions"},
		{q.Launch(kernel, []int{-1}, nil, nil), "none negative"},
		{q.Launch(kernel, []int{2}, []int{1, 1}, nil), "differ in dimensions"},
		{q.Launch(kernel, []int{2}, []int{0}, nil), "all positive"},
		{q.Launch(kernel, []int{3}, []int{2}, nil), "round the global size up: kernel scale, global size [3]"},
		{q.Launch(kernel, []int{1 << 20, 1 << 20}, []int{1 << 20, 1 << 20}, nil), "limits a work-group"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			b.Errorf("case %d: got %v, want %q", i, c.err, c.want)
		}
	}
}

// On a 32-bit system this is the test that flags are passed as two words.
func TestBindingOnTheTestDriver(t *testing.T) {
	b := newBench(t, openMock(t, define("EXTENSIONS", "cl_khr_image2d_from_buffer cl_arm_import_memory")))
	for _, test := range []func(bench){subBuffers, mapping, wrappedMemory, sharedMemory} {
		test(b)
	}
	equal(t, b.context.Device().GlobalMemory, 6<<30)
	equal(t, b.context.Device().MaxWorkItemSizes, [3]int{256, 256, 64})

	host := []float32{1, 2, 3}
	imported, kernel := keep(b.context.ImportMemory(ReadWrite, Bytes(host)))(t), b.kernel(scaleSource, "scale")
	check(t, kernel.SetArgs(imported, float32(2)))
	var done Event
	defer done.Close()
	for range 3 { // the driver's count of objects shows that reuse releases the earlier event
		check(t, b.queue.Launch(kernel, []int{3}, nil, &done))
	}
	equal(t, host, []float32{8, 16, 24})
	equal(t, must(done.Times())(t), Times{1 << 40, 1<<40 + 1, 1<<40 + 2, 1<<40 + 3})

	keep(keep(b.context.NewBuffer(ReadOnly, 3*256))(t).NewImage(RGBAFloat32, 5, 3, 256))(t)
	says(t, b.queue.Launch(kernel, []int{1, 1, 128}, []int{1, 1, 128}, nil), "limits a work-group to 384 items")
	says(t, failure(b.context.Build("#error", "")), "no compiler")
}

func TestDriversFailuresAreErrors(t *testing.T) {
	b := newBench(t, openMock(t, "-DFAULT=NO_MEMORY", "-DNO_OLD_QUEUES"))
	is(t, failure(b.context.NewBuffer(ReadWrite, 4)), ErrOutOfMemory)
	is(t, failure(b.context.NewBuffer(ReadWrite, 1<<30)), ErrOutOfMemory)
	is(t, failure(b.context.ImportMemory(ReadWrite, []byte{1})), errors.ErrUnsupported)
	equal(t, b.queue.Marker(new(Event)), error(&UnsupportedError{"Mali-G52", "clEnqueueMarkerWithWaitList"}))

	b = newBench(t, openMock(t, "-DFAULT=FAILED_COMMANDS"))
	var done Event
	defer done.Close()
	check(t, b.queue.StartWrite(b.floats(1), 0, make([]byte, 4), &done))
	says(t, done.Wait(), "CL_OUT_OF_RESOURCES")
}

func TestClosedAndNilObjects(t *testing.T) {
	b := newBench(t, openMock(t))
	open := b.floats(1)
	context := must(b.context.Device().NewContext())(t)
	queue, program := must(context.NewQueue())(t), must(context.Build(scaleSource, ""))(t)
	kernel, buffer := must(program.NewKernel("scale"))(t), must(context.NewBuffer(ReadWrite, 4))(t)
	memory := must(context.NewSVM(ReadWrite, 4))(t)
	says(t, kernel.SetArg(0, open), "different contexts")
	says(t, queue.Write(open, 0, nil), "different contexts")
	says(t, b.queue.Launch(kernel, []int{1}, nil, nil), "different contexts")

	use := func(c *Context, q *Queue, p *Program, k *Kernel, x *Buffer, s *SVM, m *Image, e *Event) {
		for range 2 {
			check(t, errors.Join(e.Close(), m.Close(), s.Close(), x.Close(), k.Close(), p.Close(),
				q.Close(), c.Close()))
		}
		for i, err := range []error{
			failure(c.NewQueue()), failure(c.NewBuffer(ReadWrite, 4)), failure(c.Build("x", "")),
			failure(c.NewImage(ReadOnly, RUint8, 1, 1)), failure(c.NewSVM(ReadWrite, 4)), failure(p.NewKernel("scale")),
			failure(p.Binary()), k.SetArg(0, open), failure(k.Limits()), failure(k.Lanes([]int{1})),
			failure(x.Sub(0, 4)), failure(x.NewImage(RUint8, 1, 1, 1)),
			q.Flush(), q.Finish(), q.Marker(e), q.After(), q.Read(open, 0, nil),
			q.Launch(k, []int{1}, nil, nil), e.Wait(), failure(e.Done()), failure(e.Times()), b.queue.After(e),
			b.queue.Read(x, 0, nil), b.queue.Launch(k, []int{1}, nil, nil), b.queue.ReadImage(m, nil, 0),
			b.queue.CopyToImage(m, open, 0, nil), failure(b.queue.MapSVM(s, MapRead)),
		} {
			if !errors.Is(err, ErrClosed) {
				t.Errorf("use %d: got %v", i, err)
			}
		}
		equal(t, k.Name() == "" || k == kernel, true)
		equal(t, x.Size() == 0 || x == buffer, true)
	}
	use(context, queue, program, kernel, buffer, memory, new(Image), new(Event))
	use(nil, nil, nil, nil, nil, nil, nil, nil)
	use(new(Context), new(Queue), new(Program), new(Kernel), new(Buffer), new(SVM), new(Image), new(Event))
	is(t, failure(new(Device).NewContext()), ErrClosed)
}

func TestWrappedMemoryStaysPinnedForItsViews(t *testing.T) {
	b := newBench(t, openMock(t))
	whole := must(b.context.WrapMemory(ReadWrite, make([]byte, 256)))(t)
	part := must(whole.Sub(128, 128))(t)
	pinned := func() bool { return pinOwners.all[whole.pinned] }
	check(t, whole.Close())
	equal(t, pinned(), true)
	check(t, part.Close())
	equal(t, pinned(), false)
}

func TestGoroutinesShareAContextAndAQueue(t *testing.T) {
	for _, name := range []string{"Intel", "PoCL"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, openRuntime(t, name))
			program := keep(b.context.Build(scaleSource, ""))(t)
			var workers sync.WaitGroup
			for worker := range 8 {
				kernel, x, got := keep(program.NewKernel("scale"))(t), b.floats(0), make([]float32, 1)
				workers.Go(func() {
					var done Event
					defer done.Close()
					for i := range 20 {
						err := errors.Join(kernel.SetArgs(x, float32(worker)),
							b.queue.StartWrite(x, 0, Bytes([]float32{float32(i)}), nil),
							b.queue.Launch(kernel, []int{1}, nil, nil),
							b.queue.StartRead(x, 0, Bytes(got), &done), done.Wait())
						if err != nil || got[0] != float32(i*worker) {
							t.Errorf("got %v, %v, want %d", got, err, i*worker)
						}
					}
				})
			}
			workers.Wait()
		})
	}
}

func TestOneBufferVariableWrapsMemoryInTurn(t *testing.T) {
	b := newBench(t, openRuntime(t, "Intel"))
	var kept Buffer
	wrap := func(values []float32) {
		check(t, kept.Close())
		buffer, err := b.context.WrapMemory(ReadOnly, Bytes(values))
		check(t, err)
		kept = *buffer
	}
	defer kept.Close()

	wrap([]float32{1, 2})
	wrap([]float32{3, 4, 5})
	b.expect(&kept, 3, 4, 5)
}
