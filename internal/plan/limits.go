package plan

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
)

// A meter counts what the runs of one session use, against the limits.
type meter struct {
	ir.Limits
	run   uint64
	turns int64
	used  float64 // bytes, by this run
	held  float64 // bytes, by the largest run of each stage: memory is kept for the next

	demands []*demand // for all that the session keeps between runs
}

// A share is what one stage has been charged.
type share struct {
	run        uint64
	used, held float64
	demand     demand
}

func (m *meter) begin() { m.run, m.turns, m.used = m.run+1, 0, 0 }

// fits checks memory that is needed for a moment, beside all that is in use.
func (m *meter) fits(bytes float64) error {
	if total := m.used + bytes; total > float64(m.RunBytes) {
		return ir.LimitError("RunBytes", m.RunBytes, "the run needs %.0f or more bytes", math.Ceil(total))
	}
	return nil
}

// charge notes that a stage now needs so many bytes, in place of what it needed before.
func (m *meter) charge(s *share, bytes float64) error {
	if s.run != m.run {
		s.run, s.used = m.run, 0
	}
	if bytes <= s.used {
		return nil
	}
	if err := m.fits(bytes - s.used); err != nil {
		return err
	}
	m.used, m.held = m.used+bytes-s.used, m.held+max(0, bytes-s.held)
	s.used, s.held = bytes, max(s.held, bytes)
	m.keep(&s.demand, bytes)
	return nil
}

// keep notes that this run needs so many bytes of some memory that outlasts it.
func (m *meter) keep(d *demand, bytes float64) {
	if d.held == 0 && bytes > 0 {
		m.demands = append(m.demands, d)
	}
	d.note(bytes)
}

// kept returns the bytes that closing the session would leave to the collector or free on a device.
func (m *meter) kept() (bytes float64) {
	for _, d := range m.demands {
		bytes += d.held
	}
	return bytes
}

// spin checks that loops may make so many more turns.
func (m *meter) spin(turns int64) error {
	if turns > m.LoopTurns-m.turns {
		return ir.LimitError("LoopTurns", m.LoopTurns, "the run has %d or more turns of loops",
			uint64(m.turns)+uint64(turns))
	}
	return nil
}

func bytesOf(v ir.Info) float64 { return float64(v.Len()) * float64(ir.ElementSize(v.Type)) }
