package main

import "github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"

// This file has the main loop of a product for the Cortex-A53 and A55. Each issues two instructions in a cycle, in order,
// of which one can be a multiply-add of 128 bits. A load of 128 bits keeps those out for two cycles, so every vector is
// loaded in halves, by instructions that can share a cycle:
//
//   - On the A55, a load of 64 bits and an insertion from a general register each issue beside a multiply-add.
//   - On the A53, only scalar instructions do, but a load of 64 bits into a vector and an insertion issue beside each
//     other. Such a cycle must not come four after a multiply-add, so exactly three multiply-adds lie between them.
//
// The rules are those that ncnn measured (docs/developer-guide/arm-a53-a55-dual-issue.md).

// The general registers that the loop has besides a GEMM kernel's. Go keeps nothing in them across a call.
const (
	weightHalf asm.Reg = 15 // the upper half of a vector of the panel, on its way there
	inputHalf  asm.Reg = 16
	rowAhead   asm.Reg = 17 // gemmK, a cache line on
)

const (
	// halfVector is the bytes that these cores load in a cycle.
	halfVector = 8
	// dualIssueRows is the multiply-adds for each vector of the panel that the schedules are laid out for.
	dualIssueRows = 6
	// panelAhead is how far ahead the panel is prefetched into L1, in bytes: about 200 cycles, which covers a miss in L2.
	panelAhead = 512
)

// A dualIssueTurn is one turn of the loop in the making. It has a group of multiply-adds for each vector of the panel,
// during which the next vector is loaded. While the groups use one half of each row's register, the other half is replaced.
type dualIssueTurn struct {
	*generator
	laneProduct
	inputs, weights []asm.Vec
	isLast          bool     // it loads nothing for a next turn
	chores          []func() // scalar instructions that can go anywhere
}

// dualIssueLoop runs the whole turns of one tap, and leaves the registers as the main loop of depthLoop does.
func (g *generator) dualIssueLoop(p laneProduct) {
	inputs, weights := p.spare[:len(p.sums)], p.spare[len(p.sums):]
	// A turn begins with its first halves of the rows and its first vector of the panel loaded. It has gemmK at the halves
	// that are loaded next.
	start := func() {
		for i, input := range inputs {
			g.Encode("ldr d%d, [x%d, x%d]", input, gemmFirstRow+asm.Reg(i), gemmK)
		}
		g.Load(weights[0], asm.Address{Base: gemmPanel})
		if p.flipsSigns {
			g.integers().(asm.NEONIntegers).FlipSigns(inputs, weights[1], halfVector)
		}
		g.Add(gemmK, halfVector)
	}
	turn := func(isLast bool) {
		p.before(gemmUnroll/p.aStep, func() {
			g.Add(gemmK, -halfVector)
			start()
		})
		t := dualIssueTurn{generator: g, laneProduct: p, inputs: inputs, weights: weights, isLast: isLast}
		t.write()
	}

	g.Set(gemmEnd, gemmK)
	g.Add(gemmEnd, g.p("unrolled"))
	g.unless(gemmK, asm.AtLeast, gemmEnd, func() {
		start()
		g.Add(gemmEnd, -halfVector)
		g.below("depth", gemmK, gemmEnd, func() { turn(false) })
		turn(true)
		g.Add(gemmEnd, halfVector)
	})
}

// groups returns how many there are in half a turn.
func (t *dualIssueTurn) groups() int { return halfVector / t.aStep * len(t.sums[0]) }

func (t *dualIssueTurn) write() {
	if len(t.sums) != dualIssueRows || t.groups() < dualIssueRows+2 {
		panic("the dual-issue schedules need six rows, and eight vectors of the panel in half a turn")
	}

	t.listChores()
	for n := range 2 * t.groups() {
		t.group(n)
	}
	for len(t.chores) > 0 {
		t.chore()
	}
}

// listChores has the prefetch of the next panel, as in depthLoop. The hardware follows too few streams on these cores, so
// this panel and the rows are prefetched too.
func (t *dualIssueTurn) listChores() {
	later := func(chore func()) { t.chores = append(t.chores, chore) }
	for offset := 0; offset < len(t.sums[0])*t.size(); offset += cacheLine {
		later(func() { t.Prefetch(asm.Address{Base: gemmAhead, Offset: offset}, asm.ToL2) })
	}
	later(func() { t.Add(gemmAhead, gemmAheadStep) })
	if t.isLast {
		return
	}

	for offset := 0; offset < 2*t.groups()*t.size(); offset += cacheLine {
		later(func() { t.Prefetch(asm.Address{Base: gemmPanel, Offset: panelAhead + offset}, asm.ToL1) })
	}
	later(func() { t.Encode("add x%d, x%d, #%d", rowAhead, gemmK, cacheLine) })
	for i := range t.sums {
		later(func() { t.Prefetch(asm.Address{Base: gemmFirstRow + asm.Reg(i), Index: rowAhead}, asm.ToL1) })
	}
}

func (t *dualIssueTurn) chore() {
	if len(t.chores) > 0 {
		t.chores[0]()
		t.chores = t.chores[1:]
	}
}

// group writes the multiply-adds by vector n of the turn, and what issues among them. The rows take turns to come first,
// and the one that does has its register refilled: it then comes last in the next group, when that is long done.
func (t *dualIssueTurn) group(n int) {
	vectors, first := len(t.sums[0]), n%t.groups()
	mulAdd := func(i int) func() {
		row := (first + i) % dualIssueRows
		return func() { t.MulAddLane(t.sums[row][n%vectors], t.weights[n%2], t.inputs[row], n/vectors) }
	}
	loadLow, loadHigh, insertHigh := t.weightMoves(n + 1)
	loadInput, insertInput := t.inputMoves(n)

	order := []func(){
		loadHigh, mulAdd(0), loadLow, mulAdd(1), loadInput, mulAdd(2), t.chore,
		mulAdd(3), insertHigh, mulAdd(4), insertInput, mulAdd(5),
	}
	if t.flipsSigns { // a row then takes until the next group to reach its register
		flipEarlier, insertEarlier := t.chore, t.chore
		if t.refills(n - 1) {
			flipEarlier = func() { t.Encode("eor x%d, x%[1]d, #0x8080808080808080", inputHalf) }
			_, insertEarlier = t.inputMoves(n - 1)
		}
		order = []func(){
			loadHigh, mulAdd(0), loadLow, mulAdd(1), flipEarlier, mulAdd(2), insertEarlier,
			mulAdd(3), insertHigh, mulAdd(4), loadInput, mulAdd(5),
		}
	}
	if t.pipeline == cortexA53 {
		_, insertEarlier := t.inputMoves(n - 1)
		order = []func(){
			loadLow, insertEarlier, mulAdd(0), loadHigh, mulAdd(1), loadInput, mulAdd(2),
			insertHigh, t.fillCycle, mulAdd(3), t.chore, mulAdd(4), mulAdd(5),
		}
	}
	for _, write := range order {
		write()
	}
}

// fillCycle keeps a multiply-add from joining the instruction before it.
func (t *dualIssueTurn) fillCycle() { t.Encode("nop") }

// weightMoves returns the three instructions that load vector n of the turn. The vector after the last is the next turn's.
func (t *dualIssueTurn) weightMoves(n int) (loadLow, loadHigh, insertHigh func()) {
	v, offset := t.weights[n%2], n*t.size()
	if t.isLast && n == 2*t.groups() {
		return nothing, nothing, nothing
	}
	return func() { t.Encode("ldr d%d, [x%d, #%d]", v, gemmPanel, offset) },
		func() { t.Encode("ldr x%d, [x%d, #%d]", weightHalf, gemmPanel, offset+halfVector) },
		func() { t.Encode("mov v%d.d[1], x%d", v, weightHalf) }
}

// refills reports whether group n loads a part of a row.
func (t *dualIssueTurn) refills(n int) bool {
	return n >= 0 && n%t.groups() < dualIssueRows && (n < t.groups() || !t.isLast)
}

// inputMoves returns the two instructions with which group n refills a row's register. Groups that have no row left to
// refill move the pointers on instead.
func (t *dualIssueTurn) inputMoves(n int) (load, insert func()) {
	half, row := n/t.groups(), n%t.groups()
	switch {
	case n == 2*t.groups()-1:
		return func() { t.Add(gemmPanel, 2*t.groups()*t.size()) }, nothing
	case n < 0 || half == 1 && t.isLast || row > dualIssueRows:
		return t.chore, nothing
	case row == dualIssueRows:
		return func() { t.Add(gemmK, halfVector) }, nothing
	}
	return func() { t.Encode("ldr x%d, [x%d, x%d]", inputHalf, gemmFirstRow+asm.Reg(row), gemmK) },
		func() { t.Encode("mov v%d.d[%d], x%d", t.inputs[row], 1-half, inputHalf) }
}
