package onnx_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

// rowWidth is that of the input x of each model here, whose element [i, j] is i.
const rowWidth = 64

// nodes takes lines such as "Add a,b c".
func nodes(lines ...string) (encoded []byte) {
	for _, line := range lines {
		words := strings.Fields(line)
		encoded = append(encoded, node(words[0], words[1], words[2])...)
	}
	return encoded
}

// eachRow is a loop with an iteration for each row of x. Its body has that as "row", and makes "next" of "state".
func eachRow(start, result string, body ...[]byte) []byte {
	return node("Loop", "rows,yes,"+start, result, graphAttribute("body",
		input("i", int64Type), input("go", boolType), message(11, text(1, "state")), output("go"), output("next"),
		nodes("Unsqueeze i,axis0 at", "Add at,one after", "Gather x,at row"), slices.Concat(body...)))
}

func joined(sequence string) []byte {
	return node("ConcatFromSequence", sequence, "y", intAttribute("axis", 0))
}

func concat(inputs string, axis int64) []byte {
	return node("Concat", inputs, "next", intAttribute("axis", axis))
}

// A loopCase makes y of x. Row i of y has the elements of a row of x, of which there are n.
type loopCase struct {
	graph [][]byte
	row   func(i, n int) int
	// hasManyShapes says that the body sees another shape in each iteration, and so plans for each.
	hasManyShapes bool
}

func inOrder(i, _ int) int  { return i }
func reversed(i, n int) int { return n - 1 - i }

var loopCases = map[string]loopCase{
	"append":  {row: inOrder, graph: [][]byte{eachRow("none", "s", nodes("SequenceInsert state,row next")), joined("s")}},
	"prepend": {row: reversed, graph: [][]byte{eachRow("none", "s", nodes("SequenceInsert state,row,zero next")), joined("s")}},
	"insert in the middle": {
		graph: [][]byte{
			eachRow("none", "s", nodes("SequenceLength state n", "Div n,two half", "SequenceInsert state,row,half next")), joined("s"),
		},
		row: func(i, n int) int { return min(2*i+1, 2*(n-1-i)) },
	},
	"append to two sequences that share the rest": {row: inOrder, graph: [][]byte{
		eachRow("none", "s", nodes("Neg row other", "SequenceInsert state,row longer", "SequenceInsert state,other rival",
			"SequenceAt rival,last found", "Neg found again", "SequenceErase longer same", "SequenceInsert same,again next")),
		joined("s"),
	}},
	"append in a branch": {row: inOrder, graph: [][]byte{
		eachRow("none", "s", nodes("SequenceInsert state,row longer", "GreaterOrEqual i,zero always"), node("If", "always", "next",
			graphAttribute("then_branch", output("longer")), graphAttribute("else_branch", output("state")))),
		joined("s"),
	}},
	"rotate a queue": {row: inOrder, graph: [][]byte{
		eachRow("pieces", "s", nodes("SequenceAt state,zero first", "SequenceErase state,zero rest", "SequenceInsert rest,first next")),
		joined("s"),
	}},
	"read a split": {row: inOrder, graph: [][]byte{
		eachRow("none", "s", nodes("SequenceAt pieces,i piece", "SequenceInsert state,piece next")), joined("s"),
	}},
	"construct in a loop": {row: inOrder, graph: [][]byte{
		eachRow("none", "s", nodes("SequenceConstruct row,row pair", "Mod i,two which", "SequenceAt pair,which piece",
			"SequenceInsert state,piece next")),
		joined("s"),
	}},
	"split and join": {row: inOrder, graph: [][]byte{joined("pieces")}},
	"map pieces that differ in shape": {row: inOrder, graph: [][]byte{
		nodes("SplitToSequence x,seven ragged"),
		node("SequenceMap", "ragged", "s", graphAttribute("body", message(11, text(1, "e")), nodes("Abs e r"), output("r"))),
		joined("s"),
	}},
	"scan": {row: reversed, graph: [][]byte{node("Scan", "x", "y",
		intAttribute("num_scan_inputs", 1), intAttribute("scan_input_directions", 1),
		graphAttribute("body", message(11, text(1, "e")), nodes("Abs e r"), output("r")))}},
	"pass on":      {row: inOrder, graph: [][]byte{eachRow("x", "t,y", nodes("Identity state next", "Gather state,i r"), output("r"))}},
	"grow":         {row: inOrder, graph: [][]byte{eachRow("noRows", "y", concat("state,row", 0))}},
	"grow a front": {row: reversed, graph: [][]byte{eachRow("noRows", "y", concat("row,state", 0))}},
	"grow columns": {row: inOrder, graph: [][]byte{
		nodes("Transpose noRows noColumns"), eachRow("noColumns", "t", nodes("Transpose row column"), concat("state,column", 1)),
		nodes("Transpose t y"),
	}},
	"grow, and read the last": {row: inOrder, hasManyShapes: true, graph: [][]byte{
		nodes("Gather x,axis0 first", "Unsqueeze last,axis0 end"),
		eachRow("first", "t", nodes("Gather state,end newest", "Max newest,row most"), concat("state,most", 0)),
		nodes("Slice t,one,toEnd y"),
	}},
	"scatter": {row: inOrder, graph: [][]byte{
		nodes("Neg x start"), eachRow("start", "y", nodes("Unsqueeze at,axis0 tuple", "ScatterND state,tuple,row next")),
	}},
	"splice": {row: inOrder, graph: [][]byte{
		nodes("Neg x start"),
		eachRow("start", "y", nodes("Slice state,axis0,at head", "Slice state,after,toEnd tail"), concat("head,row,tail", 0)),
	}},
	"slice by the iteration": {row: inOrder, hasManyShapes: true, graph: [][]byte{
		eachRow("noRows", "y", nodes("Slice x,at,after piece"), concat("state,piece", 0)),
	}},
}

func (c loopCase) load(t *testing.T, options ...anylane.Option) *anylane.Model {
	t.Helper()
	scalar := func(name string, v int64) []byte { return initialiser(name, int64Type, nil, number(7, v)) }
	m, err := anylane.LoadBytes(model(input("x", float32Type, -1, rowWidth), output("y"),
		scalar("zero", 0), scalar("two", 2), scalar("seven", 7), scalar("last", -1), initialiser("yes", boolType, nil, number(5, 1)),
		integers("axis0", 0), integers("one", 1), integers("toEnd", math.MaxInt64), zeros("noRows", float32Type, 4, 0, rowWidth),
		node("SequenceEmpty", "", "none"), nodes("Shape x shape", "Gather shape,zero rows", "SplitToSequence x pieces"),
		slices.Concat(c.graph...)), options...)
	succeed(t, err)
	t.Cleanup(func() { succeed(t, m.Close()) })
	return m
}

func numberedRows(n int, row func(i, n int) int) *tensor.Tensor {
	var elements []float32
	for i := range n {
		elements = append(elements, slices.Repeat([]float32{float32(row(i, n))}, rowWidth)...)
	}
	return tensor.Of(elements, n, rowWidth)
}

// A meter is the CPU, and counts what its runs do.
type meter struct {
	cpu.Driver
	plans map[*backend.Program]bool
	bytes int // that steps write, and of the inputs that have moved since the stage last ran
}

type meteredEngine struct {
	backend.Engine
	*meter
}

type meteredState struct {
	backend.State
	meter  *meter
	inputs map[int]*byte
}

func (m *meter) Open(s backend.Settings) (backend.Engine, error) {
	engine, err := m.Driver.Open(s)
	return meteredEngine{engine, m}, err
}

func (e meteredEngine) Close() error { return e.Engine.Close() }

func (e meteredEngine) NewState() (backend.State, error) {
	state, err := e.Engine.NewState()
	return meteredState{state, e.meter, map[int]*byte{}}, err
}

func (s meteredState) Run(ctx context.Context, p *backend.Program, ports []backend.Port, times []time.Duration) error {
	s.meter.plans[p] = true
	for _, size := range p.Arenas {
		s.meter.bytes += size
	}
	for i, port := range ports {
		if len(port.Host) > 0 && (i >= p.Inputs || s.inputs[i] != &port.Host[0]) {
			s.meter.bytes += len(port.Host)
			s.inputs[i] = &port.Host[0]
		}
	}
	return s.State.Run(ctx, p, ports, times)
}

// A loopCost is that of a first run.
type loopCost struct{ allocated, moved, plans int }

func (c loopCase) measure(t *testing.T, rows int) loopCost {
	driver, err := cpu.Default()
	succeed(t, err)
	counts := &meter{Driver: driver, plans: map[*backend.Program]bool{}}
	m := c.load(t, anylane.On(backend.NewDevice[anylane.Device](counts)), anylane.Threads(1))
	in, out := anylane.Tensors{"x": numberedRows(rows, inOrder)}, anylane.Tensors{}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	succeed(t, m.RunInto(t.Context(), in, out))
	runtime.ReadMemStats(&after)
	cost := loopCost{int(after.TotalAlloc - before.TotalAlloc), counts.bytes, len(counts.plans)}

	allocations := testenv.WarmAllocations(func() { succeed(t, m.RunInto(t.Context(), in, out)) })
	if allocations > 0 {
		t.Errorf("a warm run on %d rows allocates %v times", rows, allocations)
	}
	if want := numberedRows(rows, c.row); out["y"].String() != want.String() || !slices.Equal(out["y"].Bytes(), want.Bytes()) {
		t.Errorf("%d rows: got %v, with the wrong shape or elements", rows, out["y"])
	}
	return cost
}

func TestSequencesAndLoopsCostInStepWithTheirLength(t *testing.T) {
	for name, c := range loopCases {
		t.Run(name, func(t *testing.T) {
			short, long := c.measure(t, 100), c.measure(t, 1000)
			if long.allocated > 15*short.allocated || long.moved > 15*short.moved || long.plans > short.plans && !c.hasManyShapes {
				t.Errorf("ten times the length costs %+v against %+v", long, short)
			}
		})
	}
}

func TestSequencesAndLoopsKeepToTheLimits(t *testing.T) {
	x := numberedRows(1000, inOrder)
	for name, c := range loopCases {
		m := c.load(t, anylane.Limit(anylane.Limits{RunBytes: int64(len(x.Bytes())) / 2}))
		if _, err := m.Run(t.Context(), anylane.Tensors{"x": x}); !errors.Is(err, ir.ErrLimit) {
			t.Errorf("%s: got %v", name, err)
		}
		if _, err := m.Run(t.Context(), anylane.Tensors{"x": numberedRows(4, inOrder)}); err != nil {
			t.Errorf("%s, afterwards: %v", name, err)
		}
	}

	// The pieces are empty, but each has a shape.
	m, err := anylane.LoadBytes(model(input("x", float32Type, -1, 0), nodes("SplitToSequence x s"), joined("s"), output("y")))
	succeed(t, err)
	defer m.Close()
	if _, err := m.Run(t.Context(), anylane.Tensors{"x": tensor.New(tensor.Float32, 1<<27, 0)}); !errors.Is(err, ir.ErrLimit) {
		t.Errorf("empty pieces: got %v", err)
	}
}

func TestALoopKeepsOnlySoManyPlans(t *testing.T) {
	const rows, runBytes = 2000, 4 << 20
	m := loopCases["slice by the iteration"].load(t, anylane.Limit(anylane.Limits{RunBytes: runBytes}))
	in, out := anylane.Tensors{"x": numberedRows(rows, inOrder)}, anylane.Tensors{}
	run := func() { succeed(t, m.RunInto(t.Context(), in, out)) }
	if allocations := testing.AllocsPerRun(1, run); allocations < rows {
		t.Errorf("a second run allocates %v times, too few to have made its plans again", allocations)
	}
	if !slices.Equal(out["y"].Bytes(), in["x"].Bytes()) {
		t.Error("the rows differ")
	}
}

func TestAMistakeWithASequenceFailsTheRun(t *testing.T) {
	for want, graph := range map[string][]byte{
		"position 7 is outside a sequence of 3": nodes("SequenceAt pieces,seven y"),
		"position 3 is outside a sequence of 3": slices.Concat(nodes("SequenceErase pieces,rows s"), joined("s")),
		"position 2 is outside a sequence of 0": slices.Concat(nodes("SequenceInsert none,x,two s"), joined("s")),
		"cannot join [1 64] and [64 3]":         slices.Concat(nodes("Transpose x turned", "SequenceInsert pieces,turned s"), joined("s")),
		"cannot stack elements that differ": slices.Concat(nodes("SequenceInsert pieces,x s"),
			node("ConcatFromSequence", "s", "y", intAttribute("axis", 0), intAttribute("new_axis", 1))),
		"the sequence is empty": slices.Concat(eachRow("pieces", "s", nodes("SequenceErase state next")), joined("s")),
	} {
		_, err := loopCase{graph: [][]byte{graph}}.load(t).Run(t.Context(), anylane.Tensors{"x": numberedRows(3, inOrder)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
