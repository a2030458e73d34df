package quantised

import (
	"encoding/binary"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// This file multiplies float32 by weights of 4 or 8 bits that have a scale and a zero point for each block of their depth,
// as ONNX Runtime's MatMulNBits does. The weights stay quantised in memory, which is what makes decoding fast.

const (
	// mostBlock bounds the blocks as they are packed, so that gemm.KC is a whole number of them. A longer one is cut up.
	mostBlock = 128
	// mostGEMVRows are multiplied by the quantised weights one by one. For more, dequantising the weights once costs less.
	mostGEMVRows = 2
)

var blockFormats = map[int]matrix.Format{4: matrix.BlockInt4, 8: matrix.BlockInt8}

// blockWeights are the packed weights of an ops.BlockQuantisedMatMul: whole panels, each as a matrix.BlockCall takes
// it.
type blockWeights struct {
	kernel        *matrix.Kernel
	depth         int
	block, blocks int // rows in a block, and blocks in a panel, of which the last is padded

	quantised          []uint32
	scales, zeroPoints []float32
	oneZeroPoint       bool      // and so there is just one row of them
	placeValues        []float32 // for a block
	codebook           []float32 // of an ops.CodebookMatMul
}

// packedBlock returns the rows of a packed block, which must fill whole 32-bit words, or 0 if none can.
func packedBlock(op ops.BlockQuantisedMatMul) int {
	for block := mostBlock; block*op.Bits >= 32; block /= 2 {
		if op.Blocks() > 1 && op.BlockSize%block == 0 {
			return block
		}
		// A single block may be padded, but not to twice its length unless it must be.
		if op.Blocks() == 1 && (block < 2*op.Depth || block*op.Bits == 32) {
			return block
		}
	}
	return 0
}

// CanPack reports whether the block-quantised weights of a node can be packed.
func CanPack(op ops.BlockQuantisedMatMul, n *ir.Node) bool {
	varies := func(v *ir.Value) bool { return v.Const.Len() == 0 }
	return packedBlock(op) > 0 && !slices.ContainsFunc(n.Inputs[1:ir.AsFused(n).AnchorInputs], varies)
}

// packBlocks takes a zero point for each block, or one for all.
func packBlocks(k *matrix.Kernel, op ops.BlockQuantisedMatMul, in []*ir.Value, zeroPoints []float32) *blockWeights {
	columns, pitch, scales := in[1].Dim(0), in[1].Dim(1), ir.Elements[float32](in[2].Const)
	p := &blockWeights{kernel: k, depth: op.Depth, block: packedBlock(op)}
	p.blocks, p.oneZeroPoint = task.CeilDiv(op.Depth, p.block), slices.Min(zeroPoints) == slices.Max(zeroPoints)
	for row := range p.block {
		p.placeValues = append(p.placeValues, k.PlaceValue(row))
	}

	width, words := task.RoundUp(columns, k.NR), p.blocks*p.block/k.KR
	p.quantised, p.scales = kernel.As[uint32](task.Aligned[float32](width*words)), task.Aligned[float32](width*p.blocks)
	if p.oneZeroPoint {
		p.zeroPoints = task.Aligned[float32](k.NR)
	} else {
		p.zeroPoints = task.Aligned[float32](len(p.scales))
	}
	task.Fill(p.zeroPoints, zeroPoints[0])

	padded := make([]byte, 4*words)
	for column := range columns {
		first, j := column/k.NR*k.NR, column%k.NR
		copy(padded, in[1].Const.Bytes()[column*pitch:][:pitch])
		for i := range words {
			p.quantised[first*words+i*k.NR+j] = binary.LittleEndian.Uint32(padded[4*i:])
		}
		for block := range p.blocks {
			to, from := first*p.blocks+block*k.NR+j, column*op.Blocks()+block*p.block/op.BlockSize
			p.scales[to] = scales[from]
			if !p.oneZeroPoint {
				p.zeroPoints[to] = zeroPoints[from]
			}
		}
	}
	return p
}

// blockSize implements table.
func (p *blockWeights) blockSize() int { return p.block }

// unpackColumn implements table.
func (p *blockWeights) unpackColumn(out *unpackedColumn, column int) {
	k := p.kernel
	first, j := column/k.NR*k.NR, column%k.NR
	for i := range out.scales {
		at := first*p.blocks + i*k.NR + j
		out.scales[i], out.zeroPoints[i] = p.scales[at], p.zeroPoints[0]
		if !p.oneZeroPoint {
			out.zeroPoints[i] = p.zeroPoints[at]
		}
	}

	words := p.quantised[first*p.blocks*p.block/k.KR+j:]
	if k.B.Bits() == 8 {
		task.CopyPlane(kernel.As[uint32](out.values), task.RowMajor(0), words, task.Plane{Column: k.NR}, 1, len(out.values)/4)
		return
	}
	for i := range len(out.values) / 8 {
		binary.LittleEndian.PutUint64(out.values[8*i:], spreadNibbles(words[i*k.NR]))
	}
}

// spreadNibbles gives each nibble a byte of its own.
func spreadNibbles(word uint32) uint64 {
	x := uint64(word)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	return (x | x<<4) & 0x0f0f0f0f0f0f0f0f
}

// call points the worker's call at some blocks of the panel that starts at a column.
func (p *blockWeights) call(w *task.Worker, column, first, blocks int) *matrix.BlockCall {
	c, at := &locals.Of(w).blocks, column*p.blocks+first*p.kernel.NR
	c.Blocks, c.Words, c.Codebook = blocks, p.block/p.kernel.KR, p.codebook
	c.Quantised, c.Scales, c.ZeroPoints = p.quantised[at*c.Words:], p.scales[at:], kernel.Matrix{Data: p.zeroPoints}
	if !p.oneZeroPoint {
		c.ZeroPoints = kernel.Matrix{Data: p.zeroPoints[at:], Pitch: p.kernel.NR}
	}
	return c
}

// A table is block-quantised weights in one of their two packings: *blockWeights or *dotWeights.
type table interface {
	blockSize() int // as it is packed
	unpackColumn(out *unpackedColumn, column int)
}

// prepackTable packs the constants that follow a node's first input, unless another node has had them packed in the same way.
func prepackTable(e *task.Engine, op ops.BlockQuantisedMatMul, in []*ir.Value) table {
	key := task.KeyOf(op, in[1].Const, in[2].Const, in[3].Const)
	if canDot(op, in) {
		return task.Share(e, key, func() *dotWeights { return packForDot(e.Matrix[dotFormats[op.Bits]], op, in) })
	}
	return task.Share(e, key, func() *blockWeights {
		return packBlocks(e.Matrix[blockFormats[op.Bits]], op, in, ir.Elements[float32](in[3].Const))
	})
}

// PrepareBlocks readies an ops.BlockQuantisedMatMul.
func PrepareBlocks(e *task.Engine, n *ir.Node) backend.Operator {
	op, columns := ir.AsFused(n).Anchor.(ops.BlockQuantisedMatMul), n.Inputs[1].Dim(0)
	shape, weights := ir.Shape{op.Depth, columns}, prepackTable(e, op, n.Inputs)
	if weights, ok := weights.(*dotWeights); ok {
		epilogue := elementwise.SplitEpilogue(n, columns)
		return productOperator(e, shape, epilogue, newDotProduct(weights, epilogue.Bias).emit)
	}
	return productOperator(e, shape, elementwise.WholeEpilogue(n), weights.(*blockWeights).emit)
}

// PrepareCodebook readies an ops.CodebookMatMul.
func PrepareCodebook(e *task.Engine, n *ir.Node) backend.Operator {
	op, in := ir.AsFused(n).Anchor.(ops.CodebookMatMul), n.Inputs
	weights := task.Share(e, task.KeyOf(op, in[1].Const, in[2].Const), func() *blockWeights {
		p := packBlocks(e.Matrix[matrix.BlockCodebook], op.Layout(), in, []float32{0})
		p.codebook = slices.Clone(op.Codebook[:])
		return p
	})
	return productOperator(e, ir.Shape{op.Depth, in[1].Dim(0)}, elementwise.WholeEpilogue(n), weights.emit)
}

// productOperator returns the operator that multiplies by packed weights of a shape.
func productOperator(
	e *task.Engine, weights ir.Shape, epilogue *elementwise.Epilogue,
	emit func(*task.Engine, backend.Builder, gemm.Input, elementwise.Output),
) backend.Operator {
	right := ir.Dense(weights)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		result, err := ops.MatMul{}.Infer([]ir.Info{in[0].Info(), {Type: tensor.Float32, Shape: right.Shape}})
		if err != nil {
			return err
		}
		anchor := elementwise.Anchor{Shape: result[0].Shape, Reshapers: gemm.MatMulReshapers(in[0].View, right)}
		anchor.Emit = func(output elementwise.Output, reshaper int) {
			emit(e, b, gemm.MatMulInput(in[0], right, anchor.Shape, reshaper), output)
		}
		return epilogue.Plan(e, b, in, out[0], anchor)
	}
	reads := epilogue.InputLayouts(backend.InnerContiguous, backend.Prepacked, backend.Prepacked, backend.Prepacked)
	return backend.Operator{InputLayouts: reads, OutputLayout: backend.InnerContiguous, Plan: plan}
}

// emit chooses the format by all the rows, so that the results do not depend on how they are divided.
func (p *blockWeights) emit(e *task.Engine, b backend.Builder, in gemm.Input, out elementwise.Output) {
	product := &gemm.Product{Input: in, Output: out, Blocking: gemm.Blocking{MC: gemm.MostRows, Cost: p.depth}}
	var scratch int
	if out.Out.Shape.Dim(-2) <= mostGEMVRows {
		product.Kernel, product.Depth = p.kernel, []gemm.DepthBlock{{}}
		product.Format = &blockGEMV{weights: p, out: &product.Output.Out}
		scratch = p.kernel.NR + p.blocks*(p.block+1)
	} else {
		product.Kernel, product.NC = e.Matrix[matrix.Float32], p.kernel.NR
		product.Depth = gemm.SplitDepth(matrix.F32, []int{0}, p.depth, p.block)
		product.Format = &blockGEMM{gemm.Direct{Kernel: product.Kernel}, p, &product.Output.Out}
		scratch = (gemm.KC + 1) * product.Kernel.NR
	}
	step := product.Step(e)
	step.Scratch = scratch
	b.Emit("block-quantised gemm", step)
}

// blockGEMV is the gemm.Format that multiplies each row by the quantised weights. Its scratch holds the results of a panel,
// then the row as the kernel wants it, then that row's sums.
type blockGEMV struct {
	gemm.Direct
	weights *blockWeights
	out     *backend.Operand
}

func (f *blockGEMV) Multiply(w *task.Worker, c *matrix.Call, chunk task.Block) {
	p, nr, out := f.weights, f.weights.kernel.NR, w.FloatBlock(f.out, chunk)
	results, a, sums := w.Scratch[:nr], w.Scratch[nr:][:p.blocks*p.block], w.Scratch[nr+p.blocks*p.block:]
	for row, start := range c.Starts {
		clear(a[copy(a, kernel.As[float32](c.A[start:])[:p.depth]):])
		r, blocks := &w.Rows, kernel.Matrix{Data: a, Pitch: p.block}
		r.Out, r.In[0], r.Rows, r.Columns, r.X = kernel.Matrix{Data: sums, Pitch: 1}, blocks, p.blocks, p.block, -1
		w.Vector.MapRows(vector.RowSum, r)
		r.Out, r.In[1] = blocks, kernel.Matrix{Data: p.placeValues}
		w.Vector.Map(vector.Mul, r)

		for column := 0; column < chunk.Columns; column += nr {
			panel := p.call(w, chunk.Column+column, 0, p.blocks)
			panel.A, panel.NegatedSums, panel.Out = a, sums, kernel.Matrix{Data: results}
			p.kernel.MultiplyBlocks(panel)
			copy(out.Row(row, chunk.Columns)[column:], results)
		}
	}
}

// blockGEMM is the gemm.Format that dequantises one depth block of one panel into the scratch, and multiplies all the rows
// by that with the float32 kernel.
type blockGEMM struct {
	gemm.Direct
	weights *blockWeights
	out     *backend.Operand
}

func (f *blockGEMM) BeginChunk(w *task.Worker, c *matrix.Call, chunk task.Block) {
	c.Bias, c.C = gemm.Zeros(), w.ByteBlock(f.out, chunk)
	c.Residual, c.Clamp, c.Requantise = kernel.Bytes{}, kernel.Clamp{}, nil
}

func (f *blockGEMM) Multiply(w *task.Worker, c *matrix.Call, chunk task.Block) {
	p := f.weights
	panel := p.call(w, chunk.Column, c.Skip/p.block, task.CeilDiv(c.Depth, p.block))
	panel.Out = kernel.Matrix{Data: w.Scratch, Pitch: f.Kernel.Padded(chunk.Columns)}
	p.kernel.Dequantise(panel)

	c.B, c.Skip = gemm.PanelsOf(w.Scratch, c.Depth), 0
	f.Kernel.Multiply(c)
}
