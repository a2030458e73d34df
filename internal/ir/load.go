package ir

import (
	"context"
	"io"
	"slices"
	"unsafe"

	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
	"github.com/x448/float16"
)

// A Load is what the stages of one load share. The zero Load is never cancelled, and keeps its constants on the heap.
type Load struct {
	Context context.Context
	// Scratch holds the large constants that the stages make. It is nil when the graph outlives the load.
	Scratch *pages.Scratch
	Choice  ImportChoice
	// Multiply folds large products of constants. If it is nil, those stay in the graph.
	Multiply Multiplier
}

// A Multiplier sets out to the product of a [..., K] and b [K, N], on the host's vector units. All three are float32, and have
// elements.
type Multiplier func(ctx context.Context, out, a, b *tensor.Tensor) error

// Again returns a later load of the same source.
func (l Load) Again(ctx context.Context, scratch *pages.Scratch) Load {
	return Load{Context: ctx, Scratch: scratch, Multiply: l.Multiply}
}

// Ctx returns the context, which is never nil.
func (l Load) Ctx() context.Context {
	if l.Context == nil {
		return context.Background()
	}
	return l.Context
}

// Err returns the context's error. Each stage asks at least once for each node.
func (l Load) Err() error { return l.Ctx().Err() }

// NewTensor returns zeros, which may last only as long as the load.
func (l Load) NewTensor(typ tensor.Type, shape ...int) *tensor.Tensor {
	size, _ := tensor.Size(typ, shape...)
	if data := l.Scratch.Allocate(size); data != nil {
		return tensor.OfBytes(typ, data, shape...)
	}
	t := Zeros(typ, shape...)
	pages.AdviseHugePages(t.Bytes())
	return t
}

// Float32 returns a copy of t as float32. It is incomplete if the load is cancelled. After References.MarkLastRead, it
// frees t as it goes.
func (l Load) Float32(t *tensor.Tensor) (*tensor.Tensor, error) {
	single := l.NewTensor(tensor.Float32, t.Shape()...)
	to := Elements[float32](single)
	for data := range slices.Chunk(t.Bytes(), pages.ResidentWindow) {
		if err := l.Err(); err != nil {
			return single, err
		}

		part := Borrow(t.Type(), data, len(data)/ElementSize(t.Type()))
		switch t.Type() {
		case tensor.Float16:
			for i, half := range Elements[float16.Float16](part) {
				to[i] = half.Float32()
			}
		case tensor.BFloat16:
			for i, v := range Elements[tensor.BF16](part) {
				to[i] = v.Float32()
			}
		case tensor.Float32:
			copy(to, Elements[float32](part))
		default:
			convert(to, ToFloat64(part))
		}
		to = to[part.Len():]
		pages.MarkRead(data)
		pages.Discard(data)
	}
	return single, nil
}

// Reader returns a reader that fails once the load is cancelled.
func (l Load) Reader(r io.Reader) io.Reader { return cancellable{l, r} }

type cancellable struct {
	load Load
	from io.Reader
}

func (c cancellable) Read(into []byte) (int, error) {
	if err := c.load.Err(); err != nil {
		return 0, err
	}
	return c.from.Read(into[:min(len(into), pages.ResidentWindow)])
}

// References counts the references to the memory of each constant, and frees scratch memory with its last one. Constants
// that share scratch memory, such as a weight and its reshape, share all of it, and so the first byte identifies it.
type References struct {
	scratch *pages.Scratch
	counts  map[*byte]int
	bytes   int // in all the constants that have a reference
	peak    int // of bytes
}

// References counts those of g, and frees the scratch memory to which it has none.
func (l Load) References(g *Graph) *References {
	r := &References{scratch: l.Scratch, counts: map[*byte]int{}}
	g.EachUse(r.Add)
	l.Scratch.FreeUnless(func(first *byte) bool { return r.counts[first] > 0 })
	return r
}

// Add counts a reference to v, if it is a constant that could be in scratch memory.
func (r *References) Add(v *Value) {
	if len(v.Const.Bytes()) < pages.LeastScratch {
		return
	}
	first := unsafe.SliceData(v.Const.Bytes())
	r.counts[first]++
	if r.counts[first] == 1 {
		r.bytes += len(v.Const.Bytes())
		r.peak = max(r.peak, r.bytes)
	}
}

// Drop undoes Add.
func (r *References) Drop(v *Value) {
	if len(v.Const.Bytes()) < pages.LeastScratch {
		return
	}
	first := unsafe.SliceData(v.Const.Bytes())
	r.counts[first]--
	if r.counts[first] == 0 {
		r.bytes -= len(v.Const.Bytes())
		r.scratch.Free(v.Const.Bytes())
	}
}

// MarkLastRead lets the holder of the only reference to v free it while reading it; see pages.Discard. That takes time,
// and so it is only for a constant whose second copy would add over an eighth to the peak of the load.
func (r *References) MarkLastRead(v *Value) {
	data := v.Const.Bytes()
	isDominant := len(data) > max(pages.ResidentWindow, r.peak/8)
	if isDominant && r.counts[unsafe.SliceData(data)] == 1 {
		r.scratch.MarkLastRead(data)
	}
}

// EachUse visits the outputs of g and the inputs of its nodes, in nested graphs too, once for each use.
func (g *Graph) EachUse(visit func(*Value)) {
	for _, n := range g.Nodes {
		n.EachUse(visit)
	}
	for _, v := range g.Outputs {
		visit(v)
	}
}

// EachUse visits the inputs that n has, and the uses in its nested graphs.
func (n *Node) EachUse(visit func(*Value)) {
	for _, v := range n.Inputs {
		if v != nil {
			visit(v)
		}
	}
	if nesting, ok := n.Op.(ControlFlow); ok {
		for _, inner := range nesting.Subgraphs() {
			inner.EachUse(visit)
		}
	}
}
