package asm

// NEON runs in order on most cores that host 32-bit processes: the Cortex-A7, A8, A9, A35 and A53. The descriptions of
// kernels mostly use a result at once, so each basic block is put through list scheduling (Gibbons and Muchnick, 1986). It
// keeps the order as written wherever that does not wait.

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Latencies in cycles, rounded from those of the Cortex-A9, which are the longest.
const (
	shortLatency  = 3 // of a load, and of integer arithmetic
	floatLatency  = 5
	doubleLatency = 9 // of a product and then a sum
	addendLatency = 4 // from one multiply-add to the addend of the next
)

// An effect is what a step does to the D registers, each of which is a bit.
type effect struct {
	reads, writes uint32 // what is written may be read too, as an addend is
	latency       int
	accumulates   bool
	ordered       bool // it touches memory or general registers, and stays in order with all others that do
	fence         bool // nothing moves past it, since it belongs to VFP, whose flags are not followed here
}

var (
	vectorRegisters = regexp.MustCompile(`\b([dq])(\d+)(?:-[dq](\d+))?`)
	generalRegister = regexp.MustCompile(`\br\d`)
	usesVFP         = regexp.MustCompile(`\bs\d|fpscr`)
	writesBoth      = regexp.MustCompile(`^v(swp|trn|zip|uzp)`)
)

// registerBits returns the D registers that some operands name.
func registerBits(operands string) (bits uint32) {
	for _, m := range vectorRegisters.FindAllStringSubmatch(operands, -1) {
		first, _ := strconv.Atoi(m[2])
		last, _ := strconv.Atoi(m[3])
		last = max(first, last)
		if m[1] == "q" {
			first, last = 2*first, 2*last+1
		}
		for d := first; d <= last; d++ {
			bits |= 1 << d
		}
	}
	return bits
}

func (s step) effect() effect {
	mnemonic, operands, _ := strings.Cut(s.text, " ")
	if s.transfer != nil {
		mnemonic, operands = s.transfer.mnemonic, s.transfer.list
	} else if !s.foreign {
		return effect{ordered: true}
	}

	all := registerBits(operands)
	switch {
	case usesVFP.MatchString(operands):
		return effect{fence: true}
	case strings.HasPrefix(mnemonic, "vst"):
		return effect{reads: all, ordered: true}
	case strings.HasPrefix(mnemonic, "vld") || generalRegister.MatchString(operands):
		return effect{writes: all, latency: shortLatency, ordered: true}
	case writesBoth.MatchString(mnemonic):
		return effect{reads: all, writes: all, latency: shortLatency}
	}

	result, sources, _ := strings.Cut(operands, ",")
	e := effect{reads: registerBits(sources), writes: registerBits(result), latency: shortLatency}
	switch {
	case mnemonic == "vmla.f32" || mnemonic == "vmls.f32" || mnemonic == "vrecps.f32":
		e.latency, e.accumulates = doubleLatency, mnemonic != "vrecps.f32"
	case strings.Contains(mnemonic, "f32") && e.reads != 0:
		e.latency = floatLatency
	}
	return e
}

// delay returns how many cycles after e a later step can start, or 0 if it need not come after e at all.
func (e effect) delay(later effect) int {
	switch {
	case e.writes&later.reads != 0:
		return e.latency
	case e.writes&later.writes != 0 && later.accumulates:
		return min(e.latency, addendLatency)
	case (e.reads|e.writes)&later.writes != 0, e.ordered && later.ordered, e.fence, later.fence:
		return 1
	}
	return 0
}

// schedule reorders a basic block. In each cycle it takes the first step that is ready, or else the one that is ready
// soonest.
func schedule(block []step) (scheduled []step) {
	type waiting struct {
		step
		effect
		ready int // the cycle, as far as the steps that have been taken decide it
	}
	left := make([]waiting, len(block))
	for i, s := range block {
		left[i] = waiting{step: s, effect: s.effect()}
	}

	for cycle := 0; len(left) > 0; cycle++ {
		best := 0
		for i := 1; i < len(left) && left[best].ready > cycle; i++ {
			holdsBack := func(earlier waiting) bool { return earlier.delay(left[i].effect) > 0 }
			if left[i].ready < left[best].ready && !slices.ContainsFunc(left[:i], holdsBack) {
				best = i
			}
		}

		taken := left[best]
		cycle = max(cycle, taken.ready)
		scheduled, left = append(scheduled, taken.step), slices.Delete(left, best, best+1)
		for i := best; i < len(left); i++ {
			left[i].ready = max(left[i].ready, cycle+taken.delay(left[i].effect))
		}
	}
	return scheduled
}
