package plan_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/testing/suite"
)

// remote is the CPU posing as a device that has memory of its own and lacks a random quarter of the operators.
type remote struct {
	cpu.Driver
	seed      uint64
	allocated *int
}

func (r remote) Supports(n *ir.Node, s backend.Settings) error {
	if crc32.ChecksumIEEE(fmt.Append(nil, ir.Name(n.Op), r.seed))%4 == 0 {
		return errors.New("not here")
	}
	return r.Driver.Supports(n, s)
}

func (r remote) Open(s backend.Settings) (backend.Engine, error) {
	engine, err := r.Driver.Open(s)
	return remoteEngine{engine, r.allocated}, err
}

type remoteEngine struct {
	backend.Engine
	allocated *int
}

func (e remoteEngine) Limits() backend.Limits {
	limits := e.Engine.Limits()
	limits.HostMemory = false
	return limits
}

func (e remoteEngine) Allocate(size int) (backend.Memory, error) {
	*e.allocated++
	return remoteMemory{make([]byte, size, size+16), e.allocated}, nil // large enough to be aligned
}

func (e remoteEngine) NewState() (backend.State, error) {
	state, err := e.Engine.NewState()
	return remoteState{state}, err
}

type remoteMemory struct {
	data      []byte
	allocated *int
}

func (m remoteMemory) Read(into []byte) error { copy(into, m.data); return nil }
func (m remoteMemory) Release() error         { *m.allocated--; clear(m.data); return nil }

type remoteState struct{ backend.State }

func (s remoteState) Run(ctx context.Context, p *backend.Program, ports []backend.Port, times []time.Duration) error {
	ports = slices.Clone(ports)
	for i, port := range ports {
		if port.Resident != nil {
			ports[i].Host = port.Resident.(remoteMemory).data
		}
	}
	return s.State.Run(ctx, p, ports, times)
}

func TestRandomGraphsAcrossTwoDevices(t *testing.T) {
	count := uint64(300)
	if os.Getenv("ANYLANE_TEST_FULL") != "" {
		count *= 10
	}
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, device := suite.NewTestGraph(seed), remote{cpu.Driver{Features: isa.Available()[0]}, seed, new(int)}
			s.DynamicShapes = seed%2 == 0
			s.MakeRandomDynamicGraph(12, s.Random.IntN)
			model := s.Check(t, 1e-4, anylane.On(backend.NewDevice[anylane.Device](device)))
			if s.RedrawInputs(t, 2, 3) {
				s.Recheck(t, model, 1e-4)
			}
			if err := model.Close(); err != nil || *device.allocated != 0 {
				t.Errorf("%d allocations are left on the device (%v)", *device.allocated, err)
			}
		})
	}
}

// Wherever the cuts between stages fall, a KV cache is right, and is freed with its last holder.
func TestDecodingAcrossTwoDevices(t *testing.T) {
	for seed := range uint64(12) {
		device := remote{cpu.Driver{Features: isa.Available()[0]}, seed, new(int)}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			precision := anylane.Precision(anylane.PrecisionMode(seed % 2))
			wanted := func(name string) bool { return name == "counts" || name == "exported" }
			suite.Decoding(t, wanted, 3e-3, anylane.On(backend.NewDevice[anylane.Device](device)), precision)
		})
		if *device.allocated != 0 {
			t.Errorf("%d allocations are left on device %d", *device.allocated, seed)
		}
	}
}
