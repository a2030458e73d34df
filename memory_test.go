package anylane_test

import (
	"os"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func retained(memory weak.Pointer[byte]) bool {
	runtime.GC()
	return memory.Value() != nil
}

func TestAModelLetsGoOfItsFile(t *testing.T) {
	check := func(t *testing.T, file string) {
		data := must(os.ReadFile(file))
		memory := weak.Make(&data[0])
		model := must(anylane.LoadBytes(data))
		defer model.Close()
		if retained(memory) {
			t.Error("the file's bytes are still in memory")
		}
	}
	t.Run("upscaler", func(t *testing.T) { check(t, upscaler) })
	for _, name := range slices.Concat(suite.FloatModels, suite.DynamicModels) {
		t.Run(name, func(t *testing.T) { check(t, suite.ReadCase(t, name).Path) })
	}
}

func TestAModelLetsGoOfTheConstantsOfItsGraph(t *testing.T) {
	for seed := range uint64(60) {
		s := suite.NewTestGraph(seed)
		s.MakeRandomDynamicGraph(20, s.Random.IntN)
		var constants []weak.Pointer[byte]
		for _, n := range s.Graph.Nodes {
			for _, v := range n.Infos() {
				if len(v.Const.Bytes()) > 16 { // anything smaller shares its allocation
					constants = append(constants, weak.Make(&v.Const.Bytes()[0]))
				}
			}
		}
		model := must(anylane.Compile(s.Public()))
		runtime.GC()
		if slices.ContainsFunc(constants, func(c weak.Pointer[byte]) bool { return c.Value() != nil }) {
			t.Errorf("seed %d: a constant is still in memory", seed)
		}
		model.Close()
	}
}

func TestAnIdleModelLetsGoOfTheTensorsOfItsRuns(t *testing.T) {
	s := suite.NewTestGraph(1)
	x := s.In(100)
	var body ir.Builder
	body.Input("", ir.Info{Type: tensor.Int64})
	going := body.Input("", ir.Info{Type: tensor.Bool})
	body.Graph.Outputs = []*ir.Value{going, body.Map(ir.Neg, body.Input("", x.Like()))}
	s.Out(s.Add(ir.Loop{Body: &body.Graph, Carried: 1}, ir.Ints(1), nil, x))
	model := s.Compile(t)
	in := tensor.New(tensor.Float32, 100)
	input := weak.Make(&in.Bytes()[0])
	output := weak.Make(&must(model.Run(t.Context(), anylane.Tensors{"in0": in}))["out0"].Bytes()[0])
	if retained(input) || retained(output) {
		t.Errorf("still in memory: the input %v, the output %v", retained(input), retained(output))
	}
}

func TestAModelLetsGoOfAClosedStream(t *testing.T) {
	const size = 1 << 20
	s := suite.NewTestGraph(1)
	s.Out(s.Map(ir.Neg, s.In(size/4)))
	model := s.Compile(t)
	before := heapInUse()
	stream := must(model.NewStream(map[string]string{"out0": "in0"}))
	must(stream.Run(t.Context(), s.Inputs))
	stream.Close()
	if after := heapInUse(); after > before+size/2 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
	runtime.KeepAlive(s)
}

func heapInUse() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestMemoryStaysFlatOverManyShapes(t *testing.T) {
	s := suite.NewTestGraph(1)
	s.DynamicShapes = true
	s.Out(s.Add(ops.Softmax{Axis: 1}, s.Add(ops.MatMul{}, s.In(1, 1, 2), s.Weights(2, 3))))
	model, out := s.Compile(t), anylane.Tensors{}
	var heap []uint64
	for i := range 10_000 {
		if err := model.RunInto(t.Context(), anylane.Tensors{"in0": tensor.New(tensor.Float32, 100-i%100, 100-i/100, 2)},
			out); err != nil {
			t.Fatal(err)
		}
		if i == 999 || i == 9999 {
			heap = append(heap, heapInUse())
		}
	}
	if heap[1] > heap[0]+256<<10 {
		t.Errorf("the heap grew from %d to %d bytes", heap[0], heap[1])
	}
}
