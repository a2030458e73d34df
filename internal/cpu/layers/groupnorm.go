package layers

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A group norm reads its channels-last input twice. The first step finds the moments of each band of pixels, and the second
// merges them, both by the update of Chan, Golub and LeVeque (1979). The third normalises. The bands depend on the shape alone.

// normedChannels are taken at a time, so that a run of rows stays in L1.
const normedChannels = 128

// moments are those of some values: their number, their mean, and the sum of their squared deviations.
type moments struct{ count, mean, squares float64 }

// merge leaves the mean exactly as it is if the other's is the same.
func (m *moments) merge(other moments) {
	total := m.count + other.count
	difference, share := other.mean-m.mean, other.count/total
	m.mean += difference * share
	m.squares += other.squares + difference*difference*m.count*share
	m.count = total
}

// A groupNorm is an ops.GroupNorm for one set of shapes.
type groupNorm struct {
	op             ops.GroupNorm
	x              rowOperand
	scale, bias    backend.Operand // either may be left out
	out            elementwise.Output
	bands          task.Grid // a matrix for each image
	pixels, width  int       // in an image, and the channels in a group
	moments, terms *backend.Buffer
}

// The steps. The moments are those of each group in each band. The terms are three rows for each image: the mean, the factor
// and the bias of each channel.
type (
	bandMoments    struct{ *groupNorm }
	imageTerms     struct{ *groupNorm }
	normalisedBand struct{ *groupNorm }
)

// GroupNorm prepares an ops.GroupNorm with its epilogue.
func GroupNorm(e *task.Engine, n *ir.Node) backend.Operator {
	op, epilogue := ir.AsFused(n).Anchor.(ops.GroupNorm), elementwise.WholeEpilogue(n)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		var own [3]backend.Operand
		copy(own[:], in[:epilogue.AnchorInputs])
		t := &groupNorm{op: op, x: asRows(own[0]), scale: own[1], bias: own[2]}
		return epilogue.Plan(e, b, in, out[0], elementwise.Anchor{
			Shape: in[0].Shape, Reshapers: []elementwise.Reshaper{elementwise.AsMatrix},
			Emit: func(output elementwise.Output, _ int) { t.emit(e, b, in[0].Shape, output) },
		})
	}
	layouts := epilogue.InputLayouts(backend.RowStrided, backend.Dense, backend.Dense)
	return backend.Operator{InputLayouts: layouts, OutputLayout: backend.RowStrided, Plan: plan}
}

func (t *groupNorm) emit(e *task.Engine, b backend.Builder, shape ir.Shape, out elementwise.Output) {
	images, channels := shape[0], shape.Dim(-1)
	t.out, t.pixels, t.width = out, shape.Spatial().Len(), channels/t.op.Groups
	rows := task.SplitBy(t.pixels, columnRun, max(bandFloats/channels, 4*columnRun))
	t.bands = task.Grid{Matrices: images, Rows: rows, Columns: task.Whole(channels, channels)}
	t.bands.Tiles = e.CountTiles(8*float64(shape.Len()), t.bands.CountBlocks())
	t.moments = b.Temporary(tensor.Float64, ir.Shape{t.bands.CountBlocks(), t.op.Groups, 3}).Buffer
	t.terms = b.Temporary(tensor.Float32, ir.Shape{images, 3, channels}).Buffer

	b.Emit("moments", &task.Step{Task: bandMoments{t}, Tiles: t.bands.Tiles, Scratch: (columnRun + 2) * normedChannels})
	b.Emit("moments", &task.Step{Task: imageTerms{t}, Tiles: images})
	b.Emit("group norm", &task.Step{
		Task: normalisedBand{t}, Tiles: t.bands.Tiles, Temporaries: out.Temporaries(), Scalar: out.Program.IsScalar(e),
	})
}

// momentsOf returns those of the groups in a band.
func (t *groupNorm) momentsOf(w *task.Worker, band int) []moments {
	return kernel.As[moments](w.Bytes(t.moments))[band*t.op.Groups:][:t.op.Groups]
}

func (t bandMoments) Tile(w *task.Worker, tile int) {
	taps := &locals.Of(w).taps
	for i := range columnRun {
		taps[i], taps[columnRun+i] = vector.Tap{In: i * t.x.pitch}, vector.Tap{In: i * normedChannels}
	}
	for i, end := t.bands.BlocksOf(tile); i < end; i++ {
		b, groups := t.bands.Block(i), t.momentsOf(w, i)
		clear(groups)
		for row := 0; row < b.Rows; row += columnRun {
			x := t.x.from(w, b.Matrix*t.pixels+b.Row+row)
			for column := 0; column < b.Columns; column += normedChannels {
				rows := min(columnRun, b.Rows-row)
				means, squares := runMoments(w, x.From(0, column), rows, min(normedChannels, b.Columns-column))
				t.mergeChannels(groups, column, rows, means, squares)
			}
		}
	}
}

// runMoments returns the mean and the squared deviations of each column of a few rows.
func runMoments(w *task.Worker, x kernel.Matrix, rows, columns int) (means, squares []float32) {
	own, r := locals.Of(w), &w.Rows
	means, squares = w.Scratch[:columns], w.Scratch[normedChannels:][:columns]
	deviations := kernel.Matrix{Data: w.Scratch[2*normedChannels:], Pitch: normedChannels}

	k := &own.window
	k.Kind, k.Pixels, k.Channels, k.Divisor, k.Epilogue = vector.Mean, 1, columns, float32(rows), vector.Epilogue{}
	k.Taps, k.In, k.Out = own.taps[:rows], x, kernel.Matrix{Data: means}
	w.Vector.Window(k)

	r.Out, r.In[0], r.In[1], r.Rows, r.Columns = deviations, x, k.Out, rows, columns
	w.Vector.Map(vector.Sub, r)
	r.In[0], r.In[1] = deviations, deviations
	w.Vector.Map(vector.Mul, r)

	k.Kind, k.Divisor = vector.Sum, 1
	k.Taps, k.In, k.Out = own.taps[columnRun:][:rows], deviations, kernel.Matrix{Data: squares}
	w.Vector.Window(k)
	return means, squares
}

// mergeChannels adds the moments of so many rows of some channels to those of their groups.
func (t *groupNorm) mergeChannels(groups []moments, channel, rows int, means, squares []float32) {
	for group, count := channel/t.width, t.width-channel%t.width; len(means) > 0; group, count = group+1, t.width {
		count = min(count, len(means))
		var sum, spread, within float64 // the first two are about the first mean
		for i, mean := range means[:count] {
			difference := float64(mean) - float64(means[0])
			sum += difference
			spread += difference * difference
			within += float64(squares[i])
		}

		shift := sum / float64(count)
		groups[group].merge(moments{float64(count * rows), float64(means[0]) + shift, within + float64(rows)*(spread-sum*shift)})
		means, squares = means[count:], squares[count:]
	}
}

// termsOf returns the three rows of an image.
func (t *groupNorm) termsOf(w *task.Worker, image int) (means, factors, biases []float32) {
	channels := t.bands.Columns.Length
	all := w.Floats(t.terms)[3*image*channels:]
	return all[:channels], all[channels:][:channels], all[2*channels:][:channels]
}

func (t imageTerms) Tile(w *task.Worker, image int) {
	bands := t.bands.Rows.Parts
	groups := t.momentsOf(w, image*bands)
	for band := 1; band < bands; band++ {
		for i, other := range t.momentsOf(w, image*bands+band) {
			groups[i].merge(other)
		}
	}

	means, factors, biases := t.termsOf(w, image)
	for i, m := range groups {
		task.Fill(means[i*t.width:][:t.width], float32(m.mean))
		task.Fill(factors[i*t.width:][:t.width], float32(1/math.Sqrt(m.squares/m.count+t.op.Epsilon)))
	}
	if scale := task.Elements[float32](w, t.scale); scale != nil {
		w.MapLine(vector.Mul, factors, factors, scale, nil)
	}
	clear(biases)
	copy(biases, task.Elements[float32](w, t.bias))
}

func (t normalisedBand) Tile(w *task.Worker, tile int) {
	const inL1 = 4 << 10 // float32
	for i, end := t.bands.BlocksOf(tile); i < end; i++ {
		band := t.bands.Block(i)
		means, factors, biases := t.termsOf(w, band.Matrix)
		step := max(inL1/band.Columns, 1)
		for row := 0; row < band.Rows; row += step {
			b := task.Block{Row: band.Matrix*t.pixels + band.Row + row, Rows: min(step, band.Rows-row), Columns: band.Columns}
			r := &w.Rows
			r.Out, _ = t.out.Block(w, b)
			r.In[0], r.In[1], r.Rows, r.Columns = t.x.from(w, b.Row), kernel.Matrix{Data: means}, b.Rows, b.Columns
			w.Vector.Map(vector.Sub, r)
			r.In = [3]kernel.Matrix{r.Out, {Data: factors}, {Data: biases}}
			w.Vector.Map(vector.MulAdd, r)
			t.out.Evaluate(w, b)
		}
	}
}
