package clgpu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/tuner"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// withFamily gives a driver the defaults of a family, on a device of few compute units so that small products fill it.
// A generation may follow the name, after a space.
func withFamily(d *Driver, name opencl.Family) *Driver {
	info := d.CL.Info
	family, generation, _ := strings.Cut(string(name), " ")
	info.Family = opencl.Family(family)
	info.Generation = cmp.Or(generation, "9.0")
	info.ComputeUnits = 2
	d.Family = gemm.FamilyOf(&info)
	d.Family.Winograd.Gain = 0
	return d
}

var phoneFamilies = []opencl.Family{opencl.Adreno, opencl.Mali, "Adreno 6xx", "Mali Bifrost", opencl.PowerVR}

func familyNames() []opencl.Family {
	return slices.Concat(slices.Sorted(maps.Keys(gemm.Families)), phoneFamilies, []opencl.Family{""})
}

func matrices(rows, columns, depth int) gemm.Problem {
	return gemm.Problem{
		Batch: 1, Rows: rows, Columns: columns, Channels: depth,
		Left: tensor.Float32, Right: tensor.Float32, Constant: true,
	}
}

// sliding returns a problem as a strided and dilated convolution in two groups.
func sliding(p gemm.Problem) gemm.Problem {
	window := ops.Window{Strides: []int{1, 2}, Dilations: []int{2, 1}, AutoPad: ops.SameUpper}
	windowAxes, _ := window.WindowAxes(ir.Shape{5, 13}, []int{2, 3})
	p.Batch = 2
	p.Rows = 3 * 5 * 7
	p.Window = gemm.WindowOf(windowAxes)
	return p
}

// filtered returns a problem as a convolution of two images of 7×9 pixels with a square window.
func filtered(p gemm.Problem, groups, size, stride int) gemm.Problem {
	window := ops.Window{Strides: []int{stride, stride}, AutoPad: ops.SameUpper}
	windowAxes, _ := window.WindowAxes(ir.Shape{7, 9}, []int{size, size})
	p.Batch = groups
	p.Rows = 2 * windowAxes[0].Out * windowAxes[1].Out
	p.Window = gemm.WindowOf(windowAxes)
	return p
}

func halved(p gemm.Problem, arithmetic bool) gemm.Problem {
	p.Left = tensor.Float16
	p.Right = tensor.Float16
	p.HalfMath = arithmetic
	return p
}

// verifyConfig checks a config whole and split, on a problem and on one whose operands can move in quads.
func verifyConfig(t *testing.T, d *Driver, p gemm.Problem, m gemm.Config) {
	t.Helper()
	aligned := p
	if p.IsDepthwise() {
		aligned.Batch, aligned.Columns = intmath.RoundUp(p.Batch, 4), 1
	} else {
		aligned.Columns, aligned.Channels = intmath.RoundUp(p.Columns, 4), intmath.RoundUp(p.Channels, 4)
	}
	for _, p := range []gemm.Problem{p, aligned} {
		trial, err := tuner.NewTrial(d.Device, p)
		check(t, err)
		for _, m.Splits = range []int{1, 3} {
			if err := trial.Check(t.Context(), m); err != nil {
				t.Errorf("%+v: %v", m, err)
			}
		}
		check(t, trial.Close())
	}
}

type pairing struct {
	problem gemm.Problem
	config  gemm.Config
}

func verifyPairings(t *testing.T, d *Driver, pairings []pairing) {
	for _, pair := range pairings {
		if (d.CL.FP16 || !pair.problem.HalfMath) && pair.problem.Allows(pair.config) &&
			pair.config.RunsOn(&d.CL.Info) {
			t.Run(fmt.Sprint(pair.config, " ", pair.problem), func(t *testing.T) {
				verifyConfig(t, d, pair.problem, pair.config)
			})
		}
	}
}

// shipped lists every config that a family takes by default or that the tuner tries, each with the kinds of problem
// in turn.
func shipped(d *Driver) (pairings []pairing) {
	constant, native := matrices(131, 137, 43), matrices(139, 131, 37)
	native.Constant = false
	native.Batch = 2
	plain3x3 := filtered(matrices(0, 36, 40), 1, 3, 1)
	kinds := []gemm.Problem{constant, native, sliding(matrices(0, 67, 7)), halved(constant, false),
		halved(constant, true), plain3x3, halved(plain3x3, false), halved(plain3x3, true),
		filtered(matrices(0, 13, 3), 1, 5, 2), filtered(matrices(0, 1, 1), 7, 3, 1), filtered(matrices(0, 2, 1), 5, 5, 2),
		onTensorCores(matrices(131, 137, 262), tensor.Float16), onTensorCores(native, tensor.Float32),
		onTensorCores(sliding(matrices(0, 67, 22)), tensor.Float16)}
	d.CL.DedicatedLocalMemory = true // so that the tuner offers tiles
	own := d.Family
	defer func() { d.Family = own }()
	for _, p := range kinds {
		for _, name := range familyNames() {
			var configs []gemm.Config
			for r := range withFamily(d, name).Family.RulesFor(p, d.Family.WeightFormat(p), &d.CL.Info) {
				configs = append(configs, r.Config)
			}
			candidates := tuner.Candidates(d.Device, p)
			if p != constant && !d.Family.Tiled() { // the rest are other layouts, which one kind of problem tests
				candidates = candidates[:min(len(candidates), 12)]
			}
			configs = append(configs, candidates...)
			for _, m := range configs {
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
		sizes := []int{4, 8, 16}
		m := gemm.Config{M0: 4, N0: sizes[i%3], K0: sizes[i/3%3], Image: bit(4)}
		m.Left = gemm.Layout{Lines: m.M0, Depth: m.K0, Run: 3, Deep: bit(0), Interleave: bit(1)}
		m.Right = gemm.Layout{Lines: m.N0, Depth: m.K0, Run: 1 + i%5, Deep: bit(2), Interleave: bit(3)}
		pairings = append(pairings, pairing{matrices(29, 53, 41), m})
	}
	return pairings
}

func TestShippedConfigs(t *testing.T) {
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
	for _, name := range subset(familyNames(), len(gemm.Families)+1) {
		f := withFamily(d, name).Family
		chosen := map[string]bool{}
		for _, r := range f.Rules {
			above := [3]int{nextPrime(max(r.Rows, 2), 1), nextPrime(max(r.Columns+4, gemm.ThinColumns+1), 1), 0}
			above[2] = nextPrime(max(r.Depth+10, r.MinSplitDepth()), 1)
			sizes := [][3]int{above}
			for i, threshold := range [3]int{r.Rows, max(r.Columns, gemm.ThinColumns+1), max(r.Depth,
				r.MinSplitDepth()-3)} {
				below := above
				below[i] = nextPrime(max(threshold-1, 1), -1)
				sizes = append(sizes, below)
			}
			filled := above
			for f.SaturatingItems*r.Occupancy/100 > matrices(filled[0], filled[1], 1).WorkItems(r.Config) {
				filled[0] = nextPrime(filled[0]+1, 1)
			}
			for _, size := range append(sizes, filled) {
				p := matrices(size[0], size[1], size[2])
				m := f.Choose(p, f.WeightFormat(p), &d.CL.Info)
				trial, err := tuner.NewTrial(d.Device, p)
				check(t, err)
				check(t, trial.Check(t.Context(), m))
				check(t, trial.Close())
				m.Right = gemm.Layout{}
				m.Image, m.LeftImage = false, false
				chosen[m.String()] = true
			}
		}
		for _, r := range f.Rules {
			if !chosen[r.String()] {
				t.Errorf("%s never chose %v, only %v", name, r.Config, chosen)
			}
		}
	}
}

// A check spoils the output on one queue and runs on another. With so small a product, nothing else keeps them in order.
func TestACheckWaitsForItsOutputToBeSpoilt(t *testing.T) {
	d, p := newDriver(t, mainDevice(t), sharedCache()), matrices(1, 2, 2)
	for range 40 {
		trial, err := tuner.NewTrial(d.Device, p)
		check(t, err)
		check(t, trial.Check(t.Context(), d.Family.Choose(p, d.Family.WeightFormat(p), &d.CL.Info)))
		check(t, trial.Close())
	}
}
