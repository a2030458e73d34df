package graph_test

import (
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
)

// Where an int has 32 bits, each of these is an error or has its true length, and never one that has wrapped round.
func TestSizesDoNotOverflow(t *testing.T) {
	for _, n := range []int{1 << 16, 1<<29 + 1, 1<<30 - 1<<16, 1<<30 + 1, math.MaxInt32 - 1<<16} {
		const big = 1 << 24
		var g *graph.Graph
		var x graph.Value
		one := func() graph.Value { return g.Const(tensor.New(tensor.Uint8, 1, 1, 1, 1)) }
		length := int64(n)
		for name, c := range map[string]struct {
			build func() graph.Value
			want  int64
		}{
			"Concat": {func() graph.Value { return g.Concat(1, x, x, x, x, x) }, 5 * length},
			"Tile":   {func() graph.Value { return g.Tile(x, 1, 1<<16+1, 1, 1) }, (1<<16 + 1) * length},
			"Pad": {func() graph.Value {
				return g.Pad(x, []int{0, 16 * big, 0, 0}, []int{0, 16 * big, 0, 0}, graph.Zeros)
			}, length + 32*big},
			"Rescale": {func() graph.Value { return g.Rescale(x, 4, graph.Nearest) }, 4 * length},
			"Conv2D":  {func() graph.Value { return g.Conv2D(x, one(), graph.Padding(big, 0, big, 0)) }, length + 2*big},
			"ConvTranspose2D": {
				func() graph.Value { return g.ConvTranspose2D(x, one(), graph.Stride(1<<16+1, 1)) },
				(length-1)*(1<<16+1) + 1,
			},
			"MaxPool2D": {
				func() graph.Value { return g.MaxPool2D(x, 1, 1, graph.Stride(big), graph.SamePadding()) },
				(length + big - 1) / big,
			},
			"StridedSlice": {func() graph.Value { return g.StridedSlice(x, 1, 0, math.MaxInt, math.MaxInt32) }, 1},
			"Reverse":      {func() graph.Value { return g.Reverse(x, 1) }, length},
			"Reshape":      {func() graph.Value { return g.Reshape(g.Expand(x, 1, 1, 1, 5), 1, -1) }, 5 * length},
		} {
			g = graph.New()
			x = g.Input("x", tensor.Uint8, 1, n, 1, 1)
			y := c.build()
			if shape := y.Shape(); shape != nil && int64(shape[1]) != c.want {
				t.Errorf("%s of %d gives %d, want %d", name, n, shape[1], c.want)
			} else if err := anylane.Validate(g); shape == nil && (strconv.IntSize == 64 && c.want < 1<<31 ||
				!strings.Contains(err.Error(), "too large")) {
				t.Errorf("%s of %d: %v", name, n, err)
			}
		}
	}
}

func TestMemoryThatTheSystemRefusesIsAnError(t *testing.T) {
	if policy, _ := os.ReadFile("/proc/sys/vm/overcommit_memory"); runtime.GOOS != "linux" || strconv.IntSize == 32 ||
		string(policy) != "0\n" {
		t.Skip("needs 64-bit Linux that refuses what it plainly lacks")
	}
	for _, asOutput := range []bool{true, false} {
		g := graph.New()
		y := g.Exp(g.Expand(g.Input("x", tensor.Float32), 1<<22, 1<<21))
		if !asOutput {
			y = g.Sum(y)
		}
		g.Output("y", y)
		model, err := anylane.Compile(g, anylane.Limit(anylane.Limits{RunBytes: 1 << 50}))
		if err == nil {
			_, err = model.Run(t.Context(), anylane.Tensors{"x": tensor.New(tensor.Float32)})
		}
		model.Close()
		if err == nil || !strings.HasPrefix(err.Error(), "out of memory") {
			t.Errorf("got %v", err)
		}
	}
}
