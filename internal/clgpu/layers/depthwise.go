package layers

import (
	"context"
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// filtersLast turns depthwise weights [filters, kernel..., 1] into what the kernel reads.
func filtersLast(rank int) []int { return append(ir.Iota(rank)[1:], 0) }

// uploadDepthwiseWeights places constant depthwise weights on the device. They are too few to be worth keeping as
// halves.
func uploadDepthwiseWeights(e *clruntime.Engine, w *tensor.Tensor) (*PackedWeights, error) {
	taps, err := ref.Eval(context.Background(), ops.Transpose{Perm: filtersLast(len(w.Shape()))}, w)
	if err != nil {
		return nil, err
	}
	uploaded, err := e.UploadConstant(taps[0])
	return &PackedWeights{Operand: uploaded, format: gemm.Config{Depthwise: true}}, err
}

const (
	// maxUnrolledSide is that of ConvNeXt's windows, the largest in common use.
	maxUnrolledSide = 7
	// maxFloatTaps is how many products of differences of bytes a float32 sums exactly.
	maxFloatTaps = (1 << 24) / (255 * 255)
)

// A depthwise is a depthwise convolution for one set of shapes.
type depthwise struct {
	ProductOperands // Left is [1, 1, pixels, channels], and Right the weights as [taps..., filters]
	// zeroPoints are those of the input and of the weights, if they are quantised.
	zeroPoints []backend.Operand
	asymmetric bool
}

// depthwiseOf takes a convolution's operands, and its weights if they have not been uploaded.
func (p *product) depthwiseOf(b backend.Builder, j ProductOperands, w backend.Operand) depthwise {
	if p.weights != nil {
		j.Right = p.weights.Operand
	} else {
		j.Right = b.ToLayout(w.With(w.Permute(filtersLast(len(w.Shape)))), backend.Dense)
	}
	return depthwise{ProductOperands: j}
}

func (d depthwise) problem() gemm.Problem {
	last := len(d.ResultShape) - 1
	channels := d.Left.Shape[3]
	return gemm.Problem{
		Batch: channels, Rows: d.ResultShape[:last].Len(), Columns: d.ResultShape[last] / channels, Channels: 1,
		Window: d.Window, Left: clruntime.StorageType(d.Left), Right: clruntime.StorageType(d.Right), Constant: true,
	}
}

// planDepthwise emits the tuned or the default config. Only floating-point layers are tuned.
func (p *product) planDepthwise(b clruntime.Emitter, d depthwise) {
	q := d.problem()
	format := p.Family.WeightFormat(q)
	m := p.Family.Choose(q, format, &p.CL.Info)
	if d.zeroPoints == nil {
		if tuned, ok := p.Tuning.Lookup(q); ok {
			m = tuned
		}
	}

	var prebuild []*clcache.Program
	if p.shapes.varies() {
		for other := range p.reachable(q, p.Family.RulesFor(q, format, &p.CL.Info)) {
			prebuild = append(prebuild, p.outputPrograms(p.depthwiseSpec(d, d.fitted(other)), d.ProductOperands, 0, false)...)
		}
	}
	p.emitDepthwise(clruntime.Prebuilder{Emitter: b, Prebuild: prebuild}, d, m)
}

// aligned reports whether each filter has a channel of its own, and both can be read in quads.
func (d depthwise) aligned() bool {
	return d.problem().Columns == 1 && strided.InQuads(d.Left.View) && strided.InQuads(d.Right.View)
}

// fitted cuts a config's block down to two pixels where each takes more registers or instructions than usual.
func (d depthwise) fitted(m gemm.Config) gemm.Config {
	quantisedWide := d.zeroPoints != nil && (d.Window.Axes[0].Stride > 1 || d.Window.Axes[0].Size > 3)
	if quantisedWide || !d.aligned() {
		m.M0 = min(m.M0, 2)
	}
	return m
}

func (p *product) depthwiseSpec(d depthwise, m gemm.Config) kernels.Spec {
	w := d.Window
	size, stride, height := 0, 0, 0
	if w.SharesInputs() && d.aligned() {
		size, stride = w.Axes[0].Size, w.Axes[0].Stride
	}
	isSquare := w.Axes[0].Size == w.Axes[1].Size && !w.Volume && !w.Transposed
	if !p.Family.Specialised() && isSquare && w.Axes[0].Size <= maxUnrolledSide && d.aligned() {
		height = w.Axes[1].Size
	}

	sum := "float"
	if d.zeroPoints != nil && w.Taps() > maxFloatTaps {
		sum = "int"
	}

	defines := fmt.Sprintf("%s SIZE=%d STRIDE=%d HEIGHT=%d ALIGNED=%d X_IMAGE=%d QUANTISED=%d ASYMMETRIC=%d SUM=%s",
		blockDefines(m, w), size, stride, height, kernels.Flag(d.aligned()),
		kernels.Flag(d.aligned() && p.readsImage(d.Left, m)), kernels.Flag(d.zeroPoints != nil),
		kernels.Flag(d.asymmetric), sum)
	s := kernels.Spec{Kernel: "depthwise", Defines: defines, PackedArguments: p.Family.PackArguments}
	return s.WithOperand('X', clruntime.StorageType(d.Left)).WithOperand('W', clruntime.StorageType(d.Right))
}

func (p *product) emitDepthwise(b clruntime.Emitter, d depthwise, m gemm.Config) {
	m = d.fitted(m)
	m.LeftImage = d.aligned() && p.readsImage(d.Left, m)
	o := p.planOutput(b, p.depthwiseSpec(d, m), d.ProductOperands, 0, 1)
	var padding backend.Operand
	if d.zeroPoints != nil {
		padding = p.zeroPointPixel(b, d.Left, d.zeroPoints[0])
	} else if !m.LeftImage {
		padding = zeros(b, d.Left)
	}

	out := withAllAxes(o.out)
	l := o.newBlockLaunch(p.Engine, m, d.Window, out[0].Shape)
	l.Ints(d.problem().Columns)
	if m.LeftImage {
		l.ArenaImage(d.Left)
		l.ZeroPixel(d.Left)
	} else {
		l.Operand(d.Left)
		l.Operand(padding)
	}
	l.Ints(d.Left.Strides[2])
	l.Operand(d.Right)

	name := m.String()
	if d.zeroPoints != nil {
		name = "integer_depthwise"
		if !d.asymmetric { // so that it is not read
			d.zeroPoints[1].Buffer = nil
		}
		l.Operand(d.zeroPoints[1])
		l.Ints(kernels.Flag(d.zeroPoints[1].Shape.Len() > 1))
	}
	o.addEpilogue(l, out)
	b.Emit(name, l)
	p.emitSeparateEpilogue(b, "elementwise", d.ProductOperands, o)
}
