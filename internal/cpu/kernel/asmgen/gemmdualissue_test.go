package main

import (
	"regexp"
	"strings"
	"testing"
)

// This file counts cycles by the rules that gemmdualissue.go states, since llvm-mca's models of these cores lack them.

// An issueClass is the instructions that a core treats alike.
type issueClass struct {
	pattern        *regexp.Regexp
	cycles         int  // for which it occupies the core alone, or 0 if it can share one
	latency        int  // until another can read its result
	isLoad, merges bool // merges says that it reads its destination
	fillsVector    bool
}

var (
	multiplyAdd  = &issueClass{pattern: regexp.MustCompile(`^fmla`), latency: 4, merges: true}
	issueClasses = []*issueClass{
		multiplyAdd,
		{pattern: regexp.MustCompile(`^ldp q`), cycles: 4, latency: 6, isLoad: true, fillsVector: true},
		{pattern: regexp.MustCompile(`^ldr q`), cycles: 2, latency: 4, isLoad: true, fillsVector: true},
		{pattern: regexp.MustCompile(`^ldr d`), latency: 3, isLoad: true, fillsVector: true},
		{pattern: regexp.MustCompile(`^mov v`), latency: 3, merges: true, fillsVector: true},
		{pattern: regexp.MustCompile(`^(ldr x|prfm)`), latency: 3, isLoad: true},
		{pattern: regexp.MustCompile(`^(add|cmp|b\.|nop)`), latency: 1},
	}
	registerName = regexp.MustCompile(`\b[xqdv]\d+\b`)
	asVector     = strings.NewReplacer("q", "v", "d", "v")
)

// A dualIssueCore is the state of a Cortex-A53 or A55 that is running a loop.
type dualIssueCore struct {
	isA53      bool
	cycle      int
	unpaired   *issueClass // what has issued in this cycle, if there is room for another
	ready      map[string]int
	multiplied map[int]bool // by cycle
}

func (c *dualIssueCore) canJoin(second *issueClass) bool {
	first := c.unpaired
	if first == nil || second == multiplyAdd || second.cycles > 0 || first.isLoad && second.isLoad {
		return false
	}
	return !c.isA53 || first != multiplyAdd || !second.fillsVector
}

func (c *dualIssueCore) issue(class *issueClass, text string) {
	var written string
	read := registerName.FindAllString(text, -1)
	if len(read) > 0 && !strings.HasPrefix(text, "prfm") && !strings.HasPrefix(text, "cmp") {
		written = asVector.Replace(read[0])
		if !class.merges {
			read = read[1:]
		}
	}

	at := c.cycle + 1
	if c.canJoin(class) {
		at = c.cycle
	}
	for _, name := range read {
		at = max(at, c.ready[asVector.Replace(name)])
	}
	for c.isA53 && class.fillsVector && c.multiplied[at-4] {
		at++
	}

	c.unpaired = nil
	if at > c.cycle && class.cycles == 0 {
		c.unpaired = class
	}
	c.cycle, c.ready[written] = at+max(class.cycles-1, 0), at+class.latency
	c.multiplied[at] = c.multiplied[at] || class == multiplyAdd
}

// multiplyAddsPerCycle is also the share of a bare loop, which has one in each cycle.
func multiplyAddsPerCycle(t *testing.T, isA53 bool, loop string) float64 {
	const turns = 20
	c := dualIssueCore{isA53: isA53, ready: map[string]int{}, multiplied: map[int]bool{}}
	for line := range strings.Lines(strings.Repeat(loop, turns)) {
		if text := strings.TrimSpace(line); text != "" {
			c.issue(classOf(t, text), text)
		}
	}
	return float64(turns*strings.Count(loop, "fmla")) / float64(c.cycle)
}

func classOf(t *testing.T, text string) *issueClass {
	for _, class := range issueClasses {
		if class.pattern.MatchString(text) {
			return class
		}
	}
	t.Fatalf("there is no rule for %q", text)
	return nil
}

// The A53 must leave every fourth cycle to loads, so that 75% is the most that it can do.
func TestDualIssueSchedules(t *testing.T) {
	for core, least := range map[string]float64{"cortexa55": 0.97, "cortexa53": 0.74} {
		rate := func(kernel string) float64 {
			loop := arm64.innerLoop(t, "neon", "float32", "gemm_f32_"+kernel, "depth")
			return multiplyAddsPerCycle(t, core == "cortexa53", loop)
		}
		t.Logf("%s: %.0f%% of a bare loop, and %.0f%% with whole loads", core, 100*rate(core), 100*rate("inorder"))
		if rate(core) < least {
			t.Errorf("the schedule for %s is under %.0f%%", core, 100*least)
		}
	}
}
