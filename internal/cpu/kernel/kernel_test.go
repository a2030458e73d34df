package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// The kernels are compared with loops written here from their descriptions. Being in a Set is what gets one tested.

func eachSet(t *testing.T, test func(*testing.T, *Set, *rand.Rand)) {
	for _, s := range Available() {
		t.Run(s.Name, func(t *testing.T) { test(t, s, rand.New(rand.NewPCG(1, 2))) })
	}
}

func random(r *rand.Rand, n int) []float32 {
	values := guarded(n)
	for i := range values {
		values[i] = float32(r.NormFloat64())
	}
	return values
}

// matrix has gaps between its rows, and ends at a page that cannot be touched.
func matrix(r *rand.Rand, rows, columns int) Matrix {
	pitch := columns + r.IntN(3)
	return Matrix{random(r, (rows-1)*pitch+columns), pitch}
}

// check runs a kernel, and compares all of its output, gaps included, with what is wanted.
func check(t *testing.T, what string, out Matrix, rows, columns int, want func(i, j int) float64, run func()) {
	t.Helper()
	expected := make([]float64, len(out.Data))
	for at, v := range out.Data {
		if expected[at] = float64(v); at%out.Pitch < columns && at/out.Pitch < rows {
			expected[at] = want(at/out.Pitch, at%out.Pitch)
		}
	}
	run()
	for at, v := range out.Data {
		if got, want := float64(v), expected[at]; math.IsNaN(got) != math.IsNaN(want) ||
			math.Abs(got-want) > 2e-5*max(1, math.Abs(want)) {
			t.Fatalf("%s: row %d, column %d is %v, want %v", what, at/out.Pitch, at%out.Pitch, got, want)
		}
	}
}

func epilogue(r *rand.Rand, rows, columns int) (Epilogue, func(sum float64, i, j int) float64) {
	e := Epilogue{Clamps: r.IntN(2) == 0, Low: -1, High: 2}
	if r.IntN(2) == 0 {
		e.Residual = matrix(r, rows, columns)
	}
	return e, func(sum float64, i, j int) float64 {
		if e.Residual.Data != nil {
			sum += float64(e.Residual.Data[i*e.Residual.Pitch+j])
		}
		if e.Clamps {
			return min(max(sum, -1), 2)
		}
		return sum
	}
}

func TestGemm(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for _, rows := range []int{1, 2, 3, 4, 5, 6, 7, 8, 13, 17} {
			for columns := 1; columns <= max(2, 10-7*(rows-1))*s.Panel+1; columns += 1 + r.IntN(2) {
				g := &Gemm{Depth: r.IntN(11), Skip: r.IntN(3), Columns: columns, Out: matrix(r, rows, columns)}
				g.Starts, g.Taps = r.Perm(40)[:rows], r.Perm(9)[:1+r.IntN(3)]
				if r.IntN(2) == 0 {
					g.Evenly(rows, r.IntN(12))
				}
				g.In, g.Bias = random(r, slices.Max(g.Starts)+slices.Max(g.Taps)+g.Depth), random(r, s.Padded(columns))
				g.Weights.Rows = g.Skip + len(g.Taps)*g.Depth
				g.Weights.Data = random(r, g.Weights.Rows*s.Padded(columns))
				var finish func(float64, int, int) float64
				g.Epilogue, finish = epilogue(r, rows, columns)
				check(t, fmt.Sprintf("%d×%d×%d", rows, columns, g.Depth), g.Out, rows, columns, func(i, j int) float64 {
					first := j / s.Panel * s.Panel
					panel, width := g.Weights.From(first).Data, s.Padded(min(s.Panel, columns-first))
					sum := float64(g.Bias[j])
					for n, tap := range g.Taps {
						for k := range g.Depth {
							sum += float64(g.In[g.Starts[i]+tap+k]) * float64(panel[(g.Skip+n*g.Depth+k)*width+j-first])
						}
					}
					return finish(sum, i, j)
				}, func() { s.Gemm(g) })
			}
		}
	})
}

func TestWindow(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for kind := range windowKinds {
			for _, pixels := range []int{1, 2, 3, 4, 5, 6, 7, 14} {
				for channels := 1; channels <= 5*s.Lanes; channels += 1 + r.IntN(2) {
					w := &Window{Kind: kind, Pixels: pixels, Channels: channels, Out: matrix(r, pixels, channels)}
					run, stride, gap := 1+r.IntN(5), 1+r.IntN(3), channels+r.IntN(2)
					for n := range run * (1 + r.IntN(3)) {
						w.Taps = append(w.Taps, Tap{n%run*gap + n/run*(5*gap+1), n * s.Padded(channels)})
					}
					w.In = Matrix{random(r, (pixels-1)*stride*gap+w.Taps[len(w.Taps)-1].In+channels), stride * gap}
					w.In.Data[r.IntN(len(w.In.Data))], w.Divisor = float32(math.NaN()), float32(len(w.Taps))
					w.Weights, w.Bias = random(r, len(w.Taps)*s.Padded(channels)), random(r, s.Padded(channels))
					var finish func(float64, int, int) float64
					w.Epilogue, finish = epilogue(r, pixels, channels)
					check(t, fmt.Sprintf("kind %d, %d×%d", kind, pixels, channels), w.Out, pixels, channels, func(i, j int) float64 {
						sums := [...]float64{Weighted: float64(w.Bias[j]), Largest: math.Inf(-1), Total: 0, Mean: 0}
						for _, tap := range w.Taps {
							x := float64(w.In.Data[i*w.In.Pitch+tap.In+j])
							sums[Weighted] += x * float64(w.Weights[tap.Weights+j])
							sums[Largest], sums[Total] = max(sums[Largest], x), sums[Total]+x/float64(len(w.Taps))
						}
						sums[Mean] = sums[Total]
						return finish(sums[kind], i, j)
					}, func() { s.Window(w) })
				}
			}
		}
	})
}

func TestDepthwise(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for range 600 {
			d := &Depthwise{Size: 3 + 2*r.IntN(3), Stride: 1 + r.IntN(2), Channels: 1 + r.IntN(3*s.Lanes), Low: -1, High: 2}
			if !s.HasDepthwise(d.Size, d.Stride) {
				continue
			}
			slide := func(most int) (length, first, count int) {
				length = 1 + r.IntN(most)
				centre := r.IntN(min(length, d.Size))
				return length, centre - d.Size/2, max(1, (length-1-centre)/d.Stride+1-r.IntN(3))
			}
			d.Height, d.Top, d.Rows = slide(9)
			d.Width, d.Left, d.Columns = slide(15)
			in, out := matrix(r, d.Height*d.Width, d.Channels), matrix(r, d.Rows*d.Columns, d.Channels)
			d.In, d.Out, d.Clamps = Square{in, d.Width * in.Pitch}, Square{out, d.Columns * out.Pitch}, r.IntN(2) == 0
			d.Weights, d.Bias = matrix(r, d.Size*d.Size, s.Padded(d.Channels)), random(r, s.Padded(d.Channels))
			what := fmt.Sprintf("%d by %d on %d×%d×%d", d.Size, d.Stride, d.Height, d.Width, d.Channels)
			check(t, what, out, d.Rows*d.Columns, d.Channels, func(pixel, c int) float64 {
				sum := float64(d.Bias[c])
				for tap := range d.Size * d.Size {
					y, x := d.Top+pixel/d.Columns*d.Stride+tap/d.Size, d.Left+pixel%d.Columns*d.Stride+tap%d.Size
					if y >= 0 && y < d.Height && x >= 0 && x < d.Width {
						sum += float64(in.Data[(y*d.Width+x)*in.Pitch+c]) * float64(d.Weights.Data[tap*d.Weights.Pitch+c])
					}
				}
				if d.Clamps {
					return min(max(sum, -1), 2)
				}
				return sum
			}, func() { s.Depthwise(d) })
		}
	})
}

func TestTransform(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for kind, m := range transformMatrices {
			for channels := 1; channels <= 12*s.Lanes; channels++ {
				n, side, rows, columns := 1+channels%(3*s.Lanes), len(m[0]), len(m), len(m)
				job := &Transform{Channels: n, Bias: random(r, s.Padded(n)), Scratch: random(r, TransformScratch)}
				finish := func(sum float64, _, _ int) float64 { return sum }
				if rows < side {
					rows, columns = 1+r.IntN(rows), 1+r.IntN(columns)
					job.Epilogue, finish = epilogue(r, rows*columns, n)
				} else {
					clear(job.Bias)
				}
				in, out := matrix(r, side*side, n), matrix(r, rows*columns, n)
				job.In, job.Out = Square{in, side * in.Pitch}, Square{out, columns * out.Pitch}
				job.Rows, job.Columns, job.ResidualStep = rows, columns, columns*job.Residual.Pitch
				check(t, fmt.Sprintf("kind %d, %d channels", kind, n), out, rows*columns, n, func(pixel, c int) float64 {
					sum := float64(job.Bias[c])
					for i := range side * side {
						sum += float64(m[pixel/columns][i/side]) * float64(m[pixel%columns][i%side]) * float64(in.Row(i, n)[c])
					}
					return finish(sum, pixel, c)
				}, func() {
					if finite := s.Transform(TransformKind(kind), job); len(m) < side && !finite {
						t.Errorf("kind %d, %d channels: finite results are reported as not finite", kind, n)
					}
				})

				in.Row(r.IntN(side*side), n)[r.IntN(n)] = float32(math.Inf(1))
				finite := s.Transform(TransformKind(kind), job)
				if len(m) < side && finite && slices.ContainsFunc(out.Data, func(v float32) bool { return !IsFinite(v) }) {
					t.Errorf("kind %d, %d channels: an infinity was missed", kind, n)
				}
			}
		}
	})
}

func operands(r *rand.Rand, rows, columns int) *Rows {
	return &Rows{
		Out:  matrix(r, rows, columns),
		In:   [3]Matrix{matrix(r, rows, columns), matrix(r, rows, columns), matrix(r, rows, columns)},
		Rows: rows, Columns: columns, X: 1, Y: 0.25,
	}
}

func TestMap(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for f := range funcCount {
			for columns := 1; columns <= 9*s.Lanes; columns += 1 + r.IntN(3) {
				m := operands(r, 1+r.IntN(3), columns)
				for range 3 {
					m.In[0].Data[r.IntN(columns)] = []float32{0, 2.5, float32(math.NaN())}[r.IntN(3)]
				}
				if m.In[1].Data[0] = 2.5; f == Quantised {
					m.X, m.Y = -2, 3
				}
				check(t, fmt.Sprintf("function %d, %d columns", f, columns), m.Out, m.Rows, columns, func(i, j int) float64 {
					at := func(n, j int) float64 { return float64(m.In[n].Data[i*m.In[n].Pitch+j]) }
					switch f {
					case Copy:
						return at(0, j)
					case Fill:
						return at(0, 0)
					case Blend:
						return at(0, j) + at(1, j)/4
					case Quantised:
						if level := math.RoundToEven(float64(float32(at(0, j)/at(1, j)))) + at(2, j); level > -2 {
							return min(level, 3)
						}
						return -2
					}
					return twins[f](at(0, j), at(1, j), at(2, j))
				}, func() { s.Map(f, m) })
			}
		}
	})
}

func TestApproximationsKeepTheirStatedErrors(t *testing.T) {
	x := []float32{float32(math.Inf(1)), float32(math.Inf(-1)), math.MaxFloat32, -math.MaxFloat32}
	for bits := uint32(0x0d000000); bits < math.Float32bits(200); bits += 15013 {
		x = append(x, math.Float32frombits(bits), -math.Float32frombits(bits))
	}
	relative := map[Func]float64{Exp: 6e-7, Sigmoid: 6e-7, Silu: 6e-7, Tanh: 1e-6, Erf: 2e-6, Gelu: 0, GeluTanh: 0}
	eachSet(t, func(t *testing.T, s *Set, _ *rand.Rand) {
		for f, bound := range relative {
			out := make([]float32, len(x))
			s.Map(f, &Rows{Out: Matrix{Data: out}, In: [3]Matrix{{Data: x}}, Rows: 1, Columns: len(x)})
			for i, v := range x {
				got, want := float64(out[i]), twins[f](float64(v), 0, 0)
				allowed := max(bound*math.Abs(want), 1e-35)
				if bound == 0 {
					allowed = 3e-7 * min(max(1, math.Abs(float64(v))), max(6, want))
				}
				if out[i] != float32(want) && !(math.Abs(got-want) <= allowed) && !(math.IsNaN(got) && math.IsNaN(want)) {
					t.Errorf("function %d at %v is %v, want %v", f, v, got, want)
					break
				}
			}
		}
	})
}

func TestFold(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for kind := range rowKinds {
			for columns := 1; columns <= 9*s.Lanes; columns++ {
				m, width := operands(r, 1+r.IntN(3), columns), columns
				for i := range m.In[0].Data {
					m.In[0].Data[i] -= 7 // so that the zeros that fill a tail would show
				}
				if m.Rows > 1 {
					m.In[0].Data[r.IntN(columns)] = float32(math.NaN())
				}
				if kind == Norm {
					m.X = float32(columns % 2)
				} else if kind != Softmax {
					m.X, width = 0.5, 1
				}
				want := *m
				want.Out = Matrix{make([]float32, len(m.Out.Data)), m.Out.Pitch}
				plain.Fold(kind, &want)
				check(t, fmt.Sprintf("kind %d, %d columns", kind, columns), m.Out, m.Rows, width,
					func(i, j int) float64 { return float64(want.Out.Row(i, width)[j]) }, func() { s.Fold(kind, m) })
			}
		}
	})
}

func TestTranspose(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for rows := 1; rows <= 2*s.Lanes+3; rows++ {
			for columns := 1; columns <= 37; columns++ {
				m := &Rows{Out: matrix(r, columns, rows), In: [3]Matrix{matrix(r, rows, columns)}, Rows: rows, Columns: columns}
				check(t, fmt.Sprintf("%d×%d", rows, columns), m.Out, columns, rows,
					func(j, i int) float64 { return float64(m.In[0].Row(i, columns)[j]) }, func() { s.Transpose(m) })
			}
		}
	})
}

func TestShortSlicesNeverReachAssembly(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		short := operands(r, 2, 40)
		short.In[1].Data = short.In[1].Data[:len(short.In[1].Data)-1]
		for name, run := range map[string]func(){
			"map":  func() { s.Map(Add, short) },
			"norm": func() { s.Fold(Norm, short) },
			"gemm": func() {
				s.Gemm(&Gemm{
					In: random(r, 7), Starts: []int{0}, Taps: []int{0}, Depth: 8, Columns: 1, Out: matrix(r, 1, 1),
					Weights: Panels{random(r, 8*s.Lanes), 8}, Bias: random(r, s.Lanes),
				})
			},
			"even": func() {
				g := &Gemm{
					In: random(r, 23), Taps: []int{0}, Depth: 8, Columns: 1, Out: matrix(r, 3, 1),
					Weights: Panels{random(r, 8*s.Lanes), 8}, Bias: random(r, s.Lanes),
				}
				g.Evenly(3, 8)
				s.Gemm(g)
			},
			"window": func() {
				s.Window(&Window{Kind: Total, In: matrix(r, 1, 4), Out: matrix(r, 1, 4), Pixels: 1, Channels: 4,
					Taps: []Tap{{In: 1}}})
			},
		} {
			func() {
				defer func() {
					if recover() == nil {
						t.Errorf("%s accepted a short slice", name)
					}
				}()
				run()
			}()
		}
	})
}

func TestFlushDenormals(t *testing.T) {
	tiny := []float32{1e-30, 1e-10}
	mode := FlushDenormals()
	during := math.Float32bits(tiny[0] * tiny[1])
	mode.Restore()
	if flushed := during == 0; flushed != (flushBits != 0) {
		t.Errorf("the product's bits are %#x", during)
	}
	if slices.Reverse(tiny); tiny[0]*tiny[1] == 0 {
		t.Error("denormals are still flushed after Restore")
	}
}

func TestChoose(t *testing.T) {
	for _, s := range Available() {
		if got, err := Choose(s.Name); got != s || err != nil {
			t.Errorf("%s: got %v, %v", s.Name, got, err)
		}
	}
	if _, err := Choose("sse9"); err == nil {
		t.Error("an unknown name was accepted")
	}
}
