package plan

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
)

// A runBudget counts the memory and the loop iterations that the runs of one session use, against the model's limits.
// Bytes are counted in float64, so that no sum or product of sizes overflows.
type runBudget struct {
	ir.Limits
	run        uint64  // the number of this run, by which a charge from an earlier one is known to be stale
	iterations int64   // of all loops in this run; the public limit on them is called LoopTurns
	used       float64 // bytes, in this run
	// sumOfLargest adds up the largest charge of every stage. Stages keep their memory, so several runs can together
	// exceed RunBytes. The model then closes the session.
	sumOfLargest float64

	peaks []*highWaterMark // one for each allocation that is kept between runs; see idlememory.go
}

// A stageCharge is one stage's part of a runBudget.
type stageCharge struct {
	run           uint64 // the run to which used refers
	used, largest float64
	peak          highWaterMark
}

func (b *runBudget) beginRun() {
	b.run++
	b.iterations = 0
	b.used = 0
}

// checkBytes fails if a temporary allocation would exceed RunBytes. It charges nothing.
func (b *runBudget) checkBytes(bytes float64) error {
	if total := b.used + bytes; total > float64(b.RunBytes) {
		return ir.LimitError("RunBytes", b.RunBytes, "the run needs %.0f or more bytes", math.Ceil(total))
	}
	return nil
}

// charge raises a stage's charge to the given bytes. A stage in a loop is thus charged for its largest iteration.
func (b *runBudget) charge(c *stageCharge, bytes float64) error {
	if c.run != b.run {
		c.run = b.run
		c.used = 0
	}
	if bytes <= c.used {
		return nil
	}
	if err := b.checkBytes(bytes - c.used); err != nil {
		return err
	}

	b.used += bytes - c.used
	b.sumOfLargest += max(0, bytes-c.largest)
	c.used = bytes
	c.largest = max(c.largest, bytes)
	b.track(&c.peak, bytes)
	return nil
}

// track notes how many bytes this run needs of an allocation that outlasts it.
func (b *runBudget) track(peak *highWaterMark, bytes float64) {
	if peak.held == 0 && bytes > 0 {
		b.peaks = append(b.peaks, peak)
	}
	peak.note(bytes)
}

// retainedBytes returns the bytes that the session keeps between runs.
func (b *runBudget) retainedBytes() (bytes float64) {
	for _, peak := range b.peaks {
		bytes += peak.held
	}
	return bytes
}

// checkIterations fails if more iterations would exceed LoopTurns.
func (b *runBudget) checkIterations(more int64) error {
	if more > b.LoopTurns-b.iterations {
		total := uint64(b.iterations) + uint64(more)
		return ir.LimitError("LoopTurns", b.LoopTurns, "the run has %d or more turns of loops", total)
	}
	return nil
}

// countIteration fails if one more iteration would exceed LoopTurns.
func (b *runBudget) countIteration() error {
	if b.iterations >= b.LoopTurns {
		return b.checkIterations(1)
	}
	b.iterations++
	return nil
}

func bytesOf(v ir.Info) float64 { return float64(v.Len()) * float64(ir.ElementSize(v.Type)) }
