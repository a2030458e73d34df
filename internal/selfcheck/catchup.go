package selfcheck

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan"
)

// A check or a trial takes far longer than a run. A caller whose deadlines suit a run would interrupt it every time, so
// one that a deadline has interrupted is done again in the background.

// maxCatchUp bounds how long a model that never ends can outlast its caller's deadline. That happens only once.
const maxCatchUp = time.Minute

// A catchUp is the state of that work for one model.
type catchUp struct {
	isNeeded   atomic.Bool // a check or the trial has been interrupted
	hasGivenUp atomic.Bool
	running    semaphore
	lifetime   context.Context // of the model
	cancel     context.CancelFunc
}

func newCatchUp() *catchUp {
	c := &catchUp{running: make(semaphore, 1)}
	c.lifetime, c.cancel = context.WithCancel(context.Background())
	return c
}

// noteIfInterrupted is deferred by a check and by the trial.
func (c *catchUp) noteIfInterrupted(ctx context.Context) {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		c.isNeeded.Store(true)
	}
}

// stop ends the work for good, and waits for that.
func (c *catchUp) stop() {
	c.cancel()
	c.running.wait()
	c.running.give()
}

// startCatchUp repeats a request that has missed its deadline, if that interrupted a check or the trial.
func (m *model) startCatchUp(r plan.Request) {
	c := m.catchUp
	if !c.isNeeded.Swap(false) || c.hasGivenUp.Load() || !c.running.tryTake() {
		return
	}
	in, err := m.copyInputs(r)
	if err != nil {
		c.running.give()
		return
	}

	go func() {
		defer c.running.give()
		defer func() { _ = recover() }() // the caller's next run meets the same fault, and reports it
		ctx, cancel := context.WithTimeout(c.lifetime, maxCatchUp)
		defer cancel()
		if err := m.runOnGPU(ctx, plan.Request{In: in, Out: plan.Tensors{}, IsRehearsal: true}); IsDeviceFault(err) {
			_ = m.recoverFrom(ctx, err) // likewise
		}
		c.hasGivenUp.Store(ctx.Err() != nil)
	}()
}

// copyInputs returns inputs that stand for a request's after it has ended, and that need no stream and no buffer.
func (m *model) copyInputs(r plan.Request) (_ plan.Tensors, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = backend.PanicError(recovered)
		}
	}()

	in := plan.Tensors{}
	for _, port := range m.gpu.Inputs {
		onDevice, isOnDevice := r.DeviceIn[port.Name]
		switch {
		case r.In[port.Name] != nil:
			in[port.Name] = ir.Allocated(r.In[port.Name].Clone())
		case isOnDevice:
			in[port.Name] = ir.Zeros(onDevice.Type, onDevice.Shape...)
		case r.Stream != nil:
			in[port.Name], err = m.gpu.Carried(m.catchUp.lifetime, r.Stream, port.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return in, nil
}
