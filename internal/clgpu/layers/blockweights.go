package layers

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"weak"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
	"github.com/x448/float16"
)

// These are fixed by block_weights.cl.
const (
	stepDepth                 = 8
	blockPanelQuads           = 8
	blockPanelWidth           = 4 * blockPanelQuads
	blockWeightsArgumentBytes = 6*4 + 8 + 4
)

const (
	// largestWeightExponent is where the gain puts the largest weight that a block can hold: within the range of half.
	largestWeightExponent = 14
	// minHalfScale is the smallest normal half. A column whose scales are all below it would lose digits.
	minHalfScale = 0x1p-14
)

// blockWeights are the constants of an ops.BlockQuantisedMatMul on a device, as block_weights.cl reads them.
type blockWeights struct {
	op        ops.BlockQuantisedMatMul
	columns   int
	symmetric bool        // every zero point is the middle code
	paramType tensor.Type // of the scales and the offsets
	gain      float64     // a power of two, by which the scales have been divided
	largest   float64     // a bound on the weights
	packed    backend.Operand
}

// newBlockWeights returns the largest form that weights may take.
func newBlockWeights(op ops.BlockQuantisedMatMul, columns int) *blockWeights {
	op.BlockSize = min(op.BlockSize, op.Depth)
	op.Int8Activations = false // no kernel takes that up
	return &blockWeights{op: op, columns: columns, paramType: tensor.Float32, gain: 1}
}

// checkBlockWeights takes the codes, the scales and the zero points.
func checkBlockWeights(d *clruntime.Device, op ops.BlockQuantisedMatMul, in []ir.Info) error {
	if slices.ContainsFunc(in, func(v ir.Info) bool { return v.Const.Len() == 0 }) {
		return errors.New("its weights are not constants")
	}
	w := newBlockWeights(op, in[0].Dim(0))
	if size := float64(w.panels()) * float64(w.codeBytes()+w.paramBytes()); size > float64(d.MaxAllocation()) {
		return fmt.Errorf("its weights take up to %.0f bytes, and %s allocates %d at once", size, d.Name(), d.MaxAllocation())
	}
	return nil
}

// packBlockWeights takes the same, and packs them once however many nodes share them. With wide set, it rounds no parameter.
func packBlockWeights(e *clruntime.Engine, op ops.BlockQuantisedMatMul, in []ir.Info, wide bool) (_ *blockWeights, err error) {
	w := newBlockWeights(op, in[0].Dim(0))
	codes, scales, zeroPoints := in[0].Const, ir.Elements[float32](in[1].Const), ir.Elements[float32](in[2].Const)
	w.chooseParams(scales, zeroPoints, e.Precision != backend.F32 && !wide)

	type key struct {
		codes, scales, zeroPoints weak.Pointer[tensor.Tensor]
		op                        ops.BlockQuantisedMatMul
		paramType                 tensor.Type
	}
	k := key{weak.Make(codes), weak.Make(in[1].Const), weak.Make(in[2].Const), w.op, w.paramType}
	w.packed, err = e.SharedConstant(k, func() *tensor.Tensor {
		packed := ir.Zeros(tensor.Uint8, w.panels()*(w.codeBytes()+w.paramBytes()))
		w.packCodes(packed.Bytes(), codes)
		w.packParams(packed.Bytes()[w.panels()*w.codeBytes():], scales, zeroPoints)
		return packed
	})
	return w, err
}

func (w *blockWeights) panels() int     { return intmath.CeilDiv(w.columns, blockPanelWidth) }
func (w *blockWeights) blockSteps() int { return intmath.CeilDiv(w.op.BlockSize, stepDepth) }
func (w *blockWeights) centre() float32 { return float32(int(1) << (w.op.Bits - 1)) }
func (w *blockWeights) kinds() int      { return 2 - kernels.Flag(w.symmetric) }

// steps returns those of a column, with the padding that tensor cores read.
func (w *blockWeights) steps() int {
	return intmath.RoundUp(w.op.Blocks()*w.blockSteps(), gemm.MaxK0/stepDepth)
}

// codeBytes and paramBytes return those of a panel.
func (w *blockWeights) codeBytes() int { return w.steps() * w.op.Bits * blockPanelWidth }
func (w *blockWeights) paramBytes() int {
	return w.op.Blocks() * w.kinds() * blockPanelWidth * ir.ElementSize(w.paramType)
}

// hasRegularBlocks reports whether step i starts at depth 8i, and a shift finds its block.
func (w *blockWeights) hasRegularBlocks() bool {
	return w.op.Blocks() == 1 || w.op.BlockSize == stepDepth*intmath.FloorPowerOfTwo(w.blockSteps())
}

// chooseParams finds the fewest bytes that hold the parameters. As two floats they are a third of what decoding reads.
func (w *blockWeights) chooseParams(scales, zeroPoints []float32, mayRound bool) {
	w.symmetric = true
	for i, scale := range scales {
		offset := w.centre() - zeroPoints[i]
		w.symmetric = w.symmetric && offset == 0
		w.largest = max(w.largest, math.Abs(float64(scale))*(float64(w.centre())+math.Abs(float64(offset))))
	}
	if !(w.largest > 0x1p-100 && w.largest < 0x1p100) {
		return
	}

	_, exponent := math.Frexp(w.largest)
	gain := math.Ldexp(1, exponent-largestWeightExponent)
	isHalf := func(v float32) bool { return float16.Fromfloat32(v).Float32() == v }
	for first := 0; first < len(scales); first += w.op.Blocks() {
		exact, largest := true, 0.0
		for i := first; i < first+w.op.Blocks(); i++ {
			offset := w.centre() - zeroPoints[i]
			if !w.symmetric && !isHalf(offset) && (!mayRound || math.Abs(float64(offset)) > float64(2*w.centre())) {
				return
			}
			scale := float64(scales[i]) / gain
			exact = exact && isHalf(float32(scale))
			largest = max(largest, math.Abs(scale))
		}
		if !exact && (!mayRound || largest < minHalfScale) {
			return
		}
	}
	w.paramType, w.gain = tensor.Float16, gain
}

func (w *blockWeights) packCodes(to []byte, codes *tensor.Tensor) {
	op := w.op
	perWord := 32 / op.Bits
	blockWords := w.blockSteps() * stepDepth / perWord
	pitch := codes.Shape()[1]
	for column := range w.columns {
		row := codes.Bytes()[column*pitch:]
		at := column/blockPanelWidth*w.codeBytes() + column%blockPanelWidth*4
		for start := 0; start < op.Depth; start += op.BlockSize {
			end := min(start+op.BlockSize, op.Depth)
			for k := start; k < start+blockWords*perWord; k += perWord {
				binary.LittleEndian.PutUint32(to[at:], w.word(row, k, min(k+perWord, end)))
				at += 4 * blockPanelWidth
			}
		}
	}
}

// word returns the codes of a row from first up to end, in the kernels' order.
func (w *blockWeights) word(row []byte, first, end int) (word uint32) {
	bits := w.op.Bits
	if (end-first)*bits == 32 && first*bits%8 == 0 {
		word = binary.LittleEndian.Uint32(row[first*bits/8:])
	} else {
		for k := end - 1; k >= first; k-- {
			word = word<<bits | uint32(w.op.QuantisedAt(row, k))
		}
	}

	// Bytes 1 and 2 change places, or else nibbles 1 and 4, and 3 and 6.
	mask, distance := uint32(0xFF00), 8
	if bits == 4 {
		mask, distance = 0xF0F0, 12
	}
	differences := (word ^ word>>distance) & mask
	return word ^ differences ^ differences<<distance
}

func (w *blockWeights) packParams(to []byte, scales, zeroPoints []float32) {
	put := func(at int, v float32) {
		if w.paramType == tensor.Float16 {
			binary.LittleEndian.PutUint16(to[2*at:], float16.Fromfloat32(v).Bits())
		} else {
			binary.LittleEndian.PutUint32(to[4*at:], math.Float32bits(v))
		}
	}

	blocks := w.op.Blocks()
	for column := range w.columns {
		for block := range blocks {
			at := (column/blockPanelWidth*blocks+block)*w.kinds()*blockPanelWidth + column%blockPanelWidth
			put(at, scales[column*blocks+block]/float32(w.gain))
			if !w.symmetric {
				put(at+blockPanelWidth, w.centre()-zeroPoints[column*blocks+block])
			}
		}
	}
}

// describe adds to a spec what block_weights.cl needs to know.
func (w *blockWeights) describe(s kernels.Spec, f *gemm.Family) kernels.Spec {
	s.Defines += fmt.Sprintf(" BITS=%d SYMMETRIC=%d CONVERTS_BYTES=%d", w.op.Bits, kernels.Flag(w.symmetric),
		kernels.Flag(f.ConvertsBytes))
	return s.WithOperand('P', w.paramType)
}

// addArguments adds WEIGHTS_LIST.
func (w *blockWeights) addArguments(l *clruntime.Launch) {
	paramQuadBytes := 4 * ir.ElementSize(w.paramType)
	l.Ints(w.op.BlockSize, w.blockSteps(), w.steps(), w.op.Blocks(), w.panels()*w.codeBytes()/paramQuadBytes)
	l.Float(w.gain)
	l.Operand(w.packed)
}
