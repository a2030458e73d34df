//go:build linux && amd64 && !noopencl

package selfcheck_test

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/faulty"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// Every build and every launch of a first start goes wrong in turn, those of the check and the timing too.
func TestNoFaultGivesAWrongAnswer(t *testing.T) {
	for _, dynamic := range []bool{false, true} {
		for _, name := range []string{"auto", "gpu"} {
			s := network(dynamic)
			_, _, err := runOnce(t, s, newPhone(t).start(name, faulty.None, 0))
			check(t, err)
			counts := map[faulty.Fault]int{faulty.Reject: counted("builds"), faulty.Drop: counted("launches")}
			for fault, count := range counts {
				for n := 1; n <= count; n++ {
					if !full() && dynamic && n%3 != 0 {
						continue
					}
					t.Run(fmt.Sprint(name, " ", dynamic, " ", fault, " ", n), func(t *testing.T) {
						p := newPhone(t)
						for range 2 {
							_, _, err := runOnce(t, s, p.start(name, fault, n))
							if name == "auto" {
								check(t, err)
							}
						}
					})
				}
			}
		}
	}
}

// zerosThenDouble gives the right answer for zeros whether or not its kernel runs.
func zerosThenDouble() *suite.TestGraph {
	s := suite.NewTestGraph(1)
	x := s.InputOf(tensor.New(tensor.Float32, 64))
	s.Out(s.Map(ir.Add, x, x))
	return s
}

func TestAMismatchNamesTheKernel(t *testing.T) {
	for n := 1; n <= 3; n++ { // on made-up inputs, on the caller's, and without pauses
		p := newPhone(t)
		_, _, err := runOnce(t, zerosThenDouble(), p.start("gpu", faulty.Drop, n))
		says(t, fmt.Sprint(err), gpuName+" computes wrongly", "kernel elementwise of Add")

		_, _, err = runOnce(t, zerosThenDouble(), p.start("gpu", faulty.None, 0))
		says(t, fmt.Sprint(err), "kernel elementwise of Add", "found earlier", p.cache)
		p.expect(zerosThenDouble(), faulty.None, 0, "kernel elementwise of Add")
	}
}

func TestAWrongGPUStaysRefused(t *testing.T) {
	p, s := newPhone(t), zerosThenDouble()
	model := s.Compile(t, p.start("gpu", faulty.Drop, 1))
	for range 2 {
		_, err := model.Run(t.Context(), s.Inputs)
		says(t, fmt.Sprint(err), "computes wrongly")
		p.set(faulty.None, 0)
	}
}

func TestANewProgramIsCheckedWhenAShapeBringsIt(t *testing.T) {
	p, s := newPhone(t), suite.NewTestGraph(1)
	s.DynamicShapes = true
	s.Out(s.Add(ops.MatMul{}, s.In(1, 16), s.Weights(16, 16)))
	model := s.Check(t, 1e-4, p.start("auto", faulty.None, 0))

	s.Inputs["in0"] = s.RandomTensor(tensor.Float32, 3001, 16)
	p.set(faulty.Drop, 1)
	s.Recheck(t, model, 1e-4)
	says(t, model.Reason(), "kernel gemm_direct_4x4x4")
}

func TestRunsMoveToTheCPUWhenTheGPUFailsLater(t *testing.T) {
	p, s := newPhone(t), network(false)
	model := s.Check(t, 1e-4, p.start("auto", faulty.None, 0))
	want := must(model.Run(t.Context(), s.Inputs))
	says(t, model.Device(), gpuName)

	p.set(faulty.Fail, 30)
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for range 10 {
				out, err := model.Run(t.Context(), s.Inputs)
				if err == nil {
					err = suite.Compare(out["out0"], want["out0"], 1e-4)
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	says(t, model.Device(), "CPU")
	says(t, model.Reason(), gpuName+" failed", "CL_OUT_OF_RESOURCES")

	p.expect(s, faulty.None, 0, "CL_OUT_OF_RESOURCES", "the next start")
	p.expect(s, faulty.None, 0)
}

func TestTheCallersMistakesLeaveTheModelOnTheGPU(t *testing.T) {
	p, s := newPhone(t), suite.NewTestGraph(1)
	s.Out(s.Add(ops.Gather{}, s.Weights(5, 20), s.InputOf(tensor.Of([]int64{4}, 1))))
	model := s.Compile(t, p.start("auto", faulty.None, 0))
	for range 2 { // during the check, and after it
		_, err := model.Run(t.Context(), anylane.Tensors{"in0": tensor.Of([]int64{5}, 1)})
		says(t, fmt.Sprint(err), "index 5")
		_, err = model.Run(t.Context(), nil)
		says(t, fmt.Sprint(err), "got nothing")
		s.Recheck(t, model, 0)
	}
	says(t, model.Device(), gpuName)
}

// runningSum returns a stream that adds in1 to what it carries, after two runs on the GPU.
func runningSum(p phone) (*anylane.Model, *anylane.Stream, anylane.Tensors) {
	s := suite.NewTestGraph(1)
	sum := s.Map(ir.Add, s.InputOf(tensor.Of([]float32{10, 20}, 2)), s.InputOf(tensor.Of([]float32{1, 2}, 2)))
	s.Out(sum, s.Map(ir.Neg, sum))
	model := s.Compile(p, p.start("auto", faulty.None, 0))
	stream := must(model.NewStream(map[string]string{"out0": "in0"}))
	must(stream.Run(p.Context(), s.Inputs))
	next := maps.Clone(s.Inputs)
	delete(next, "in0")
	must(stream.Run(p.Context(), next))
	says(p, model.Device(), gpuName)
	return model, stream, next
}

func TestStreamsMoveWithTheirState(t *testing.T) {
	p := newPhone(t)
	model, stream, next := runningSum(p)
	idle := must(model.NewStream(map[string]string{"out0": "in0"}))
	must(idle.Run(t.Context(), anylane.Tensors{"in0": next["in1"], "in1": next["in1"]}))

	p.set(faulty.Fail, 1)
	if got := ir.ToFloat64(must(stream.Run(t.Context(), next))["out1"]); !slices.Equal(got, []float64{-13, -26}) {
		t.Errorf("got %v", got)
	}
	if got := ir.ToFloat64(must(idle.Carried(t.Context(), "in0"))); !slices.Equal(got, []float64{2, 4}) {
		t.Errorf("the other stream carries %v", got)
	}
	says(t, model.Device(), "CPU")
	check(t, stream.Close())
}

func TestAStreamSaysThatItsStateIsLost(t *testing.T) {
	p := newPhone(t)
	_, stream, next := runningSum(p)
	p.set(faulty.Lose, 0)
	_, err := stream.Run(t.Context(), next)
	says(t, fmt.Sprint(err), "lost with the device")

	next["in0"] = next["in1"]
	if got := ir.ToFloat64(must(stream.Run(t.Context(), next))["out1"]); !slices.Equal(got, []float64{-2, -4}) {
		t.Errorf("got %v", got)
	}
}

func TestADroppedLaunchIsFoundForEachType(t *testing.T) {
	for _, typ := range []tensor.Type{
		tensor.Bool, tensor.Int8, tensor.Uint16, tensor.Int32, tensor.Int64, tensor.Float16, tensor.BFloat16,
	} {
		s := suite.NewTestGraph(1)
		s.Out(s.Cast(s.Map(ir.Abs, s.In(3, 5)), typ))
		for n := 1; n <= 2; n++ { // in the run on noise, and in that on the inputs
			_, _, err := runOnce(t, s, newPhone(t).start("gpu", faulty.Drop, n))
			says(t, fmt.Sprint(err), "computes wrongly")
		}
	}
}
