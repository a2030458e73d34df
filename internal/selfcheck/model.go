package selfcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/passes"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// A model runs on a GPU until it moves to the CPU, which it does at most once. It implements plan.Runnable.
type model struct {
	device    *Device
	target    plan.Target // the GPU's
	tolerance tolerance
	verdict   *verdict
	checker   *checker
	catchUp   *catchUp

	gpu        *plan.Model
	current    atomic.Pointer[plan.Model]
	wrong      atomic.Pointer[wrongAnswer] // once the GPU has been found so
	hasStarted atomic.Bool                 // a run has succeeded on the GPU

	// changing is held for the first run, and to move or close the model. It is taken before turn.
	changing semaphore
	isClosed bool
	// turn is held to use the source and the reference.
	turn         semaphore
	source       plan.Source // nil once it is closed
	reference    *reference  // from the first check of a run until that run ends
	hasReference atomic.Bool
}

// A semaphore is a mutex for which a run can stop waiting.
type semaphore chan struct{}

func (s semaphore) take(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) tryTake() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s semaphore) wait() { s <- struct{}{} }
func (s semaphore) give() { <-s }

// Load implements plan.Supervisor.
func (d *Device) Load(source plan.Source, target plan.Target) (_ plan.Runnable, err error) {
	m := &model{
		device: d, target: target, tolerance: toleranceOf(target.Settings.Precision), source: source,
		changing: make(semaphore, 1), turn: make(semaphore, 1), catchUp: newCatchUp(),
	}
	m.target.Load = ir.Load{Multiply: target.Load.Multiply} // the model outlasts it
	defer func() {
		if recovered := recover(); recovered != nil {
			err = backend.PanicError(recovered)
		}
		if err != nil {
			_ = m.Close() // the first error is the cause
		}
	}()

	if err := m.load(target); err != nil {
		return nil, err
	}
	if current := m.Current(); current != m.gpu {
		return current, nil
	}
	return m, nil
}

func (m *model) load(target plan.Target) error {
	imported, err := m.source.Import(target.Load)
	if err != nil {
		return err
	}
	m.openVerdict(imported.Graph)

	found := m.verdict.findings()
	if !m.device.mayUseCPU && found.Wrong != "" {
		return fmt.Errorf("%w. That was found earlier; to check again, remove %s", wrongAnswer(found.Wrong), m.verdict.path)
	}
	if reason := m.reasonAgainst(found); reason != "" {
		cpu, err := compile(imported, onCPU(target, reason))
		if err == nil {
			m.moveTo(cpu)
		}
		return err
	}

	ctx := target.Load.Ctx()
	m.verdict.marker.enter()
	defer m.verdict.marker.leave()
	if m.gpu, err = compile(imported, target); err != nil {
		if _, isRefused := errors.AsType[*ir.UnsupportedError](err); isRefused || ctx.Err() != nil {
			return err // as plan.Target.Strict asks
		}
		return m.leaveGPU(ctx, err)
	}
	m.current.Store(m.gpu)

	if !m.needsTrial() {
		return ctx.Err()
	}
	if in := madeUpInputs(m.gpu.Inputs); in != nil {
		if err := m.trial(ctx, in); IsDeviceFault(err) {
			return m.leaveGPU(ctx, err)
		}
	}
	return ctx.Err() // after any other error the trial waits for the caller's inputs
}

func (m *model) openVerdict(g *ir.Graph) {
	// Two choices of outputs can have one fingerprint, and yet be fused into different nodes.
	options := fmt.Sprintf("%v %q", m.target.Settings, m.target.Outputs)
	name := clcache.Digest(release(), m.device.Identity(), m.target.Fallback.Name(), options, fingerprint(g))
	m.verdict = openVerdict(m.device.cache, name)
	m.checker = &checker{model: m, agreed: map[string]bool{}}
	for _, claim := range m.verdict.findings().Agreed {
		m.checker.agreed[claim] = true
	}
}

// reasonAgainst returns why a model that may take the CPU should not try the GPU, or "".
func (m *model) reasonAgainst(found findings) string {
	if !m.device.mayUseCPU {
		return ""
	}
	if reason := cmp.Or(found.Wrong, found.Rejected, found.Slower); reason != "" {
		return reason
	}
	return m.verdict.suspension("the driver of " + m.device.Name())
}

func (m *model) needsTrial() bool { return m.device.mayUseCPU && !m.verdict.findings().Timed }

func compile(imported *ir.Model, target plan.Target) (*plan.Model, error) {
	optimised, err := passes.ForDevice(target.Load, imported, target.Limits, target.Device, target.Settings)
	if err != nil {
		return nil, err
	}
	return plan.Compile(optimised, target)
}

// compileForCPU loads the model again. It needs changing, as do the two methods after it.
func (m *model) compileForCPU(ctx context.Context, reason string) (_ *plan.Model, err error) {
	if err := m.turn.take(ctx); err != nil {
		return nil, err
	}
	defer m.turn.give()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	var scratch pages.Scratch
	defer scratch.Close()
	defer func() {
		if recovered := recover(); recovered != nil {
			err = backend.PanicError(recovered)
		}
	}()

	target := onCPU(m.target, reason)
	target.Load = target.Load.Again(ctx, &scratch)
	imported, err := m.source.Import(target.Load)
	if err != nil {
		return nil, err
	}
	return compile(imported, target)
}

// leaveGPU moves the model to the CPU after a failure. It returns an error if the model may not or cannot move.
func (m *model) leaveGPU(ctx context.Context, failure error) error {
	if !m.device.mayUseCPU {
		return failure
	}

	reason, _, _ := strings.Cut(failure.Error(), "\n") // a compiler's log follows
	_, isWrong := errors.AsType[wrongAnswer](failure)
	_, isRejected := errors.AsType[*opencl.BuildError](failure)
	if !isWrong {
		reason = fmt.Sprintf("%s failed: %s", m.device.Name(), reason)
	}
	if isRejected && !errors.Is(failure, opencl.ErrOutOfMemory) {
		m.verdict.update(func(f *findings) { f.Rejected = reason })
	} else if !isWrong && IsDeviceFault(failure) {
		m.verdict.noteFailure(reason)
	}

	cpu, err := m.compileForCPU(ctx, reason)
	switch {
	case err == nil:
		m.moveTo(cpu)
	case IsDeviceFault(failure):
		return fmt.Errorf("%w\nThe CPU cannot take over: %w", failure, err)
	}
	return err
}

// moveTo replaces the GPU's model, if there is one. A run that finds that closed takes the new one.
func (m *model) moveTo(cpu *plan.Model) {
	if m.gpu != nil {
		_ = m.gpu.HandOver(cpu) // what the GPU fails to release, nothing else can
	}
	m.current.Store(cpu)
	m.closeSource()
}

// Current implements plan.Runnable.
func (m *model) Current() *plan.Model { return m.current.Load() }

// afterMove returns the CPU's model if an error of the GPU's says that the model has moved. It waits for the move.
func (m *model) afterMove(err error) *plan.Model {
	if !errors.Is(err, plan.ErrClosed) {
		return nil
	}
	m.changing.wait()
	defer m.changing.give()
	if current := m.Current(); current != m.gpu {
		return current
	}
	return nil
}

// Run implements plan.Runnable.
func (m *model) Run(ctx context.Context, r plan.Request) error {
	if current := m.Current(); current != m.gpu || ctx == nil {
		return current.Run(ctx, r)
	}

	err := m.runOnGPU(ctx, r)
	if IsDeviceFault(err) {
		err = m.recoverFrom(ctx, err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		m.startCatchUp(r)
	}
	cpu := m.afterMove(err)
	if cpu == nil {
		return err
	}
	if r.Profile != nil {
		*r.Profile = nil
	}
	return cpu.Run(ctx, r)
}

// runOnGPU returns plan.ErrClosed if the model has moved.
func (m *model) runOnGPU(ctx context.Context, r plan.Request) error {
	if wrong := m.wrong.Load(); wrong != nil {
		return *wrong
	}
	defer m.closeReference()
	r.Checker = m.checker
	if m.hasStarted.Load() {
		return m.gpu.Run(ctx, r)
	}

	// A driver that crashes nearly always does so in its compiler or at a first launch. A marker on every run would take
	// the GPU from a program that is merely killed while it is busy.
	if err := m.changing.take(ctx); err != nil {
		return err
	}
	defer m.changing.give()
	if m.isClosed || m.Current() != m.gpu {
		return plan.ErrClosed
	}
	m.verdict.marker.enter()
	defer m.verdict.marker.leave()

	if m.needsTrial() {
		if err := m.trial(ctx, r.In); err != nil {
			return err
		}
	}
	if err := m.gpu.Run(ctx, r); err != nil {
		return err
	}
	m.hasStarted.Store(true)
	return nil
}

// recoverFrom returns plan.ErrClosed once the model has left the GPU, and otherwise an error for the caller.
func (m *model) recoverFrom(ctx context.Context, failure error) error {
	if err := m.changing.take(ctx); err != nil {
		return err
	}
	defer m.changing.give()
	if m.isClosed || m.Current() != m.gpu {
		return plan.ErrClosed
	}
	return cmp.Or(m.leaveGPU(ctx, failure), plan.ErrClosed)
}

// NewStream implements plan.Runnable.
func (m *model) NewStream(carry map[string]string) (*plan.Stream, error) {
	stream, err := m.Current().NewStream(carry)
	if cpu := m.afterMove(err); cpu != nil {
		return cpu.NewStream(carry)
	}
	return stream, err
}

// Carried implements plan.Runnable.
func (m *model) Carried(ctx context.Context, s *plan.Stream, input string) (*tensor.Tensor, error) {
	carried, err := m.Current().Carried(ctx, s, input)
	if cpu := m.afterMove(err); cpu != nil {
		return cpu.Carried(ctx, s, input)
	}
	return carried, err
}

// Fork implements plan.Runnable.
func (m *model) Fork(ctx context.Context, s *plan.Stream) (*plan.Stream, error) {
	fork, err := m.Current().Fork(ctx, s)
	if cpu := m.afterMove(err); cpu != nil {
		return cpu.Fork(ctx, s)
	}
	return fork, err
}

// openReference needs turn.
func (m *model) openReference(ctx context.Context) (err error) {
	if m.reference == nil {
		m.reference, err = openReference(ctx, m.source, m.target)
		m.hasReference.Store(err == nil)
	}
	return err
}

// closeReference frees what checks have needed.
func (m *model) closeReference() {
	if !m.hasReference.Load() {
		return
	}
	m.turn.wait()
	defer m.turn.give()
	if m.hasReference.Swap(false) {
		m.reference.scratch.Close()
		m.reference = nil
	}
}

func (m *model) closeSource() {
	m.closeReference()
	m.turn.wait()
	defer m.turn.give()
	if m.source != nil {
		m.source.Close()
		m.source = nil
	}
}

// HoldsDeviceMemory implements plan.Runnable. A mapped source counts too.
func (*model) HoldsDeviceMemory() bool { return true }

// Abandon implements plan.Runnable.
func (m *model) Abandon() { _ = m.Close() }

// Close implements plan.Runnable.
func (m *model) Close() (err error) {
	m.catchUp.stop()
	m.changing.wait()
	defer m.changing.give()
	m.isClosed = true
	if current := m.Current(); current != nil {
		err = current.Close()
	}
	m.closeSource()
	return err
}
