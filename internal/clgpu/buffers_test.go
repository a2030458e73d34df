//go:build linux && amd64

package clgpu_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/clgpu"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// An application has a context of its own, and a device that works in it. The test fails if a handle outlives it.
type application struct {
	*testing.T
	context *opencl.Context
	queue   *opencl.Queue
	device  *gpu.Device
	measure func(run func()) clgpu.Traffic
}

func newApplication(t *testing.T) *application {
	device, measure := clgpu.ForwardedDevice(t)
	a := &application{T: t, measure: measure}
	a.context = owned(t, must(device.NewContext()))
	a.queue = owned(t, must(a.context.NewQueue()))
	a.device = owned(t, must(gpu.Open(gpu.UseContext(a.context), gpu.Cache(""))))
	return a
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func owned[T interface{ Close() error }](t *testing.T, resource T) T {
	t.Cleanup(func() {
		if err := resource.Close(); err != nil {
			t.Error(err)
		}
	})
	return resource
}

func (a *application) check(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

func (a *application) buffer(flags opencl.MemoryFlags, size int) *opencl.Buffer {
	return owned(a.T, must(a.context.NewBuffer(flags, size)))
}

// place writes x to a buffer.
func (a *application) place(x *tensor.Tensor, buffer *opencl.Buffer) *gpu.Tensor {
	a.check(errors.Join(a.queue.Write(buffer, 0, x.Bytes()), a.queue.Finish()))
	return &gpu.Tensor{Buffer: buffer, Type: x.Type(), Shape: x.Shape()}
}

func (a *application) upload(x *tensor.Tensor) *gpu.Tensor {
	return a.place(x, a.buffer(opencl.ReadOnly, len(x.Bytes())+4))
}

func (a *application) expect(got *gpu.Tensor, want *tensor.Tensor) {
	a.Helper()
	host := got.Host
	if got.Buffer != nil {
		host = tensor.New(got.Type, got.Shape...)
		a.check(a.queue.Read(got.Buffer, 0, host.Bytes()))
	}
	a.check(suite.Compare(host, want, 1e-5))
}

// expectWarm checks what a warm run moves, and that it allocates nothing.
func (a *application) expectWarm(want clgpu.Traffic, run func()) {
	a.Helper()
	run()
	if got := a.measure(run); got != want {
		a.Errorf("a warm run moves %+v, expected %+v", got, want)
	}
	if allocations := testing.AllocsPerRun(100, run); allocations > 0 && !clgpu.RaceDetector {
		a.Errorf("a warm run allocates %v times", allocations)
	}
}

// layer multiplies rows of 8 elements by a matrix.
func layer(seed uint64, input, output string) *graph.Graph {
	g := graph.New()
	weights := g.Const(suite.NewTestGraph(seed).RandomTensor(tensor.Float32, 8, 8))
	g.Output(output, g.MatMul(g.Input(input, tensor.Float32, g.Dim("rows"), 8), weights))
	return g
}

func (a *application) compile(g *graph.Graph) *anylane.Model {
	return owned(a.T, must(anylane.Compile(g, anylane.On(a.device))))
}

func (a *application) onCPU(g *graph.Graph, in anylane.Tensors) anylane.Tensors {
	return must(owned(a.T, must(anylane.Compile(g))).Run(a.Context(), in))
}

func rowsOfNoise(rows int) *tensor.Tensor {
	return suite.NewTestGraph(uint64(rows)).RandomTensor(tensor.Float32, rows, 8)
}

// hostMemory returns bytes that start at an offset from a page.
func hostMemory(offset, size int) []byte {
	const page = 4096
	all := make([]byte, page+offset+size)
	start := int(-uintptr(unsafe.Pointer(&all[0]))%page) + offset
	return all[start : start+size]
}

func TestChainedModelsMoveNothing(t *testing.T) {
	const size = 4 * 8 * 100
	a := newApplication(t)
	first, second := layer(1, "x", "y"), layer(2, "y", "z")
	models := []*anylane.Model{a.compile(first), a.compile(second)}
	whole := a.buffer(opencl.ReadWrite, 3*size)
	parts := 0

	for kind, newBuffer := range map[string]func() (*opencl.Buffer, error){
		"plain":   func() (*opencl.Buffer, error) { return a.context.NewBuffer(opencl.ReadWrite, size) },
		"wrapped": func() (*opencl.Buffer, error) { return a.context.WrapMemory(opencl.ReadWrite, hostMemory(0, size)) },
		"imported": func() (*opencl.Buffer, error) {
			return a.context.ImportMemory(opencl.ReadWrite, hostMemory(64, size))
		},
		"part": func() (*opencl.Buffer, error) {
			parts++
			return whole.Sub((parts-1)*size, size)
		},
	} {
		t.Log(kind)
		x, y, z := must(newBuffer()), must(newBuffer()), must(newBuffer())
		between, out := gpu.Tensors{"y": {Buffer: y}}, gpu.Tensors{"z": {Buffer: z}}
		for _, rows := range []int{7, 100, 0, 7} {
			in := gpu.Tensors{"x": a.place(rowsOfNoise(rows), x)}
			a.expectWarm(clgpu.Traffic{}, func() {
				a.check(gpu.Run(t.Context(), models[0], in, between))
				a.check(gpu.Run(t.Context(), models[1], between, out))
			})
			a.expect(out["z"], a.onCPU(second, a.onCPU(first, anylane.Tensors{"x": rowsOfNoise(rows)}))["z"])
		}
		a.check(errors.Join(x.Close(), y.Close(), z.Close()))
	}
}

func TestMisalignedHostMemoryIsCopiedOnTheDevice(t *testing.T) {
	a := newApplication(t)
	g, x := layer(1, "x", "y"), rowsOfNoise(5)
	model, size := a.compile(g), len(x.Bytes())
	wrap := func() *opencl.Buffer {
		return owned(t, must(a.context.WrapMemory(opencl.ReadWrite, hostMemory(4, size))))
	}

	in, out := gpu.Tensors{"x": a.place(x, wrap())}, gpu.Tensors{"y": {Buffer: wrap()}}
	a.expectWarm(clgpu.Traffic{OnDevice: int64(2 * size)}, func() { a.check(gpu.Run(t.Context(), model, in, out)) })
	want := a.onCPU(g, anylane.Tensors{"x": x})["y"]
	a.expect(out["y"], want)

	onHost := must(model.Run(t.Context(), anylane.Tensors{"x": x}))
	a.check(suite.Compare(onHost["y"], want, 1e-5))
}

func TestOnlyWhatTheHostNeedsIsMoved(t *testing.T) {
	const size = 4 * 6 * 8
	for name, c := range map[string]struct {
		build  func(s *suite.TestGraph, x *ir.Value)
		onHost []string
		want   clgpu.Traffic
	}{
		"host tensors among them": {func(s *suite.TestGraph, x *ir.Value) {
			s.Out(s.Map(ir.Add, x, s.In(8)), s.Add(ops.Reduce{}, x))
		}, []string{"in1", "out1"}, clgpu.Traffic{ToDevice: 32, ToHost: 4}},
		"an input as an output": {func(s *suite.TestGraph, x *ir.Value) {
			s.Out(x)
		}, nil, clgpu.Traffic{OnDevice: size}},
		"a view of an input": {func(s *suite.TestGraph, x *ir.Value) {
			s.Out(s.Add(ops.Reshape{}, x, ir.Ints(-1)))
		}, nil, clgpu.Traffic{}},
		"a constant": {func(s *suite.TestGraph, x *ir.Value) {
			s.Out(s.Map(ir.Neg, x), s.Weights(3))
		}, nil, clgpu.Traffic{ToDevice: 12}},
		"a shape input that a kernel reads too": {func(s *suite.TestGraph, x *ir.Value) {
			shape := s.InputOf(tensor.Of([]int64{24, 2}, 2))
			s.Out(s.Map(ir.Add, s.Add(ops.Reshape{}, x, shape), s.Cast(shape, tensor.Float32)))
		}, nil, clgpu.Traffic{ToHost: 16}},
	} {
		t.Run(name, func(t *testing.T) {
			a, s := newApplication(t), suite.NewTestGraph(1)
			c.build(s, s.In(6, 8))
			model, in, out := a.prepare(s, c.onHost...)
			a.expectWarm(c.want, func() { a.check(gpu.Run(t.Context(), model, in, out)) })
			a.expectAll(s, out)
		})
	}
}

// prepare compiles a test graph, and puts its ports in buffers unless they are named.
func (a *application) prepare(s *suite.TestGraph, onHost ...string) (model *anylane.Model, in, out gpu.Tensors) {
	model, in, out = a.compile(s.Public()), gpu.Tensors{}, gpu.Tensors{}
	for name, x := range s.Inputs {
		in[name] = &gpu.Tensor{Host: x}
		if !slices.Contains(onHost, name) {
			in[name] = a.upload(x)
		}
	}
	for _, port := range model.Outputs() {
		if !slices.Contains(onHost, port.Name) {
			out[port.Name] = &gpu.Tensor{Buffer: a.buffer(opencl.ReadWrite, 1<<10)}
		}
	}
	return model, in, out
}

func (a *application) expectAll(s *suite.TestGraph, out gpu.Tensors) {
	a.Helper()
	for name, want := range a.onCPU(s.Public(), s.Inputs) {
		a.expect(out[name], want)
	}
}

func TestBuffersPassThroughTheCPUsNodes(t *testing.T) {
	a, s := newApplication(t), suite.NewTestGraph(1)
	x := s.In(6, 8)
	negated := s.Map(ir.Neg, x)
	inFloat64 := func(f ir.Func, of *ir.Value) *ir.Value { // which this device lacks
		return s.Cast(s.Map(f, s.Cast(of, tensor.Float64)), tensor.Float32)
	}
	sines := inFloat64(ir.Sin, x)
	s.Out(negated, sines, inFloat64(ir.Exp, negated), s.Add(ops.MatMul{}, x, s.Add(ops.Transpose{}, sines)))
	model, in, out := a.prepare(s)
	if len(model.Fallbacks()) == 0 {
		t.Fatal("no node runs on the CPU")
	}

	for range 2 {
		s.Inputs["in0"] = s.RandomTensor(tensor.Float32, 6, 8)
		a.place(s.Inputs["in0"], in["in0"].Buffer)
		moved := a.measure(func() { a.check(gpu.Run(t.Context(), model, in, out)) })
		a.expectAll(s, out)
		if moved.ToHost != 2*4*6*8 {
			t.Errorf("%d bytes came to the host, expected those of the two values that are widened", moved.ToHost)
		}
	}
}

func TestManyGoroutinesWithBuffersOfTheirOwn(t *testing.T) {
	a := newApplication(t)
	g := layer(1, "x", "y")
	model := a.compile(g)
	var all sync.WaitGroup
	outs := make([]gpu.Tensors, 8)
	for i := range outs {
		in := gpu.Tensors{"x": a.upload(rowsOfNoise(i + 1))}
		outs[i] = gpu.Tensors{"y": {Buffer: a.buffer(opencl.ReadWrite, 1<<10)}}
		all.Go(func() {
			for range 20 {
				if err := gpu.Run(t.Context(), model, in, outs[i]); err != nil {
					t.Error(err)
				}
			}
		})
	}

	all.Wait()
	for i, out := range outs {
		a.expect(out["y"], a.onCPU(g, anylane.Tensors{"x": rowsOfNoise(i + 1)})["y"])
	}
}

func TestTheContextStaysTheProgramsOwn(t *testing.T) {
	a := newApplication(t)
	model := a.compile(layer(1, "x", "y"))
	given := []int{9, 9}
	out := gpu.Tensors{"y": {Buffer: a.buffer(opencl.ReadWrite, 64), Shape: given}}
	a.check(gpu.Run(t.Context(), model, gpu.Tensors{"x": a.upload(rowsOfNoise(2))}, out))
	if !slices.Equal(given, []int{9, 9}) {
		t.Errorf("the run changed the program's slice to %v", given)
	}

	a.check(errors.Join(model.Close(), a.device.Close()))
	a.expect(a.upload(rowsOfNoise(1)), rowsOfNoise(1))
	if err := gpu.Run(t.Context(), model, nil, out); !errors.Is(err, anylane.ErrClosed) {
		t.Errorf("a closed model gives %v", err)
	}
}

func TestMistakesWithBuffers(t *testing.T) {
	a, s := newApplication(t), suite.NewTestGraph(1)
	s.Out(s.Map(ir.Add, s.In(8, 8), s.In(8, 8)), s.Weights(8, 8))
	model, goodIn, goodOut := a.prepare(s)
	const size = 256

	foreign := owned(t, must(owned(t, must(a.context.Device().NewContext())).NewBuffer(opencl.ReadWrite, size)))
	closed := a.buffer(opencl.ReadWrite, size)
	a.check(closed.Close())
	whole, memory := a.buffer(opencl.ReadWrite, 2*size), hostMemory(0, 2*size)
	part := func(of *opencl.Buffer, at int) *opencl.Buffer { return owned(t, must(of.Sub(at, size))) }
	wrap := func(at int) *opencl.Buffer {
		return owned(t, must(a.context.WrapMemory(opencl.ReadWrite, memory[at:at+size])))
	}
	over := func(b *opencl.Buffer) *gpu.Tensor {
		return &gpu.Tensor{Buffer: b, Type: tensor.Float32, Shape: []int{8, 8}}
	}
	onHost := &gpu.Tensor{Host: tensor.OfBytes(tensor.Float32, memory[:size], 8, 8)}

	for i, c := range []struct {
		changed gpu.Tensors
		want    string
	}{
		{gpu.Tensors{"in0": over(foreign)}, `input "in0": the buffer belongs to another context`},
		{gpu.Tensors{"out0": over(foreign)}, `output "out0": the buffer belongs to another context`},
		{gpu.Tensors{"in1": over(closed)}, `input "in1": the buffer is closed`},
		{gpu.Tensors{"out0": over(new(opencl.Buffer))}, `output "out0": the buffer is closed`},
		{gpu.Tensors{"in0": over(a.buffer(opencl.ReadOnly, size-1))}, "needs 256 bytes, in a buffer of 255"},
		{gpu.Tensors{"out0": over(a.buffer(opencl.ReadWrite, 4))}, `output "out0": float32[8 8] needs 256 bytes`},
		{gpu.Tensors{"out1": over(a.buffer(opencl.ReadWrite, 4))}, `output "out1": float32[8 8] needs 256 bytes`},
		{gpu.Tensors{"out0": over(part(a.buffer(opencl.ReadOnly, size), 0))}, "is ReadOnly, expected ReadWrite"},
		{gpu.Tensors{"out0": over(a.buffer(opencl.WriteOnly, size))}, "is WriteOnly, expected ReadWrite"},
		{gpu.Tensors{"in0": over(a.buffer(opencl.WriteOnly, size))}, "is WriteOnly, expected ReadOnly or"},
		{gpu.Tensors{"in1": over(whole), "out0": over(whole)}, `input "in1" and output "out0" share memory`},
		{gpu.Tensors{"out0": over(part(whole, 0)), "out1": over(part(whole, 128))}, "share memory"},
		{gpu.Tensors{"in0": over(whole), "out1": over(part(whole, size))}, "share memory"},
		{gpu.Tensors{"in0": over(wrap(0)), "out0": over(wrap(128))}, "share memory"},
		{gpu.Tensors{"in0": onHost, "out0": over(wrap(128))}, "share memory"},
		{gpu.Tensors{"in0": over(wrap(128)), "out0": onHost}, "share memory"},
		{gpu.Tensors{"in0": {Buffer: whole, Type: tensor.Int32, Shape: []int{8, 8}}}, "got int32[8 8], expected"},
		{gpu.Tensors{"in0": {Buffer: whole, Type: tensor.Float32, Shape: []int{-8, 8}}}, "negative dimension"},
		{gpu.Tensors{"in0": {Buffer: whole}}, "not an element type"},
		{gpu.Tensors{"in0": nil}, `input "in0": got nothing`},
		{gpu.Tensors{"in0": {Buffer: whole, Host: onHost.Host}}, "both a Buffer and a Host"},
		{gpu.Tensors{"out0": {Buffer: whole, Host: onHost.Host}}, "both a Buffer and a Host"},
		{gpu.Tensors{"in9": over(whole)}, `input "in9": got a name that the model does not have`},
		{gpu.Tensors{"out9": over(whole)}, `no output "out9"`},
		{gpu.Tensors{"in0": goodIn["in1"]}, ""}, // two inputs may share a buffer
	} {
		in := gpu.Tensors{"in0": goodIn["in0"], "in1": goodIn["in1"]}
		out := gpu.Tensors{}
		for name, changed := range c.changed {
			if strings.HasPrefix(name, "in") {
				in[name] = changed
			} else {
				out[name] = changed
			}
		}
		err := gpu.Run(t.Context(), model, in, out)
		if !strings.Contains(fmt.Sprint(err), c.want) || (err == nil) != (c.want == "") {
			t.Errorf("case %d: got error %v, expected %q", i, err, c.want)
		}
		_, isInputError := errors.AsType[*anylane.InputError](err)
		if isInputError != strings.Contains(fmt.Sprint(err), ": got ") {
			t.Errorf("case %d: the error is a %T", i, err)
		}

		a.check(gpu.Run(t.Context(), model, goodIn, goodOut))
		a.expectAll(s, goodOut)
	}

	for _, device := range []*gpu.Device{nil, owned(t, must(gpu.Open(gpu.Use(a.context.Device()), gpu.Cache(""))))} {
		err := gpu.Run(t.Context(), s.Compile(t, anylane.On(device)), goodIn, gpu.Tensors{})
		if err == nil || !strings.Contains(err.Error(), "gpu.UseContext") {
			t.Errorf("a model on %v gives %v", device, err)
		}
	}
}
