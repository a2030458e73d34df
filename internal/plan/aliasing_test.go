package plan

import (
	"slices"
	"testing"

	"github.com/anylane/anylane/tensor"
	"pgregory.net/rapid"
)

func TestAliasingIsFoundAmongFewOutputsAndMany(t *testing.T) {
	// A port is a tensor, which may be nil, and the part of one array that it holds.
	type port struct {
		tensor     *tensor.Tensor
		start, end int
	}
	overlap := func(a, b port) bool {
		return a.tensor != nil && a.tensor == b.tensor || max(a.start, b.start) < min(a.end, b.end)
	}

	rapid.Check(t, func(t *rapid.T) {
		array := make([]uint8, 400)
		inputs := rapid.IntRange(0, 5).Draw(t, "inputs")
		ports := make([]port, inputs+rapid.IntRange(1, 4*fewOutputs).Draw(t, "outputs"))
		tensors := make([]stageTensor, len(ports))
		var want []bool
		for i := range ports {
			switch rapid.SampledFrom([]string{"slice", "slice", "empty", "repeat", "nil"}).Draw(t, "kind") {
			case "slice":
				start := rapid.IntRange(0, 360).Draw(t, "start")
				end := start + rapid.IntRange(1, 40).Draw(t, "length")
				ports[i] = port{tensor.Of(array[start:end:end], end-start), start, end}
			case "empty":
				ports[i].tensor = new(tensor.Tensor)
			case "repeat":
				ports[i] = ports[rapid.IntRange(0, i).Draw(t, "of")]
			}
			tensors[i].host = ports[i].tensor
			want = append(want, slices.ContainsFunc(ports[:i], func(p port) bool { return overlap(p, ports[i]) }))
		}

		var finder aliasFinder
		if got := finder.find(tensors[:inputs], tensors[inputs:]); !slices.Equal(got, want[inputs:]) {
			t.Fatalf("got %v, expected %v", got, want[inputs:])
		}
	})
}

func TestFindingAliasesAllocatesNothingOnceWarm(t *testing.T) {
	outputs := make([]stageTensor, 1000)
	for i := range outputs {
		outputs[i].host = tensor.New(tensor.Float32, 4)
	}

	var finder aliasFinder
	if allocations := testing.AllocsPerRun(3, func() { finder.find(outputs[:500], outputs) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
