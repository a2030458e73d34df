package pointwise

// The kernels are compared with their fallbacks, which are package ref's formulas. Being in a Set is what gets one tested.

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/testing/guarded"
	"github.com/anylane/anylane/tensor"
)

// statedErrors are those of the package's comment, for float32 and float64.
var statedErrors = map[ir.Func][2]float64{
	ir.Log: {3e-7, 5e-16}, ir.Log1p: {3e-7, 5e-16}, ir.Expm1: {3e-7, 5e-16}, ir.Sin: {3e-7, 2e-15}, ir.Cos: {3e-7, 2e-15},
	ir.Tan: {5e-7, 4e-15}, ir.Sinh: {5e-7}, ir.Cosh: {5e-7}, ir.Asin: {5e-7}, ir.Acos: {5e-7}, ir.Atan: {5e-7},
	ir.Asinh: {5e-7}, ir.Acosh: {5e-7}, ir.Atanh: {5e-7}, ir.Softplus: {8e-7, 8e-16},
	ir.Exp: {0, 8e-16}, ir.Tanh: {0, 8e-16}, ir.Sigmoid: {0, 8e-16}, ir.Pow: {1.2e-7, 1e-14},
}

func eachKernel(t *testing.T, test func(*testing.T, *Set, *Function, *rand.Rand)) {
	var all []*Function
	for from := range typeCount {
		for f := ir.Cast + 1; f < ir.Quantised && slices.Contains(ownArithmetic, from); f++ {
			all = append(all, Of(f, from))
		}
		for to := range typeCount {
			if f := Cast(from, to); f != nil {
				all = append(all, f)
			}
		}
	}
	for _, to := range []tensor.Type{tensor.Uint8, tensor.Int8, tensor.Uint16, tensor.Int16} {
		all = append(all, Quantised(to))
	}

	for i := range accelerated {
		s := &accelerated[i]
		for _, f := range all {
			if isa.Available()[0].Has(s.Needs) && !s.IsScalar(f) {
				t.Run(fmt.Sprint(s.Name, "/", f.Func, "-", f.from, "-", resultType(f)), func(t *testing.T) {
					test(t, s, f, rand.New(rand.NewPCG(1, 2)))
				})
			}
		}
	}
}

var ownArithmetic = []tensor.Type{tensor.Bool, tensor.Uint8, tensor.Int32, tensor.Int64, tensor.Float32, tensor.Float64}

func resultType(f *Function) tensor.Type {
	switch {
	case f.To != 0:
		return f.To
	case f.Func.Compares():
		return tensor.Bool
	}
	return f.from
}

var edges = []float64{
	0, 0x1p-1074, 1e-310, 0x1p-149, 3e-42, 0x1p-126, 1e-20, 0.5, 1, 1 + 0x1p-23, 1 - 0x1p-24, 1.5, 2, 2.5, 3, math.Pi / 2, math.Pi,
	31, 32, 63, 64, 86.9, 88.5, 89.3, 104, 127, 128, 255, 256, 707, 709.5, 745, 747, 8191, 8193, 32768, 65535, 1 << 20, 1<<23 + 1,
	1<<31 - 1, 1 << 31, 1 << 32, 1<<51 - 1, 1 << 51, 1<<53 + 2, 1 << 63, 1e19, math.MaxFloat32, 1e300, math.Inf(1), math.NaN(),
}

// random returns elements of every size, with edges among them.
func random(r *rand.Rand, t tensor.Type, n int) []byte {
	values := make([]float64, n)
	for i := range values {
		switch r.IntN(4) {
		case 0:
			values[i] = math.Copysign(edges[r.IntN(len(edges))], r.NormFloat64())
		case 1:
			values[i] = math.Ldexp(r.NormFloat64(), r.IntN(90)-30)
		case 2:
			values[i] = 20 * r.NormFloat64()
		default:
			values[i] = r.NormFloat64()
		}
	}
	made := tensor.New(t, n)
	ir.StoreFloats(made, values)
	return made.Bytes()
}

func randomOperands(r *rand.Rand, f *Function, rows, columns int) (o Operands) {
	o.Rows, o.Columns, o.Out = rows, columns, guarded.Bytes(r, rows, columns*f.outSize, f.outSize)
	for i, size := range f.inSizes[:f.arity] {
		t := f.from
		if f.Func == ir.Where && i == 0 {
			t = tensor.Bool
		}
		o.In[i] = guarded.Bytes(r, rows, columns*size, size)
		copy(o.In[i].Data, random(r, t, len(o.In[i].Data)/size))
		if r.IntN(8) == 0 {
			o.In[i].Pitch = 0
		}
	}
	if f.Func == ir.Quantised { // whose zero points are whole
		for i := range o.In[2].Floats().Data {
			o.In[2].Floats().Data[i] = float32(r.IntN(200) - 100)
		}
	}
	return o
}

func float64At(t tensor.Type, m kernel.Bytes, row, column int) float64 {
	size := ir.ElementSize(t)
	return ir.ToFloat64(ir.Allocated(tensor.OfBytes(t, m.Data[row*m.Pitch+column*size:][:size])))[0]
}

// compare checks the results, and that the gaps between their rows are as they were.
func compare(t *testing.T, f *Function, got kernel.Bytes, want Operands) {
	t.Helper()
	typ, bound, tiny := resultType(f), statedErrors[f.Func][0], 0x1p-148
	if typ == tensor.Float64 {
		bound, tiny = statedErrors[f.Func][1], 0x1p-1073
	}
	for at := 0; at < len(got.Data); at += f.outSize {
		if bytes.Equal(got.Data[at:][:f.outSize], want.Out.Data[at:][:f.outSize]) {
			continue
		}
		row, column := at/got.Pitch, at%got.Pitch/f.outSize
		if column >= want.Columns {
			t.Fatalf("the gap after row %d of %d×%d has changed", row, want.Rows, want.Columns)
		}

		a, b := float64At(typ, got, row, column), float64At(typ, want.Out, row, column)
		isEitherZero := a == b && slices.Contains([]ir.Func{ir.Max, ir.Min, ir.Clamp}, f.Func)
		allowed := bound * math.Abs(b)
		if f.Func == ir.Pow && typ == tensor.Float64 {
			allowed *= max(1, math.Abs(float64At(typ, want.In[1], row, column))/10)
		}
		isNear := bound > 0 && math.Abs(a-b) <= max(allowed, tiny) && math.Signbit(a) == math.Signbit(b)
		if ir.IsFloat(typ) && (isEitherZero || isNear && !math.IsInf(b, 0) || math.IsNaN(a) && math.IsNaN(b)) {
			continue
		}
		var operands []float64
		for _, in := range want.In[:f.arity] {
			operands = append(operands, float64At(f.from, in, row, column))
		}
		t.Fatalf("element %d, %d of %d×%d: %v gives %v, want %v", row, column, want.Rows, want.Columns, operands, a, b)
	}
}

func expected(f *Function, o Operands) Operands {
	o.Out.Data = slices.Clone(o.Out.Data)
	f.compute(&o, false)
	return o
}

func TestKernelsAgreeWithTheirFallbacks(t *testing.T) {
	tile := new(Tile)
	eachKernel(t, func(t *testing.T, s *Set, f *Function, r *rand.Rand) {
		block := s.assemblyFor(f).block
		for _, shape := range [][2]int{{1, 1}, {90, 3}, {3, block - 1}, {2, block}, {3, block + 1}, {2, 3*block - 1}, {2, 1031}} {
			tile.Operands = randomOperands(r, f, shape[0], shape[1])
			got, want := tile.Out, expected(f, tile.Operands)
			s.Map(f, tile)
			compare(t, f, got, want)
		}
	})
}

func TestKernelsWorkInPlace(t *testing.T) {
	tile := new(Tile)
	eachKernel(t, func(t *testing.T, s *Set, f *Function, r *rand.Rand) {
		for _, columns := range []int{128, 300} {
			tile.Operands = randomOperands(r, f, 1, columns)
			got, want := tile.Out, expected(f, tile.Operands)
			if resultType(f) == f.from {
				copy(got.Data, tile.In[f.arity-1].Data)
				tile.In[f.arity-1] = got
			}
			s.Map(f, tile)
			compare(t, f, got, want)
		}
	})
}

// Otherwise results would depend on how the work is cut among threads.
func TestAnElementDoesNotDependOnItsNeighbours(t *testing.T) {
	tile := new(Tile)
	eachKernel(t, func(t *testing.T, s *Set, f *Function, r *rand.Rand) {
		if !f.IsElementary() { // and so exact
			return
		}
		row := randomOperands(r, f, 1, 200)
		tile.Operands = row
		s.Map(f, tile)
		for i := range row.Columns {
			tile.Operands = Operands{Out: kernel.Bytes{Data: make([]byte, f.outSize)}, Rows: 1, Columns: 1}
			for n, size := range f.inSizes[:f.arity] {
				tile.In[n].Data = row.In[n].Data[i*size:]
			}
			s.Map(f, tile)
			alone, together := float64At(f.from, tile.Out, 0, 0), float64At(f.from, row.Out, 0, i)
			if alone != together && !(math.IsNaN(alone) && math.IsNaN(together)) {
				t.Fatalf("%v gives %v alone, and %v in a row", float64At(f.from, row.In[0], 0, i), alone, together)
			}
		}
	})
}

func line(t tensor.Type, values []float64) kernel.Bytes {
	made := tensor.New(t, len(values))
	ir.StoreFloats(made, values)
	return kernel.Bytes{Data: made.Bytes(), Pitch: len(made.Bytes())}
}

func TestApproximationsKeepTheirStatedErrors(t *testing.T) {
	var x, exponents []float64
	for v := 1e-9; v < 3e6; v *= 1.003 {
		x = append(x, v, -v, 1+v, 1-v)
	}
	for i := range x {
		exponents = append(exponents, float64(i%4001-2000)/97)
	}
	tile := new(Tile)
	eachKernel(t, func(t *testing.T, s *Set, f *Function, _ *rand.Rand) {
		if !f.IsElementary() {
			return
		}
		tile.Operands = Operands{line(f.from, x), [3]kernel.Bytes{line(f.from, x), line(f.from, exponents)}, 1, len(x)}
		got, want := tile.Out, expected(f, tile.Operands)
		s.Map(f, tile)
		compare(t, f, got, want)
	})
}

// Models take floors of these, and cast them to integers.
func TestFamiliarValuesAreExact(t *testing.T) {
	familiar := map[ir.Func][][3]float64{
		ir.Pow:  {{3, 2, 9}, {10, 3, 1000}, {-2, 5, -32}, {2, -3, 0.125}, {49, 0.5, 7}, {0, 0, 1}, {7, 0, 1}, {1, 0.3, 1}, {0, 0.3, 0}},
		ir.Log:  {{1, 0, 0}, {2, 0, math.Ln2}, {16, 0, 4 * math.Ln2}, {1024, 0, 10 * math.Ln2}},
		ir.Exp:  {{0, 0, 1}, {-1e9, 0, 0}},
		ir.Cos:  {{0, 0, 1}, {math.Pi, 0, -1}},
		ir.Sin:  {{0, 0, 0}, {math.Pi / 2, 0, 1}},
		ir.Cosh: {{0, 0, 1}}, ir.Acos: {{1, 0, 0}, {-1, 0, math.Pi}}, ir.Acosh: {{1, 0, 0}}, ir.Tanh: {{30, 0, 1}},
	}
	tile := new(Tile)
	eachKernel(t, func(t *testing.T, s *Set, f *Function, _ *rand.Rand) {
		for _, c := range familiar[f.Func] {
			tile.Operands = Operands{line(f.from, c[:1]), [3]kernel.Bytes{line(f.from, c[:1]), line(f.from, c[1:2])}, 1, 1}
			s.Map(f, tile)
			if !bytes.Equal(tile.Out.Data, line(f.from, c[2:]).Data) {
				t.Errorf("%v gives %v, want %v", c[:f.arity], float64At(f.from, tile.Out, 0, 0), c[2])
			}
		}
	})
}

func TestShortSlicesNeverReachAssembly(t *testing.T) {
	eachKernel(t, func(t *testing.T, s *Set, f *Function, r *rand.Rand) {
		tile := &Tile{Operands: randomOperands(r, f, 2, 200)}
		last := &tile.In[f.arity-1]
		last.Data = last.Data[:last.Pitch+200*f.inSizes[f.arity-1]-1]
		guarded.MustPanic(t, "a short input", func() { s.Map(f, tile) })
	})
}
