package cpu

import (
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A faultyTask keeps the caller waiting until a helper has come, which then indexes out of range.
type faultyTask struct {
	faulty atomic.Bool
	done   atomic.Int32
}

func (t *faultyTask) tile(w *worker, i int) {
	if w != &w.seats[0].worker && t.faulty.Swap(false) {
		_ = make([]int, i)[i]
	}
	for t.faulty.Load() {
		runtime.Gosched()
	}
	t.done.Add(1)
}

func TestAFaultInAHelperIsAnError(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	e, _ := Driver{kernel.Available()[0]}.Open(backend.Settings{Threads: 4})
	state, _ := e.NewState()
	task := new(faultyTask)
	program := &backend.Program{Steps: []backend.Step{{Node: "victim", Flops: 1e12, Work: &step{task: task, tiles: 8}}}}
	task.faulty.Store(true)
	err := state.Run(t.Context(), program, nil, nil)
	if !errors.Is(err, backend.ErrFault) || !strings.HasPrefix(err.Error(), "victim: ") {
		t.Errorf("got %v", err)
	}
	task.done.Store(0)
	if err := state.Run(t.Context(), program, nil, nil); err != nil || task.done.Load() != 8 {
		t.Errorf("the next run gave %v after %d tiles", err, task.done.Load())
	}
}
