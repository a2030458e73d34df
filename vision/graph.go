package vision

import (
	"errors"
	"fmt"
	"image"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Input gives a graph an image of any size as an input, and applies steps to it. The result is the tensor that
// [Normalise] makes, or else uint8 [height, width, channels]. Each run gets its image from [Feed].
func Input(g *graph.Graph, name string, format Format, steps ...Step) graph.Value {
	builder := bridge.BuilderOf(g)
	r, err := lower(format, steps)
	if err != nil {
		return bridge.Fail[graph.Value](builder, err)
	}
	return bridge.Build[graph.Value](builder, func(b *ir.Builder, _ []*ir.Value) *ir.Value {
		return r.emit(b, r.input(builder, name))
	})
}

// Feed sets, among the inputs of a run, those that [Input] declared under a name. They share the image's memory.
func Feed(in anylane.Tensors, name string, m image.Image) error {
	if in == nil {
		return errors.New("the map for the inputs is nil")
	}
	p, err := planesOf(m)
	if err != nil {
		return fmt.Errorf("the image %q: %w", name, err)
	}
	p.feed(in, name)
	return nil
}

// Apply applies steps to a value of a graph that is uint8 [height, width, channels], in Gray, RGB, BGR, RGBA or NRGBA.
func Apply(g *graph.Graph, x graph.Value, format Format, steps ...Step) graph.Value {
	return bridge.Build(bridge.BuilderOf(g), func(b *ir.Builder, in []*ir.Value) *ir.Value {
		r, err := lower(format, steps)
		x := in[0]
		isImage := format.isPacked() && x != nil && x.Rank() == 3 && x.Dim(2) == format.channels()
		if err == nil && !isImage {
			err = fmt.Errorf("the value is not an image in %v, as [height, width, channels]", format)
		}
		if err != nil {
			b.Fail(err)
			return nil
		}
		return r.emit(b, in[0])
	}, x)
}

// input declares the planes and their layout, and returns the first image.
func (r *lowering) input(builder *ir.ModelBuilder, name string) *ir.Value {
	b := builder.Builder()
	names := planeNames(name, r.source)
	sampling := len(planes{}.sampling)
	layout := builder.Input(layoutName(name),
		ir.Info{Type: tensor.Int64, Shape: ir.Shape{planeFields*len(names) + sampling}})
	part := func(first, count int) *ir.Value {
		return b.Add(ops.Slice{}, layout, ir.Ints(first), ir.Ints(first+count))
	}

	var all [3]*ir.Value
	for i, name := range names {
		channels := r.source.channels()
		if r.source.isFrame() {
			channels = i + 1 // luma, then interleaved chroma
		}
		bytes := builder.Input(name, ir.Info{Type: tensor.Uint8, Shape: ir.Shape{ir.Unknown}})
		all[i] = b.Add(imageops.FromStrided{Channels: channels}, bytes, part(planeFields*i, planeFields))
	}
	if r.decoder == nil {
		return all[0]
	}
	return b.Add(*r.decoder, all[0], all[1], all[2], part(planeFields*len(names), sampling))
}

// emit adds the primitives, starting from the image x.
func (r *lowering) emit(b *ir.Builder, x *ir.Value) *ir.Value {
	for _, op := range r.ops {
		x = b.Add(op, x)
	}
	if r.tensor != nil && !r.tensor.ChannelsLast {
		// This cancels against the transpose with which such a network starts. If not, the last step writes the planes.
		return b.Add(ops.Transpose{Perm: []int{0, 3, 1, 2}}, x)
	}
	return x
}
