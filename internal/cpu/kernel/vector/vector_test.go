package vector

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/testing/guarded"
)

// The kernels are compared with loops written here from their descriptions. Being in a Set is what gets one tested.

func eachSet(t *testing.T, test func(*testing.T, *Set, *rand.Rand)) {
	// A target may leave any family to Go, which then has to suit that target's lanes.
	sets := []Set{fallback, {Name: "go-16-lanes", Lanes: 16}}
	for _, s := range append(sets, accelerated...) {
		if !s.isForHalves && isa.Available()[0].Has(s.Needs) {
			t.Run(s.Name, func(t *testing.T) { test(t, &s, rand.New(rand.NewPCG(1, 2))) })
		}
	}
}

func epilogue(r *rand.Rand, rows, columns int) (Epilogue, func(sum float64, i, j int) float64) {
	residual, clamp, apply := guarded.Epilogue(r, rows, columns)
	return Epilogue{residual, clamp}, apply
}

func TestWindow(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for kind := range windowKinds {
			for _, pixels := range []int{1, 2, 3, 4, 5, 6, 7, 14} {
				for channels := 1; channels <= 5*s.Lanes; channels += 1 + r.IntN(2) {
					w := &Window{Kind: kind, Pixels: pixels, Channels: channels, Out: guarded.Matrix(r, pixels, channels)}
					run, stride, gap := 1+r.IntN(5), 1+r.IntN(3), channels+r.IntN(2)
					for n := range run * (1 + r.IntN(3)) {
						w.Taps = append(w.Taps, Tap{n%run*gap + n/run*(5*gap+1), n * s.Padded(channels)})
					}
					w.In = kernel.Matrix{Data: guarded.Normal(r, (pixels-1)*stride*gap+w.Taps[len(w.Taps)-1].In+channels), Pitch: stride * gap}
					w.In.Data[r.IntN(len(w.In.Data))], w.Divisor = float32(math.NaN()), float32(len(w.Taps))
					w.Weights, w.Bias = guarded.Normal(r, len(w.Taps)*s.Padded(channels)), guarded.Normal(r, s.Padded(channels))
					var epilogueOf func(float64, int, int) float64
					w.Epilogue, epilogueOf = epilogue(r, pixels, channels)
					guarded.Check(t, fmt.Sprintf("kind %d, %d×%d", kind, pixels, channels), w.Out, pixels, channels, func(i, j int) float64 {
						sums := [...]float64{Convolve: float64(w.Bias[j]), MaxPool: math.Inf(-1), Sum: 0, Mean: 0}
						for _, tap := range w.Taps {
							x := float64(w.In.Data[i*w.In.Pitch+tap.In+j])
							sums[Convolve] += x * float64(w.Weights[tap.Weights+j])
							sums[MaxPool], sums[Sum] = max(sums[MaxPool], x), sums[Sum]+x/float64(len(w.Taps))
						}
						sums[Mean] = sums[Sum]
						return epilogueOf(sums[kind], i, j)
					}, func() { s.Window(w) })
				}
			}
		}
	})
}

func TestDepthwise(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for range 600 {
			d := &Depthwise{Size: 3 + 2*r.IntN(3), Stride: 1 + r.IntN(2), Channels: 1 + r.IntN(3*s.Lanes)}
			d.Clamp = kernel.Clamp{Enabled: r.IntN(2) == 0, Low: -1, High: 2}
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
			in, out := guarded.Matrix(r, d.Height*d.Width, d.Channels), guarded.Matrix(r, d.Rows*d.Columns, d.Channels)
			d.In, d.Out = Image{in, d.Width * in.Pitch}, Image{out, d.Columns * out.Pitch}
			d.Weights, d.Bias = guarded.Matrix(r, d.Size*d.Size, s.Padded(d.Channels)), guarded.Normal(r, s.Padded(d.Channels))
			what := fmt.Sprintf("%d by %d on %d×%d×%d", d.Size, d.Stride, d.Height, d.Width, d.Channels)
			guarded.Check(t, what, out, d.Rows*d.Columns, d.Channels, func(pixel, c int) float64 {
				sum := float64(d.Bias[c])
				for tap := range d.Size * d.Size {
					y, x := d.Top+pixel/d.Columns*d.Stride+tap/d.Size, d.Left+pixel%d.Columns*d.Stride+tap%d.Size
					if y >= 0 && y < d.Height && x >= 0 && x < d.Width {
						sum += float64(in.Data[(y*d.Width+x)*in.Pitch+c]) * float64(d.Weights.Data[tap*d.Weights.Pitch+c])
					}
				}
				if d.Clamp.Enabled {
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
				job := &Transform{Channels: n, Bias: guarded.Normal(r, s.Padded(n)), Scratch: guarded.Normal(r, TransformScratch)}
				epilogueOf := func(sum float64, _, _ int) float64 { return sum }
				if rows < side {
					rows, columns = 1+r.IntN(rows), 1+r.IntN(columns)
					job.Epilogue, epilogueOf = epilogue(r, rows*columns, n)
				} else {
					clear(job.Bias)
				}
				in, out := guarded.Matrix(r, side*side, n), guarded.Matrix(r, rows*columns, n)
				job.In, job.Out = Image{in, side * in.Pitch}, Image{out, columns * out.Pitch}
				job.Rows, job.Columns, job.ResidualStep = rows, columns, columns*job.Residual.Pitch
				guarded.Check(t, fmt.Sprintf("kind %d, %d channels", kind, n), out, rows*columns, n, func(pixel, c int) float64 {
					sum := float64(job.Bias[c])
					for i := range side * side {
						sum += float64(m[pixel/columns][i/side]) * float64(m[pixel%columns][i%side]) * float64(in.Row(i, n)[c])
					}
					return epilogueOf(sum, pixel, c)
				}, func() {
					if finite := s.Transform(TransformKind(kind), job); len(m) < side && !finite {
						t.Errorf("kind %d, %d channels: finite results are reported as not finite", kind, n)
					}
				})

				in.Row(r.IntN(side*side), n)[r.IntN(n)] = float32(math.Inf(1))
				finite := s.Transform(TransformKind(kind), job)
				if len(m) < side && finite && slices.ContainsFunc(out.Data, func(v float32) bool { return !kernel.IsFinite(v) }) {
					t.Errorf("kind %d, %d channels: an infinity was missed", kind, n)
				}
			}
		}
	})
}

func operands(r *rand.Rand, rows, columns int) *Rows {
	return &Rows{
		Out:  guarded.Matrix(r, rows, columns),
		In:   [3]kernel.Matrix{guarded.Matrix(r, rows, columns), guarded.Matrix(r, rows, columns), guarded.Matrix(r, rows, columns)},
		Rows: rows, Columns: columns, X: 1, Y: 0.25,
	}
}

func TestMap(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for f := range funcCount {
			for columns := 1; columns <= 9*s.Lanes; columns += 1 + r.IntN(3) {
				m, corners := operands(r, 1+r.IntN(3), columns), []float32{0, 2.5, float32(math.NaN())}
				for range 3 {
					m.In[0].Data[r.IntN(columns)] = corners[r.IntN(len(corners))]
				}
				m.In[1].Data[0] = 2.5
				guarded.Check(t, fmt.Sprintf("function %d, %d columns", f, columns), m.Out, m.Rows, columns, func(i, j int) float64 {
					at := func(n, j int) float64 { return float64(m.In[n].Data[i*m.In[n].Pitch+j]) }
					switch f {
					case Copy:
						return at(0, j)
					case Fill:
						return at(0, 0)
					}
					return formulas[f](at(0, j), at(1, j), at(2, j))
				}, func() { s.Map(f, m) })
			}
		}
	})
}

func TestMapScalars(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for f := range funcCount {
			if s.elementwise[f] != nil && f.TakesScalars() != (s.withScalars[f] != nil) {
				t.Errorf("function %d has the wrong kernels", f)
			}
			for columns := 1; columns <= 9*s.Lanes && f.TakesScalars(); columns += 1 + r.IntN(3) {
				m := operands(r, 1+r.IntN(3), columns)
				m.In[1], m.In[2] = guarded.Matrix(r, m.Rows, 1), guarded.Matrix(r, m.Rows, 1)
				m.In[0].Data[r.IntN(columns)] = float32(math.NaN())
				guarded.Check(t, fmt.Sprintf("function %d, %d columns", f, columns), m.Out, m.Rows, columns, func(i, j int) float64 {
					at := func(n, j int) float64 { return float64(m.In[n].Data[i*m.In[n].Pitch+j]) }
					return formulas[f](at(0, j), at(1, 0), at(2, 0))
				}, func() { s.MapScalars(f, m) })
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
			s.Map(f, &Rows{Out: kernel.Matrix{Data: out}, In: [3]kernel.Matrix{{Data: x}}, Rows: 1, Columns: len(x)})
			for i, v := range x {
				got, want := float64(out[i]), formulas[f](float64(v), 0, 0)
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

func TestMapRows(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for kind := range LogSoftmax + 1 {
			for columns := 1; columns <= 9*s.Lanes; columns++ {
				m, width := operands(r, 1+r.IntN(3), columns), columns
				for i := range m.In[0].Data {
					m.In[0].Data[i] -= 7 // so that the zeros that fill a tail would show
				}
				if m.Rows > 1 {
					m.In[0].Data[r.IntN(columns)] = float32(math.NaN())
				}
				if kind == LayerNorm || kind == Standardise {
					m.X = float32(columns % 2)
				} else if kind == LogSoftmax {
					m.In[0].Data[len(m.In[0].Data)-1] = slices.Max(m.In[0].Row(m.Rows-1, columns)) // a tie
					m.In[1] = guarded.Matrix(r, m.Rows, LogSoftmaxTerms)
				} else if kind != Softmax {
					m.X, width = 0.5, 1
				}
				want := *m
				want.Out = kernel.Matrix{Data: make([]float32, len(m.Out.Data)), Pitch: m.Out.Pitch}
				fallback.MapRows(kind, &want)
				guarded.Check(t, fmt.Sprintf("kind %d, %d columns", kind, columns), m.Out, m.Rows, width,
					func(i, j int) float64 { return float64(want.Out.Row(i, width)[j]) }, func() { s.MapRows(kind, m) })
			}
		}
	})
}

func TestTranspose(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for rows := 1; rows <= 2*s.Lanes+3; rows++ {
			for columns := 1; columns <= 37; columns++ {
				m := &Rows{Out: guarded.Matrix(r, columns, rows), In: [3]kernel.Matrix{guarded.Matrix(r, rows, columns)}, Rows: rows, Columns: columns}
				guarded.Check(t, fmt.Sprintf("%d×%d", rows, columns), m.Out, columns, rows,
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
			"norm": func() { s.MapRows(LayerNorm, short) },
			"window": func() {
				s.Window(&Window{Kind: Sum, In: guarded.Matrix(r, 1, 4), Out: guarded.Matrix(r, 1, 4), Pixels: 1, Channels: 4,
					Taps: []Tap{{In: 1}}})
			},
		} {
			guarded.MustPanic(t, name, run)
		}
	})
}

func TestWidenBytes(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for columns := 1; columns <= 17*s.Lanes; columns += 1 + r.IntN(3) {
			c := &Conversion{Signed: r.IntN(2) == 0, Rows: 1 + r.IntN(3), Columns: columns}
			c.Bytes, c.Widened = guarded.Bytes(r, c.Rows, columns, 1), guarded.Bytes(r, c.Rows, 2*columns, 2)
			flip := int(kernel.SignBits(c.Signed) & 0xff)
			value := func(i, j int) int { return (int(c.Bytes.Data[i*c.Bytes.Pitch+j]) ^ flip) - flip }
			widened := slices.Clone(c.Widened.Data)
			for at := range c.Rows * columns {
				i, j := at/columns, at%columns
				binary.NativeEndian.PutUint16(widened[i*c.Widened.Pitch+2*j:], uint16(value(i, j)+flip))
			}
			s.WidenBytes(c)
			if !slices.Equal(c.Widened.Data, widened) {
				t.Fatalf("widening %d: got %v, want %v", columns, c.Widened.Data, widened)
			}
		}
	})
}

func TestLineTransforms(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for v := range lineVariants {
			for channels := 1; channels <= 3*s.Lanes; channels++ {
				for name, m := range map[string][][]float32{"input": lineTransforms[v].input, "output": lineTransforms[v].output} {
					tiles := 1 + r.IntN(3)
					in, out := guarded.Matrix(r, tiles*len(m[0]), channels), guarded.Matrix(r, tiles*len(m), channels)
					job := &LineTransform{In: Image{in, len(m[0]) * in.Pitch}, Out: Image{out, len(m) * out.Pitch}, Tiles: tiles, Channels: channels}
					run, finish := func() { s.TransformInputs(v, job) }, func(sum float64, _, _ int) float64 { return sum }
					job.Bias = make([]float32, s.Padded(channels))
					if name == "output" {
						job.Bias = guarded.Normal(r, s.Padded(channels))
						job.Epilogue, finish = epilogue(r, tiles*len(m), channels)
						job.ResidualStep = len(m) * job.Residual.Pitch
						run = func() {
							if !s.TransformOutputs(v, job) {
								t.Error("finite results are reported as not finite")
							}
						}
					}
					guarded.Check(t, fmt.Sprint(name, v, channels), out, tiles*len(m), channels, func(i, c int) float64 {
						sum := float64(job.Bias[c])
						for j, factor := range m[i%len(m)] {
							sum += float64(factor) * float64(in.Row(i/len(m)*len(m[0])+j, channels)[c])
						}
						return finish(sum, i, c)
					}, run)
				}
			}
		}
	})
}
