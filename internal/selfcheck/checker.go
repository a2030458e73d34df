package selfcheck

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/tensor"
)

// A check runs a program one operation at a time, and has the CPU compute each from the very operands that the device
// had. No error then builds up over the layers, no later layer hides one, and the kernel at fault is known.

// A wrongAnswer is the error for a device that computes wrongly.
type wrongAnswer string

func (w wrongAnswer) Error() string { return string(w) }

// A checker implements plan.Checker. It checks each node once, and again when that brings a program which is new.
type checker struct {
	*model
	agreed map[string]bool // as in findings.Agreed; under the model's turn
	// isRehearsal says that agreement is not recorded, since the caller's own first run is still to be checked.
	isRehearsal bool
}

// Check implements plan.Checker.
func (c *checker) Check(ctx context.Context, run plan.StageRun) (hasRun bool, err error) {
	if err := c.turn.take(ctx); err != nil {
		return false, err
	}
	defer c.turn.give()
	if wrong := c.wrong.Load(); wrong != nil {
		return false, *wrong
	}

	operations, claims := c.unproven(run)
	if len(operations) == 0 {
		return false, nil
	}
	defer c.catchUp.noteIfInterrupted(ctx)
	c.verdict.marker.enter()
	defer c.verdict.marker.leave()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // for a mapped file that has been cut short

	if err := c.openReference(ctx); err != nil {
		return false, fmt.Errorf("checking %s: %w", c.device.Name(), err)
	}
	if err := c.checkProgram(ctx, run, operations); err != nil {
		return false, err
	}
	maps.Copy(c.agreed, claims)
	if !c.isRehearsal {
		c.verdict.noteAgreement(claims)
	}
	return !slices.Contains(run.IsCache, true), nil // the last run has left made-up rows in any KV cache
}

// unproven returns the operations that need a check, and what it will have shown.
func (c *checker) unproven(run plan.StageRun) (operations []plan.Operation, claims map[string]bool) {
	claims = map[string]bool{}
	for _, operation := range run.Operations {
		needs := []string{fmt.Sprint("node ", operation.Node)}
		for _, step := range run.Program.Steps[operation.FirstStep:operation.EndStep] {
			needs = append(needs, step.Work.(backend.Compiled).ProgramID())
		}
		if !slices.ContainsFunc(needs, func(need string) bool { return !c.agreed[need] }) {
			continue
		}
		operations = append(operations, operation)
		for _, need := range needs {
			claims[need] = true
		}
	}
	return operations, claims
}

// checkProgram runs a program three times. A caller's first inputs are often zeros, which would prove little, so the
// first run has made-up ones. The second has the caller's, and gives the results. The third repeats the first without
// its pauses, which could hide a fault in the order of launches, in a cache or in a transfer.
func (c *checker) checkProgram(ctx context.Context, run plan.StageRun, operations []plan.Operation) error {
	madeUp, err := withMadeUpPorts(run)
	if err != nil {
		return err
	}
	paused, err := c.inspect(ctx, madeUp, operations)
	isUsable := err == nil // made-up values may lead to an index out of range
	if IsDeviceFault(err) {
		return err
	}

	if _, err := c.inspect(ctx, run, operations); err != nil || !isUsable {
		return err
	}

	for _, port := range madeUp.Ports[run.Program.Inputs:] {
		spoilBytes(port.Host)
	}
	if err := run.State.Run(ctx, run.Program, madeUp.Ports, nil); err != nil {
		return err
	}
	return c.compareOutputs(madeUp, paused)
}

// withMadeUpPorts returns the run with ports of its own on the host, and noise in the inputs that can take it. KV caches
// stay where they are, since a run writes only rows that they do not have yet.
func withMadeUpPorts(run plan.StageRun) (plan.StageRun, error) {
	ports := make([]backend.Port, len(run.Ports))
	for i, info := range slices.Concat(run.Inputs, run.Outputs) {
		if run.Program.Ports[i] == 0 {
			continue
		}
		if run.IsCache[i] {
			ports[i] = run.Ports[i]
			continue
		}
		t := ir.Zeros(info.Type, info.Shape...)
		ports[i].Host = t.Bytes()
		switch {
		case i >= run.Program.Inputs:
		case info.Const == nil && takesNoise(info.Type):
			fillWithNoise(t, i)
		case run.Ports[i].Resident == nil:
			copy(t.Bytes(), run.Ports[i].Host)
		default:
			if err := run.Ports[i].Resident.Read(t.Bytes()); err != nil {
				return run, err
			}
		}
	}
	run.Ports = ports
	return run, nil
}

// inspect runs a program and checks some of its operations. It returns its output ports as the device has them.
func (c *checker) inspect(ctx context.Context, run plan.StageRun, operations []plan.Operation) (outputs [][]byte, _ error) {
	var operands call // of operations[0], once it has begun
	pause := func(next int) (err error) {
		defer func() {
			if recovered := recover(); recovered != nil { // the state must get to clean up
				err = backend.PanicError(recovered)
			}
		}()

		if len(operations) > 0 && operations[0].EndStep == next {
			err = c.finishOperation(ctx, run, operations[0], operands)
			operations = operations[1:]
		}
		if err == nil && len(operations) > 0 && operations[0].FirstStep == next {
			operands, err = c.beginOperation(run, operations[0])
		}
		if err == nil && next == len(run.Program.Steps) {
			outputs, err = readOutputPorts(run)
		}
		return err
	}
	err := run.State.Inspect(ctx, run.Program, run.Ports, pause)
	return outputs, err
}

func readOutputPorts(run plan.StageRun) (outputs [][]byte, _ error) {
	for i := run.Program.Inputs; i < len(run.Ports); i++ {
		var data []byte
		if !run.IsCache[i] {
			data = pages.Make[byte](run.Program.Ports[i])
		}
		outputs = append(outputs, data)
		if len(data) == 0 {
			continue
		}
		if err := run.State.ReadBuffer(&backend.Buffer{Space: backend.InPort, Index: i, Size: len(data)}, 0, data); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// beginOperation reads the operands of an operation that is about to run, and spoils its results.
func (c *checker) beginOperation(run plan.StageRun, operation plan.Operation) (operands call, err error) {
	operands.node = c.reference.nodes[operation.Node]
	for i, o := range operation.In {
		value := o.Const
		if !operation.IsCopy && operands.node.Inputs[i] != nil && operands.node.Inputs[i].Const != nil {
			value = operands.node.Inputs[i].Const
		}
		isConstant := value != nil && !operation.IsCopy
		if !isConstant && o.Type != 0 {
			value, err = readOperand(run, o)
		}
		if err == nil && value != nil && value.Type() != o.Type { // it is stored as halves
			value, err = ir.Load{}.Float32(value)
		}
		if err != nil {
			return operands, err
		}
		operands.in = append(operands.in, value)
		operands.isConstant = append(operands.isConstant, isConstant)
	}

	for _, o := range operation.Out {
		if err := spoil(run, o); err != nil {
			return operands, err
		}
	}
	return operands, nil
}

// finishOperation compares the results of an operation that has run with the CPU's.
func (c *checker) finishOperation(ctx context.Context, run plan.StageRun, operation plan.Operation, operands call) (err error) {
	want := operands.in
	if !operation.IsCopy {
		if want, err = operands.onCPU(ctx, c.target); err != nil {
			return err
		}
	}

	for i, o := range operation.Out {
		got, err := readOperand(run, o)
		if err != nil {
			return err
		}
		d := c.tolerance.compare(got, want[i])
		excused := 0
		if d.count > 0 && !operation.IsCopy && !isSpoilt(got) {
			if excused, err = c.sensitiveElements(ctx, operands, i, want[i]); err != nil {
				return err
			}
		}
		if d.count > excused {
			steps := run.Program.Steps[operation.FirstStep:operation.EndStep]
			return c.wrongAnswer(steps, d, got.Len(), "the CPU's")
		}
	}
	return nil
}

// sensitiveElements returns how many elements of a result rounding alone may take beyond the tolerance, as at a
// threshold or where terms cancel. It counts those that move so far on the CPU when the operands are jittered both ways.
func (c *checker) sensitiveElements(ctx context.Context, operands call, output int, want *tensor.Tensor) (count int, _ error) {
	for _, share := range []float64{c.tolerance.jitter, -c.tolerance.jitter} {
		moved, err := operands.jittered(share).onCPU(ctx, c.target)
		if err != nil {
			return 0, err
		}
		count += c.tolerance.compare(moved[output], want).count
	}
	return min(count, (want.Len()+1)/2), nil
}

// compareOutputs compares the outputs of an ordinary run with those of the same run with pauses.
func (c *checker) compareOutputs(run plan.StageRun, paused [][]byte) error {
	for i, info := range run.Outputs {
		port := run.Program.Inputs + i
		if len(paused[i]) == 0 {
			continue
		}
		got := tensorOf(info.Type, run.Ports[port].Host, info.Shape)
		if d := c.tolerance.compare(got, tensorOf(info.Type, paused[i], info.Shape)); d.count > 0 {
			return c.wrongAnswer(lastWriter(run, port), d, got.Len(), "what it gave in a run with pauses")
		}
	}
	return nil
}

// lastWriter returns the steps of the last operation that writes to a port.
func lastWriter(run plan.StageRun, port int) (steps []backend.Step) {
	isPort := func(o backend.Operand) bool {
		return o.Buffer != nil && o.Buffer.Space == backend.InPort && o.Buffer.Index == port
	}
	for _, operation := range run.Operations {
		if slices.ContainsFunc(operation.Out, isPort) {
			steps = run.Program.Steps[operation.FirstStep:operation.EndStep]
		}
	}
	return steps
}

// wrongAnswer records that some steps of one node have computed wrongly, and returns the error.
func (c *checker) wrongAnswer(steps []backend.Step, d difference, length int, expected string) error {
	var kernels []string
	for _, step := range steps {
		kernels = append(kernels, step.Kernel)
	}
	err := wrongAnswer(fmt.Sprintf("%s computes wrongly: in %d of %d results, kernel %s of %s differs from %s (%.6g for %.6g)",
		c.device.Name(), d.count, length, strings.Join(slices.Compact(kernels), " or "), steps[0].Node, expected, d.got, d.want))
	c.wrong.Store(&err)
	c.verdict.update(func(f *findings) { f.Wrong = err.Error() })
	return err
}
