package vision

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math/bits"
	"sync"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A Pipeline is a list of steps, compiled for a format and a device. It is safe for many goroutines.
type Pipeline struct {
	recipe *recipe
	model  *anylane.Model
	onHost bool // so that a run leaves the gaps between the rows of its output alone
	// spares hold tensors for results that cannot go straight to their image. There is a pool for each power of two, so
	// that small images do not keep the tensor of a large one in use.
	spares [bits.UintSize]sync.Pool
}

// The names of a pipeline's ports.
const sourceName, pitchName, resultName = "image", "pitch", "result"

// Compile prepares steps for images in a format. The options are a model's, such as anylane.On and anylane.Threads.
func Compile(format Format, steps []Step, options ...anylane.Option) (_ *Pipeline, err error) {
	defer pages.Recover(&err)
	r, err := lower(format, steps)
	if err != nil {
		return nil, err
	}

	g := graph.New()
	d := bridge.BuilderOf(g)
	result := r.emit(d.Builder(), r.input(d, sourceName))
	if r.tensor == nil {
		result = d.Builder().Add(imageops.ToStrided{}, result, d.Input(pitchName, ir.Info{Type: tensor.Int64}))
	}
	d.Output(resultName, result)

	model, err := anylane.Compile(g, options...)
	if err != nil {
		return nil, err
	}
	_, onHost := backend.DriverOf(model).(cpu.Driver)
	return &Pipeline{recipe: r, model: model, onHost: onHost}, nil
}

// Close waits for the images in progress and releases the pipeline. One that is dropped without Close is released when
// the garbage collector finds it.
func (p *Pipeline) Close() error {
	if p == nil {
		return nil
	}
	return p.model.Close()
}

// Apply returns a new image, of the type that the last [Format] names. Its bounds start at (0, 0).
func (p *Pipeline) Apply(ctx context.Context, src image.Image) (image.Image, error) {
	from, size, err := p.measure(src)
	if err != nil {
		return nil, err
	}
	dst, err := blank(p.recipe.format, size)
	if err == nil {
		to, _ := packedPlane(dst)
		err = p.run(ctx, tensor.Of(to.pix, len(to.pix)), from, to.stride)
	}
	if err != nil {
		return nil, err
	}
	return dst, nil
}

// ApplyInto is Apply for a caller that has an image of the result's type and size. That may be a sub-image, around
// which nothing changes. It may also be src or overlap it, which costs a copy.
func (p *Pipeline) ApplyInto(ctx context.Context, dst, src image.Image) error {
	from, size, err := p.measure(src)
	if err != nil {
		return err
	}
	to, err := p.destination(dst, size)
	if err != nil {
		return fmt.Errorf("the destination: %w", err)
	}
	row := to.width * to.channels
	if (p.onHost || to.stride == row) && !from.overlap(to.pix) {
		return p.run(ctx, tensor.Of(to.pix, len(to.pix)), from, to.stride)
	}

	pool := &p.spares[bits.Len(uint(row*to.height))]
	spare, ok := pool.Get().(*tensor.Tensor)
	if !ok {
		spare = new(tensor.Tensor)
	}
	defer pool.Put(spare)
	if err := p.run(ctx, spare, from, row); err != nil {
		return err
	}
	for y := range to.height {
		copy(to.row(y), spare.Bytes()[y*row:])
	}
	return nil
}

// Tensor is Apply for steps that end with [Normalise].
func (p *Pipeline) Tensor(ctx context.Context, src image.Image) (*tensor.Tensor, error) {
	dst := new(tensor.Tensor)
	if err := p.TensorInto(ctx, dst, src); err != nil {
		return nil, err
	}
	return dst, nil
}

// TensorInto is Tensor for a caller that reuses the result. It grows dst if that is too small.
func (p *Pipeline) TensorInto(ctx context.Context, dst *tensor.Tensor, src image.Image) error {
	from, err := p.source(src)
	switch {
	case err != nil:
		return err
	case p.recipe.tensor == nil:
		return errors.New("the pipeline makes an image; end it with Normalise, or call Apply")
	case dst == nil:
		return errors.New("the destination is nil")
	}
	return p.run(ctx, dst, from, 0)
}

func (p *Pipeline) source(src image.Image) (planes, error) {
	if p == nil || p.recipe == nil {
		return planes{}, errors.New("the pipeline does not come from Compile")
	}
	from, err := planesOf(src)
	if err != nil {
		return from, fmt.Errorf("the image: %w", err)
	}
	if from.format != p.recipe.source {
		return from, fmt.Errorf("the image is %v, but the pipeline was compiled for %v", from.format, p.recipe.source)
	}
	return from, nil
}

// measure checks an image, and returns the size of the one that the steps make of it.
func (p *Pipeline) measure(src image.Image) (from planes, size image.Point, err error) {
	if from, err = p.source(src); err != nil {
		return from, size, err
	}
	if p.recipe.tensor != nil {
		return from, size, errors.New("the pipeline ends with Normalise; call Tensor")
	}
	shape, err := p.recipe.shape(from.all[0].height, from.all[0].width)
	if err != nil {
		return from, size, err
	}
	return from, image.Pt(shape[1], shape[0]), nil
}

func (p *Pipeline) destination(dst image.Image, size image.Point) (plane, error) {
	if err := checkBounds(dst); err != nil {
		return plane{}, err
	}
	to, ok := packedPlane(dst)
	switch {
	case !ok || FormatOf(dst) != p.recipe.format:
		return to, fmt.Errorf("a %T cannot hold the result, which is %v", dst, p.recipe.format)
	case dst.Bounds().Size() != size:
		return to, fmt.Errorf("it is %d×%d, but the result is %d×%d", to.width, to.height, size.X, size.Y)
	}
	err := to.trim()
	return to, err
}

func (p *Pipeline) run(ctx context.Context, result *tensor.Tensor, from planes, pitch int) error {
	in := anylane.Tensors{}
	if from.feed(in, sourceName); p.recipe.tensor == nil {
		in[pitchName] = tensor.Of([]int64{int64(pitch)})
	}
	return p.model.RunInto(ctx, in, anylane.Tensors{resultName: result})
}
