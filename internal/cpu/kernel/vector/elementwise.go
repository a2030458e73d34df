package vector

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A Func is a function of single elements a, b and c. Truth is 1 and falsehood 0.
type Func uint8

// The functions. The approximations come with their largest error, where the result is a normal number.
const (
	Copy Func = iota
	Fill      // the first element of the row of a
	Abs
	Neg
	Floor
	Ceil
	Round
	Sqrt
	Reciprocal
	Exp      // relative error 6e-7
	Sigmoid  // relative error 6e-7
	Silu     // relative error 6e-7
	Tanh     // relative error 1e-6
	Erf      // relative error 2e-6
	Gelu     // absolute error 3e-7, times |a| above 1
	GeluTanh // the same
	HardSwish
	Add
	Sub
	Mul
	Div
	Max
	Min
	PRelu
	Less
	Clamp // NaN if a is; neither bound may be
	MulAdd
	Dequantise      // (a − c) · b
	KeepIfLess      // c if a < b, and otherwise 0
	SaturatedMulAdd // MulAdd, held between 0 and 1
	// These are two functions in one pass: the second of c and of the first's result, which is rounded.
	AddThenAdd
	AddThenMul
	MulThenAdd
	MulThenMul
	funcCount
)

func (f Func) arity() int {
	switch {
	case f < Add:
		return 1
	case f < Clamp:
		return 2
	}
	return 3
}

// Rows are the operands of an element-wise function, a row kernel or a transpose. Out may be the same as an input, but
// must not otherwise overlap one.
type Rows struct {
	Out           kernel.Matrix
	In            [3]kernel.Matrix
	Rows, Columns int
	X, Y          float32 // scalars, for the row kernels that name them
	args          rowArgs
}

// rowArgs is what the assembly reads, with pitches in bytes.
type rowArgs struct {
	out, a, b, c, d                  uintptr
	outPitch, aPitch, bPitch, cPitch int
	rows, vectors, tail              int
	ones                             uintptr
	x, y, z                          float32
}

// aim checks the operands and points the arguments at them.
func (s *Set) aim(r *Rows, inputs, inColumns, outColumns int) *rowArgs {
	p := &r.args
	p.out, p.outPitch = r.Out.Address(r.Rows, outColumns), 4*r.Out.Pitch
	p.a, p.aPitch = r.In[0].Address(r.Rows, inColumns), 4*r.In[0].Pitch
	if inputs > 1 {
		p.b, p.bPitch = r.In[1].Address(r.Rows, inColumns), 4*r.In[1].Pitch
	}
	if inputs > 2 {
		p.c, p.cPitch = r.In[2].Address(r.Rows, inColumns), 4*r.In[2].Pitch
	}
	p.vectors, p.tail = s.split(r.Columns)
	p.rows, p.x, p.y = r.Rows, r.X, r.Y
	return p
}

// Map applies a function to at least one row and column.
func (s *Set) Map(f Func, r *Rows) {
	switch {
	case s.elementwise[f] == nil:
		r.fallback(f)
	case f == Fill:
		s.elementwise[f](s.aim(r, 1, 1, r.Columns))
	default:
		s.elementwise[f](s.aim(r, f.arity(), r.Columns, r.Columns))
	}
}

// TakesScalars reports whether MapScalars has a function.
func (f Func) TakesScalars() bool { return f >= Add && f != Less && f != KeepIfLess }

// MapScalars is Map for inputs after the first that have a single column, which stands for all. They stay in registers.
func (s *Set) MapScalars(f Func, r *Rows) {
	if s.withScalars[f] == nil {
		r.fallbackWithScalars(f)
		return
	}
	p := s.aim(r, 1, r.Columns, r.Columns)
	p.b, p.bPitch = r.In[1].Address(r.Rows, 1), 4*r.In[1].Pitch
	if f.arity() > 2 {
		p.c, p.cPitch = r.In[2].Address(r.Rows, 1), 4*r.In[2].Pitch
	}
	s.withScalars[f](p)
}

func (r *Rows) fallbackWithScalars(f Func) {
	for row := range r.Rows {
		out, formula := r.Out.Row(row, r.Columns), formulas[f]
		b, c := float64(r.In[1].Row(row, 1)[0]), float64(r.In[f.arity()-1].Row(row, 1)[0])
		for i, a := range r.In[0].Row(row, r.Columns) {
			out[i] = float32(formula(float64(a), b, c))
		}
	}
}

func (r *Rows) fallback(f Func) {
	for row := range r.Rows {
		out := r.Out.Row(row, r.Columns)
		if f == Fill {
			value := r.In[0].Row(row, 1)[0]
			for i := range out {
				out[i] = value
			}
			continue
		}
		a := r.In[0].Row(row, r.Columns)
		if f == Copy {
			copy(out, a)
			continue
		}
		b, c := r.In[min(1, f.arity()-1)].Row(row, r.Columns), r.In[f.arity()-1].Row(row, r.Columns)
		formula := formulas[f]
		for i := range out {
			out[i] = float32(formula(float64(a[i]), float64(b[i]), float64(c[i])))
		}
	}
}

func choose(condition bool, yes, no float64) float64 {
	if condition {
		return yes
	}
	return no
}

func rounded(v float64) float64 { return float64(float32(v)) }

func logistic(x, scale float64) float64 { return scale / (1 + math.Exp(-x)) }

// formulas define the functions for the Go fallback.
var formulas = [funcCount]func(a, b, c float64) float64{
	Abs:        func(a, _, _ float64) float64 { return math.Abs(a) },
	Neg:        func(a, _, _ float64) float64 { return -a },
	Floor:      func(a, _, _ float64) float64 { return math.Floor(a) },
	Ceil:       func(a, _, _ float64) float64 { return math.Ceil(a) },
	Round:      func(a, _, _ float64) float64 { return math.RoundToEven(a) },
	Sqrt:       func(a, _, _ float64) float64 { return math.Sqrt(a) },
	Reciprocal: func(a, _, _ float64) float64 { return 1 / a },
	Exp:        func(a, _, _ float64) float64 { return math.Exp(a) },
	Sigmoid:    func(a, _, _ float64) float64 { return logistic(a, 1) },
	Silu:       func(a, _, _ float64) float64 { return logistic(a, a) },
	Tanh:       func(a, _, _ float64) float64 { return math.Tanh(a) },
	Erf:        func(a, _, _ float64) float64 { return math.Erf(a) },
	Gelu:       func(a, _, _ float64) float64 { return a / 2 * math.Erfc(-a/math.Sqrt2) },
	GeluTanh:   func(a, _, _ float64) float64 { return logistic(2*math.Sqrt(2/math.Pi)*a*(1+0.044715*a*a), a) },
	HardSwish:  func(a, _, _ float64) float64 { return a * min(max(a/6+0.5, 0), 1) },
	Add:        func(a, b, _ float64) float64 { return a + b },
	Sub:        func(a, b, _ float64) float64 { return a - b },
	Mul:        func(a, b, _ float64) float64 { return a * b },
	Div:        func(a, b, _ float64) float64 { return a / b },
	Max:        func(a, b, _ float64) float64 { return max(a, b) },
	Min:        func(a, b, _ float64) float64 { return min(a, b) },
	PRelu:      func(a, b, _ float64) float64 { return choose(a < 0, a*b, a) },
	Less:       func(a, b, _ float64) float64 { return choose(a < b, 1, 0) },
	Clamp:      func(a, b, c float64) float64 { return min(max(a, b), c) },
	MulAdd:     func(a, b, c float64) float64 { return a*b + c },

	Dequantise:      func(a, b, c float64) float64 { return rounded(a-c) * b },
	KeepIfLess:      func(a, b, c float64) float64 { return choose(a < b, c, 0) },
	SaturatedMulAdd: func(a, b, c float64) float64 { return min(max(a*b+c, 0), 1) },
	AddThenAdd:      func(a, b, c float64) float64 { return rounded(a+b) + c },
	AddThenMul:      func(a, b, c float64) float64 { return rounded(a+b) * c },
	MulThenAdd:      func(a, b, c float64) float64 { return rounded(a*b) + c },
	MulThenMul:      func(a, b, c float64) float64 { return rounded(a*b) * c },
}
