package clgpu

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// pretend gives a driver the defaults of a family, on a device of few compute units so that small products fill it.
func pretend(d *Driver, name opencl.Family) *Driver {
	info := d.device.Info
	info.Family, info.Generation, info.ComputeUnits = name, "9.0", 2
	d.family = familyOf(&info)
	d.family.leastWinogradGain = min(d.family.leastWinogradGain, 1)
	return d
}

func familyNames() []opencl.Family { return append(slices.Sorted(maps.Keys(families)), "") }

func matrices(rows, columns, depth int) problem {
	return problem{
		Batch: 1, Rows: rows, Columns: columns, Channels: depth,
		Left: tensor.Float32, Right: tensor.Float32, Constant: true,
	}
}

// sliding returns a problem as a strided and dilated convolution in two groups.
func sliding(p problem) problem {
	window := ops.Window{Strides: []int{1, 2}, Dilations: []int{2, 1}, AutoPad: ops.SameUpper}
	slides, _ := window.WindowAxes(ir.Shape{5, 13}, []int{2, 3})
	p.Batch, p.Rows, p.Window = 2, 3*5*7, windowOf(slides)
	return p
}

func halved(p problem, arithmetic bool) problem {
	p.Left, p.Right, p.HalfMath = tensor.Float16, tensor.Float16, arithmetic
	return p
}

// verifyMethod checks a method whole and split, on a problem and on one whose operands can move in quads.
func verifyMethod(t *testing.T, d *Driver, p problem, m method) {
	t.Helper()
	aligned := p
	aligned.Columns, aligned.Channels = roundUp(p.Columns, 4), roundUp(p.Channels, 4)
	for _, p := range []problem{p, aligned} {
		trial, err := d.newTrial(p)
		check(t, err)
		for _, m.Splits = range []int{1, 3} {
			if err := trial.check(t.Context(), m); err != nil {
				t.Errorf("%+v: %v", m, err)
			}
		}
		check(t, trial.Close())
	}
}

type pairing struct {
	problem problem
	method  method
}

func verifyPairings(t *testing.T, d *Driver, pairings []pairing) {
	for _, pair := range pairings {
		if (d.device.FP16 || !pair.problem.HalfMath) && pair.problem.allows(pair.method) &&
			pair.method.runsOn(&d.device.Info) {
			t.Run(fmt.Sprint(pair.method, " ", pair.problem), func(t *testing.T) {
				verifyMethod(t, d, pair.problem, pair.method)
			})
		}
	}
}

// shipped lists every method that a family takes by default or that the tuner tries, each with the kinds of problem
// in turn.
func shipped(d *Driver) (pairings []pairing) {
	constant, native := matrices(131, 137, 43), matrices(139, 131, 37)
	native.Constant, native.Batch = false, 2
	kinds := []problem{constant, native, sliding(matrices(0, 67, 7)), halved(constant, false), halved(constant, true),
		onCores(matrices(131, 137, 262), tensor.Float16), onCores(native, tensor.Float32),
		onCores(sliding(matrices(0, 67, 22)), tensor.Float16)}
	d.device.DedicatedLocalMemory = true // so that the tuner offers tiles
	own := d.family
	defer func() { d.family = own }()
	for _, p := range kinds {
		for _, name := range familyNames() {
			var methods []method
			for r := range pretend(d, name).family.rulesFor(p, d.family.formFor(p), &d.device.Info) {
				methods = append(methods, r.method)
			}
			if p == constant || d.family.rules[0].tiled() {
				methods = append(methods, d.candidates(p)...)
			}
			for _, m := range methods {
				if !slices.Contains(pairings, pairing{p, m}) {
					pairings = append(pairings, pairing{p, m})
				}
			}
		}
	}
	return pairings
}

// layouts lists every way to arrange the blocks of both operands.
func layouts() (pairings []pairing) {
	for i := range 32 {
		bit := func(n int) bool { return i>>n&1 != 0 }
		m := method{M0: 4, N0: []int{4, 8, 16}[i%3], K0: []int{4, 8, 16}[i/3%3], Image: bit(4)}
		m.Left = blocks{Lines: m.M0, Depth: m.K0, Run: 3, Deep: bit(0), Interleave: bit(1)}
		m.Right = blocks{Lines: m.N0, Depth: m.K0, Run: 1 + i%5, Deep: bit(2), Interleave: bit(3)}
		pairings = append(pairings, pairing{matrices(29, 53, 41), m})
	}
	return pairings
}

func TestShippedMethods(t *testing.T) {
	d := newDriver(t, mainDevice(t), "")
	verifyPairings(t, d, subset(shipped(d), 53))
}

func TestBlockLayouts(t *testing.T) {
	verifyPairings(t, newDriver(t, mainDevice(t), ""), subset(layouts(), 15))
}

func nextPrime(n, step int) int {
	for d := 2; d*d <= n; d++ {
		if n%d == 0 {
			return nextPrime(n+step, step)
		}
	}
	return n
}

// TestThresholds takes each rule's sizes to the nearest primes on both sides.
func TestThresholds(t *testing.T) {
	d := newDriver(t, mainDevice(t), "")
	for _, name := range subset(familyNames(), len(families)+1) {
		f, chosen := pretend(d, name).family, map[string]bool{}
		for _, r := range f.rules {
			above := [3]int{nextPrime(max(r.rows, 2), 1), nextPrime(max(r.columns+4, narrowColumns+1), 1), 0}
			above[2] = nextPrime(max(r.depth+10, r.leastSplit()), 1)
			sizes := [][3]int{above}
			for i, threshold := range [3]int{r.rows, max(r.columns, narrowColumns+1), max(r.depth, r.leastSplit()-3)} {
				below := above
				below[i] = nextPrime(max(threshold-1, 1), -1)
				sizes = append(sizes, below)
			}
			filled := above
			for f.busy/100*r.fill > matrices(filled[0], filled[1], 1).items(r.method) {
				filled[0] = nextPrime(filled[0]+1, 1)
			}
			for _, size := range append(sizes, filled) {
				p := matrices(size[0], size[1], size[2])
				m := f.choose(p, f.formFor(p), &d.device.Info)
				trial, err := d.newTrial(p)
				check(t, err)
				check(t, trial.check(t.Context(), m))
				check(t, trial.Close())
				m.Right, m.Image = blocks{}, false
				chosen[m.String()] = true
			}
		}
		for _, r := range f.rules {
			if !chosen[r.String()] {
				t.Errorf("%s never chose %v, only %v", name, r.method, chosen)
			}
		}
	}
}

func TestImageOfBlocks(t *testing.T) {
	rows, width := blocks{Lines: 4, Depth: 4, Run: 2}.size(50, 100)
	for alignment, want := range map[int]int{0: 0, 1: 800, 16: 832, 64: 1024, 256: 1024} {
		device := &opencl.Info{ImageFromBuffer: true, PitchAlignment: alignment, MaxImageWidth: 200, MaxImageHeight: 7}
		if got := imagePitch(device, tensor.Float32, rows, width); rows != 7 || width != 800 || got != want {
			t.Errorf("alignment %d: %d rows of %d with a pitch of %d, expected 7 of 800 with %d",
				alignment, rows, width, got, want)
		}
		if imagePitch(device, tensor.Float32, rows+1, width)+imagePitch(device, tensor.Float32, rows, width+4) != 0 {
			t.Errorf("alignment %d: an image beyond the device's limits is offered", alignment)
		}
	}
}
