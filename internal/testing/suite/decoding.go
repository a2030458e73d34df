package suite

import (
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// The sizes of a Decoder.
const (
	decoderHeads     = 4
	decoderKVHeads   = 2
	decoderHeadSize  = 8
	decoderPositions = 1024
)

// A DecoderForm is one way to write a decoder's attention.
type DecoderForm struct {
	// Counts says that it takes its lengths as inputs and uses the primitives, like a lone GroupQueryAttention. Otherwise it
	// takes a mask and spells everything out, as PyTorch's exporters do.
	Counts bool
	Window int
	Type   tensor.Type
	// Peek gives the mean of the cache as an output too, which no plan can do for several lengths.
	Peek bool
}

// DecoderForms has the forms that every device must run.
var DecoderForms = map[string]DecoderForm{
	"exported":          {Type: tensor.Float32},
	"exported, float16": {Type: tensor.Float16},
	"exported, window":  {Type: tensor.Float32, Window: 9},
	"exported, peek":    {Type: tensor.Float32, Peek: true},
	"counts":            {Type: tensor.Float32, Counts: true, Window: 100},
}

// DecoderCarry is what a stream of a Decoder carries.
var DecoderCarry = map[string]string{"present.key": "past.key", "present.value": "past.value"}

// A Decoder is one layer of attention with a KV cache, for a batch of 2. Its input "pick" chooses the heads of the output, so
// that a run can be made to fail after it has written to the cache.
type Decoder struct {
	*TestGraph
	DecoderForm
}

// NewDecoder builds a decoder.
func NewDecoder(form DecoderForm) *Decoder {
	d := &Decoder{NewTestGraph(1), form}
	input := func(name string, typ tensor.Type, shape ...int) *ir.Value {
		return d.model.Input(name, ir.Info{Type: typ, Shape: shape})
	}
	const varies = ir.Unknown
	x := input("x", form.Type, varies, varies, decoderHeads+2*decoderKVHeads, decoderHeadSize)
	pastKeys := input("past.key", form.Type, varies, decoderKVHeads, varies, decoderHeadSize)
	pastValues := input("past.value", form.Type, varies, decoderKVHeads, varies, decoderHeadSize)

	var y, k, v *ir.Value
	if form.Counts {
		y, k, v = d.attendByCounts(x, pastKeys, pastValues, input("last", tensor.Int32, varies), input("total", tensor.Int32, 1))
	} else {
		y, k, v = d.attendByMask(x, pastKeys, pastValues, input("mask", tensor.Int64, varies, varies))
	}

	d.model.Output("y", d.Add(ops.Gather{Axis: 1}, y, input("pick", tensor.Int64, decoderHeads)))
	d.model.Output("present.key", k)
	d.model.Output("present.value", v)
	if form.Peek {
		d.model.Output("mean", d.Add(ops.Reduce{Kind: ops.ReduceMean}, v, ir.Ints(ops.CacheAxis)))
	}
	return d
}

func (d *Decoder) dim(x *ir.Value, axes ...int) *ir.Value {
	return d.Add(ops.Gather{}, d.Add(ir.ShapeOf{}, x), ir.Ints(axes...))
}

func (d *Decoder) count(from, to *ir.Value) *ir.Value {
	return d.Add(ops.Range{}, from, to, ir.Ints(1))
}

// heads splits x into queries, keys and values, and rotates the first two by positions [batch or 1, tokens].
func (d *Decoder) heads(x, positions *ir.Value) (q, k, v *ir.Value) {
	x = d.Add(ops.Transpose{Perm: []int{0, 2, 1, 3}}, x)
	part := func(first, count int) *ir.Value {
		return d.Add(ops.Slice{}, x, ir.Ints(first), ir.Ints(first+count), ir.Ints(1))
	}
	table := func() *ir.Value { return ir.Const(d.RandomTensor(d.Type, decoderPositions, decoderHeadSize/2)) }
	cos, sin := table(), table()
	q = d.Add(ops.Rotary{}, part(0, decoderHeads), cos, sin, positions)
	k = d.Add(ops.Rotary{}, part(decoderHeads, decoderKVHeads), cos, sin, positions)
	return q, k, part(decoderHeads+decoderKVHeads, decoderKVHeads)
}

func (d *Decoder) attendByCounts(x, pastKeys, pastValues, last, total *ir.Value) (y, k, v *ir.Value) {
	ends := d.Map(ir.Add, d.Cast(last, tensor.Int64), ir.Ints(1))
	starts := d.Map(ir.Sub, ends, d.dim(x, 1))
	positions := d.Map(ir.Add, d.Add(ops.Unsqueeze{}, starts, ir.Ints(1)), d.count(ir.Ints(0), d.dim(x, 1)))

	q, k, v := d.heads(x, positions)
	k = d.Add(ops.CacheWrite{}, pastKeys, k, starts, ends, total)
	v = d.Add(ops.CacheWrite{}, pastValues, v, starts, ends, total)
	op := ops.Attention{Scores: ir.Pipeline(ir.Mul), Grouped: true, Causal: true, Window: d.Window}
	y = d.Add(op, q, d.Add(ops.Transpose{Perm: []int{0, 1, 3, 2}}, k), v, starts, ends, nil, ir.Scalar(d.Type, 0.25))
	return y, k, v
}

func (d *Decoder) attendByMask(x, pastKeys, pastValues, mask *ir.Value) (y, k, v *ir.Value) {
	start := d.dim(pastKeys, ops.CacheAxis)
	end := d.Map(ir.Add, start, d.dim(x, 1))
	positions := d.count(start, end)

	q, k, v := d.heads(x, d.Add(ops.Unsqueeze{}, positions, ir.Ints(0)))
	k = d.Add(ops.Concat{Axis: -2}, pastKeys, k)
	v = d.Add(ops.Concat{Axis: 2}, pastValues, v)
	repeat := func(x *ir.Value) *ir.Value {
		group := d.Add(ops.Expand{}, d.Add(ops.Unsqueeze{}, x, ir.Ints(2)), ir.Ints(decoderHeads/decoderKVHeads, 1, 1))
		return d.Add(ops.Reshape{}, group, d.Add(ops.Concat{}, d.dim(x, 0), ir.Ints(decoderHeads), d.dim(x, 2, 3)))
	}

	behind := d.Map(ir.Sub, d.Add(ops.Unsqueeze{}, positions, ir.Ints(1)), d.count(ir.Ints(0), end))
	isSeen := d.Map(ir.LessEqual, ir.Ints(0), behind)
	if d.Window > 0 {
		isSeen = d.Map(ir.And, isSeen, d.Map(ir.Less, behind, ir.Ints(d.Window)))
	}
	isSeen = d.Map(ir.And, isSeen, d.Add(ops.Unsqueeze{}, d.Cast(mask, tensor.Bool), ir.Ints(1, 2)))

	keys := d.Map(ir.Mul, d.Add(ops.Transpose{Perm: []int{0, 1, 3, 2}}, repeat(k)), ir.Scalar(d.Type, 0.25))
	scores := d.Map(ir.Where, isSeen, d.Add(ops.MatMul{}, q, keys), ir.Scalar(d.Type, math.Inf(-1)))
	return d.Add(ops.MatMul{}, d.Add(ops.Softmax{Axis: -1}, scores), repeat(v)), k, v
}

// Step returns the inputs for new tokens after so many, but for the past. The second entry of the batch may have some padding:
// a hidden token after its first, or a shorter past.
func (d *Decoder) Step(past, tokens int, isPadded bool) anylane.Tensors {
	in := anylane.Tensors{
		"x":    d.RandomTensor(d.Type, 2, tokens, decoderHeads+2*decoderKVHeads, decoderHeadSize),
		"pick": tensor.Of([]int64{3, 2, 1, 0}, decoderHeads),
	}
	total := past + tokens
	if d.Counts {
		last := []int32{int32(total - 1), int32(total - 1)}
		if isPadded {
			last[1] -= 2
		}
		in["last"], in["total"] = tensor.Of(last, 2), tensor.Of([]int32{int32(total)}, 1)
		return in
	}

	mask := slices.Repeat([]int64{1}, 2*total)
	if isPadded {
		mask[total+1] = 0
	}
	in["mask"] = tensor.Of(mask, 2, total)
	return in
}

// EmptyPast adds a past of no tokens to the inputs of a step.
func (d *Decoder) EmptyPast(in anylane.Tensors) anylane.Tensors {
	for _, name := range DecoderCarry {
		in[name] = tensor.New(d.Type, 2, decoderKVHeads, 0, decoderHeadSize)
	}
	return in
}

// A conversation is a stream of a Decoder, beside the past that package ref has computed for it.
type conversation struct {
	*Decoder
	stream    *anylane.Stream
	past      anylane.Tensors
	tolerance float64
}

func (c *conversation) length() int { return c.past["past.key"].Shape()[ops.CacheAxis] }

// run runs some tokens, and compares the outputs and all that the stream then carries.
func (c *conversation) run(t *testing.T, in anylane.Tensors) {
	t.Helper()
	got, err := c.stream.Run(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}

	c.Inputs = anylane.Tensors{}
	for _, from := range []anylane.Tensors{c.past, in} {
		for name, value := range from {
			c.Inputs[name] = value
		}
	}
	_, want, err := c.expected(t)
	if err != nil {
		t.Fatal(err)
	}
	c.past = anylane.Tensors{"past.key": want[1], "past.value": want[2]}

	c.compare(t, "y", got["y"], want[0])
	if c.Peek {
		c.compare(t, "mean", got["mean"], want[3])
	}
	c.compareCarried(t)
}

func (c *conversation) compare(t *testing.T, name string, got, want *tensor.Tensor) {
	t.Helper()
	if err := Compare(got, want, c.tolerance); err != nil {
		t.Fatalf("%s at a length of %d: %v", name, c.length(), err)
	}
}

func (c *conversation) compareCarried(t *testing.T) {
	t.Helper()
	for name, want := range c.past {
		got, err := c.stream.Carried(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		c.compare(t, name, got, want)
	}
}

// decode runs each number of tokens in turn.
func (c *conversation) decode(t *testing.T, tokens ...int) {
	t.Helper()
	for _, count := range tokens {
		c.run(t, c.Step(c.length(), count, false))
	}
}

func (c *conversation) rewind(t *testing.T, length int) {
	t.Helper()
	if err := c.stream.Rewind(length); err != nil {
		t.Fatal(err)
	}
	shorter := anylane.Tensors{}
	for name, whole := range c.past {
		s := NewTestGraph(0)
		s.Out(s.Add(ops.Slice{}, ir.Const(whole), ir.Ints(0), ir.Ints(length), ir.Ints(ops.CacheAxis)))
		_, out, err := s.expected(t)
		if err != nil {
			t.Fatal(err)
		}
		shorter[name] = out[0]
	}
	c.past = shorter
	c.compareCarried(t)
}

func (c *conversation) fork(t *testing.T) *conversation {
	t.Helper()
	stream, err := c.stream.Fork(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = stream.Close() })
	return &conversation{c.Decoder, stream, c.past, c.tolerance}
}

// Decoding checks streams of every decoder whose name is wanted, against the graph as written; nil wants them all.
func Decoding(t *testing.T, wanted func(name string) bool, tolerance float64, options ...anylane.Option) {
	for name, form := range DecoderForms {
		if wanted != nil && !wanted(name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			c := &conversation{Decoder: NewDecoder(form), tolerance: tolerance}
			if form.Type == tensor.Float16 {
				c.tolerance = max(tolerance, 3e-3) // the graph as written rounds after every node
			}
			var err error
			if c.stream, err = c.Compile(t, options...).NewStream(DecoderCarry); err != nil {
				t.Fatal(err)
			}
			c.converse(t)
		})
	}
}

func (c *conversation) converse(t *testing.T) {
	c.run(t, c.EmptyPast(c.Step(0, 3, false)))
	c.decode(t, 1, 1, 1, 2, 1, 1, 1, 3, 1)

	failing := c.Step(c.length(), 1, false)
	failing["pick"] = tensor.Of([]int64{0, 1, 2, decoderHeads}, decoderHeads)
	if _, err := c.stream.Run(t.Context(), failing); err == nil {
		t.Fatal("an index out of range did not fail the run")
	}
	c.compareCarried(t)

	c.decode(t, 236, 1, 1, 1, 1, 1, 1, 1, 1) // past the first capacity
	c.rewind(t, 7)
	c.decode(t, 1, 1)

	fork := c.fork(t)
	fork.rewind(t, 5)
	fork.decode(t, 1, 1)
	c.decode(t, 1, 1)
	fork.compareCarried(t)

	c.run(t, c.Step(c.length(), 1, true))
	c.run(t, c.Step(c.length(), 1, true))
	c.rewind(t, 0)
	c.decode(t, 2, 1)
	c.run(t, c.EmptyPast(c.Step(0, 5, false)))
	c.decode(t, 1)

	fork = c.fork(t)
	if err := c.stream.Reset(); err != nil {
		t.Fatal(err)
	}
	if _, err := c.stream.Run(t.Context(), c.Step(0, 1, false)); err == nil {
		t.Fatal("a stream ran without a past after a reset")
	}
	c.run(t, c.EmptyPast(c.Step(0, 5, false)))
	c.decode(t, 1)
	fork.decode(t, 1)
}
