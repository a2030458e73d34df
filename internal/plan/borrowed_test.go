package plan_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// sharing is a remote device on which the caller has buffers too, each a []byte.
type sharing struct{ remote }

func (sharing) SharesMemory() bool { return true }

func (d sharing) Open(s backend.Settings) (backend.Engine, error) {
	engine, err := d.remote.Open(s)
	return sharingEngine{engine}, err
}

type sharingEngine struct{ backend.Engine }

func (sharingEngine) NewBorrowed() backend.Borrowed { return new(borrowedBytes) }

func (e sharingEngine) NewState() (backend.State, error) {
	state, err := e.Engine.NewState()
	return sharingState{state}, err
}

type borrowedBytes struct{ remoteMemory }

func (b *borrowedBytes) Bind(buffer any, _ bool) (backend.Extent, error) {
	b.data = buffer.([]byte)
	return backend.Extent{Allocation: uintptr(unsafe.Pointer(&b.data[0])), End: uintptr(len(b.data))}, nil
}

func (b *borrowedBytes) Write(from []byte) error { copy(b.data, from); return nil }
func (b *borrowedBytes) Release() error          { b.data = nil; return nil }

func (b *borrowedBytes) CopyFrom(source backend.Memory, size int) error {
	return source.Read(b.data[:size])
}

type sharingState struct{ backend.State }

func (s sharingState) Run(ctx context.Context, p *backend.Program, ports []backend.Port, times []time.Duration) error {
	ports = slices.Clone(ports)
	for i, port := range ports {
		if borrowed, ok := port.Resident.(*borrowedBytes); ok {
			ports[i] = backend.Port{Host: borrowed.data[:p.Ports[i]]}
		}
	}
	return s.State.Run(ctx, p, ports, times)
}

// padding follows each value in its buffer, and must not change.
var padding = slices.Repeat([]byte{1}, 16)

// compareBorrowed runs a model with a random half of its ports in buffers, and expects the bits of a run on the host.
func compareBorrowed(t *testing.T, s *suite.TestGraph, model *anylane.Model) {
	want, err := model.Run(t.Context(), s.Inputs)
	if err != nil {
		t.Fatal(err)
	}

	r := plan.Request{
		In: maps.Clone(s.Inputs), Out: plan.Tensors{}, DeviceIn: plan.DeviceTensors{}, DeviceOut: plan.DeviceTensors{},
	}
	for _, port := range model.Inputs() {
		if s.Random.IntN(2) == 0 {
			x := s.Inputs[port.Name]
			buffer := slices.Concat(x.Bytes(), padding)
			delete(r.In, port.Name)
			r.DeviceIn[port.Name] = plan.DeviceTensor{Buffer: buffer, Type: x.Type(), Shape: x.Shape()}
		}
	}
	for _, port := range model.Outputs() {
		if s.Random.IntN(2) == 0 {
			size := len(want[port.Name].Bytes()) + len(padding)
			r.DeviceOut[port.Name] = plan.DeviceTensor{Buffer: slices.Repeat(padding[:1], size)}
		}
	}
	if err := plan.RunnerOf(model).Run(t.Context(), r); err != nil {
		t.Fatal(err)
	}

	for name, y := range r.DeviceOut {
		data := y.Buffer.([]byte)
		end := len(data) - len(padding)
		r.Out[name] = tensor.OfBytes(y.Type, data[:end], y.Shape...)
		if !slices.Equal(data[end:], padding) {
			t.Errorf("the run wrote past %s", name)
		}
	}
	for name, y := range want {
		if got := r.Out[name]; got.String() != y.String() || !slices.Equal(got.Bytes(), y.Bytes()) {
			t.Errorf("%s is %v, and differs from the %v of a run on the host", name, got, y)
		}
	}
	for name, x := range r.DeviceIn {
		if !slices.Equal(x.Buffer.([]byte), slices.Concat(s.Inputs[name].Bytes(), padding)) {
			t.Errorf("the run changed %s", name)
		}
	}
}

func TestRandomGraphsInTheCallersBuffers(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := suite.NewTestGraph(seed)
			s.DynamicShapes = seed%2 == 0
			s.MakeRandomDynamicGraph(8, s.Random.IntN)
			s.Out(s.Graph.Inputs[0], s.Graph.Outputs[0], s.Weights(3)) // which no stage writes
			device := sharing{remote{cpu.Driver{Features: isa.Available()[0]}, seed, new(int)}}
			model := s.Compile(t, anylane.On(backend.NewDevice[anylane.Device](device)))

			for range 2 {
				compareBorrowed(t, s, model)
				compareBorrowed(t, s, model)
				if !s.RedrawInputs(t, 2, 3) {
					break
				}
			}
		})
	}
}
