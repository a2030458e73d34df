package cpu_test

import (
	"math"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func TestTriangles(t *testing.T) {
	s := suite.NewTestGraph(1)
	for _, corners := range [][]float64{
		{0, 0, 1, 1, 1, 2, 5, 9, 700, 1500, 2900, 3000},
		{-7, -2, 4, 2999, 4000},
		{90, 40, 10, 20},
		{1, math.NaN(), 5, 9, 1e300, 1e301, -1e300, 3, 8},
		{1, 2},
	} {
		for _, typ := range []tensor.Type{tensor.Float32, tensor.Float64} {
			s.Out(s.Add(ops.Triangles{To: typ}, s.InputOf(tensor.Of(corners, len(corners))), ir.Ints(3000)))
		}
	}
	s.Check(t, 1e-7, anylane.Threads(2))
}
