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
	lowering *lowering
	model    *anylane.Model
	onHost   bool // it runs on the CPU, which leaves the gaps between the rows of its output alone
	// staging has tensors for results that cannot go straight to their image. There is a pool for each power of two, so
	// that small images do not keep the tensor of a large one in use.
	staging [bits.UintSize]sync.Pool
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
	builder := bridge.BuilderOf(g)
	result := r.emit(builder.Builder(), r.input(builder, sourceName))
	if r.tensor == nil {
		result = builder.Builder().Add(imageops.ToStrided{}, result,
			builder.Input(pitchName, ir.Info{Type: tensor.Int64}))
	}
	builder.Output(resultName, result)

	model, err := anylane.Compile(g, options...)
	if err != nil {
		return nil, err
	}
	_, onHost := backend.DriverOf(model).(cpu.Driver)
	return &Pipeline{lowering: r, model: model, onHost: onHost}, nil
}

// Close waits for the images in progress and releases the pipeline. One that is dropped without Close is released when
// the garbage collector finds it.
func (p *Pipeline) Close() error {
	if p == nil {
		return nil
	}
	return p.model.Close()
}

// Reason is [anylane.Model.Reason] for the pipeline.
func (p *Pipeline) Reason() string {
	if p == nil {
		return ""
	}
	return p.model.Reason()
}

// Apply returns a new image, of the type that the last [Format] names. Its bounds start at (0, 0).
func (p *Pipeline) Apply(ctx context.Context, src image.Image) (image.Image, error) {
	from, size, err := p.resultSize(src)
	if err != nil {
		return nil, err
	}
	dst, err := newImage(p.lowering.format, size)
	if err != nil {
		return nil, err
	}
	to, _ := packedPlane(dst)
	if err := p.run(ctx, tensor.Of(to.pix, len(to.pix)), from, to.stride); err != nil {
		return nil, err
	}
	return dst, nil
}

// ApplyInto is Apply for a caller that has an image of the result's type and size. That may be a sub-image, around
// which nothing changes. It may also be src or overlap it, which costs a copy.
func (p *Pipeline) ApplyInto(ctx context.Context, dst, src image.Image) error {
	from, size, err := p.resultSize(src)
	if err != nil {
		return err
	}
	to, err := p.destination(dst, size)
	if err != nil {
		return fmt.Errorf("the destination: %w", err)
	}
	row := to.width * to.channels
	keepsGaps := p.onHost || to.stride == row
	if keepsGaps && !from.overlaps(to.pix) {
		return p.run(ctx, tensor.Of(to.pix, len(to.pix)), from, to.stride)
	}

	pool := &p.staging[bits.Len(uint(row*to.height))]
	staged, ok := pool.Get().(*tensor.Tensor)
	if !ok {
		staged = new(tensor.Tensor)
	}
	defer pool.Put(staged)
	if err := p.run(ctx, staged, from, row); err != nil {
		return err
	}
	for y := range to.height {
		copy(to.row(y), staged.Bytes()[y*row:])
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
	case p.lowering.tensor == nil:
		return errors.New("the pipeline makes an image; end it with Normalise, or call Apply")
	case dst == nil:
		return errors.New("the destination is nil")
	}
	return p.run(ctx, dst, from, 0)
}

// source checks that the pipeline can take an image, and returns its planes.
func (p *Pipeline) source(src image.Image) (planes, error) {
	if p == nil || p.lowering == nil {
		return planes{}, errors.New("the pipeline does not come from Compile")
	}
	from, err := planesOf(src)
	if err != nil {
		return from, fmt.Errorf("the image: %w", err)
	}
	if from.format != p.lowering.source {
		return from, fmt.Errorf("the image is %v, but the pipeline was compiled for %v", from.format, p.lowering.source)
	}
	return from, nil
}

// resultSize checks an image, and returns the size of the one that the steps make of it.
func (p *Pipeline) resultSize(src image.Image) (from planes, size image.Point, err error) {
	if from, err = p.source(src); err != nil {
		return from, size, err
	}
	if p.lowering.tensor != nil {
		return from, size, errors.New("the pipeline ends with Normalise; call Tensor")
	}
	shape, err := p.lowering.shape(from.all[0].height, from.all[0].width)
	if err != nil {
		return from, size, err
	}
	return from, image.Pt(shape[1], shape[0]), nil
}

// destination checks that an image can hold a result of the given size, and returns its memory.
func (p *Pipeline) destination(dst image.Image, size image.Point) (plane, error) {
	if err := checkBounds(dst); err != nil {
		return plane{}, err
	}
	to, ok := packedPlane(dst)
	switch {
	case !ok || FormatOf(dst) != p.lowering.format:
		return to, fmt.Errorf("a %T cannot hold the result, which is %v", dst, p.lowering.format)
	case dst.Bounds().Size() != size:
		return to, fmt.Errorf("it is %d×%d, but the result is %d×%d", to.width, to.height, size.X, size.Y)
	}
	err := to.trim()
	return to, err
}

// run computes the result. If that is an image, its rows are written pitch bytes apart.
func (p *Pipeline) run(ctx context.Context, result *tensor.Tensor, from planes, pitch int) error {
	in := anylane.Tensors{}
	from.feed(in, sourceName)
	if p.lowering.tensor == nil {
		in[pitchName] = tensor.Of([]int64{int64(pitch)})
	}
	return p.model.RunInto(ctx, in, anylane.Tensors{resultName: result})
}
