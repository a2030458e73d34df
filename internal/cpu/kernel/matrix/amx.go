package matrix

import (
	"runtime"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
)

// Intel's Advanced Matrix Extensions multiply whole registers, called tiles, of 16 rows of 64 bytes. The rows of a tile lie a
// pitch apart, and there are no partial ones, so that its formats have a call of their own. Their panels are as any others.

const (
	tileRows, tileRowBytes = 16, 64

	// AMXRows is the most rows of a call. Its depth is a multiple of AMXDepthStep bytes.
	AMXRows, AMXDepthStep = 2 * tileRows, tileRowBytes
	amxColumns            = 2 * tileRowBytes / 4
)

// AMXPadded rounds a count of rows up to those that a call reads and writes.
func AMXPadded(rows int) int { return (rows + tileRows - 1) &^ (tileRows - 1) }

// An AMXCall is the operands of C[i][j] = Bias[j] + Σ over k of A[i][k] · B[k][j]. It is fastest if rows start on cache lines.
type AMXCall struct {
	A             kernel.Bytes
	B             Panels
	Bias          []byte // in the type of C, and padded as a panel is
	C             kernel.Bytes
	Rows, Columns int
	Next          []byte // weights to prefetch meanwhile, or nil

	args amxArgs
}

// amxArgs is what the assembly reads, with distances in bytes.
type amxArgs struct {
	a, lowerA, b, bias, c, ahead uintptr
	aPitch, cPitch, lowerC       int
	panels, steps, aheadStep     int
}

type amxKernels struct {
	configure, release func(*amxArgs)
	multiply           [2]func(*amxArgs) // by tiles of rows
}

// isOnTiles reports whether the kernel runs on the processor's tiles, and not in Go.
func (k *Kernel) isOnTiles() bool { return k.amx != nil && isa.PermitAMX() }

// BeginAMX comes before some calls of MultiplyOnAMX, and EndAMX after them. The tiles belong to the thread, which is therefore
// kept from other goroutines meanwhile.
func (k *Kernel) BeginAMX() {
	if k.isOnTiles() {
		runtime.LockOSThread()
		k.amx.configure(nil)
	}
}

// EndAMX undoes BeginAMX.
func (k *Kernel) EndAMX() {
	if k.isOnTiles() {
		k.amx.release(nil)
		runtime.UnlockOSThread()
	}
}

// MultiplyOnAMX computes a call, which has at least one row, column and depth step.
func (k *Kernel) MultiplyOnAMX(c *AMXCall) {
	p, rows, width, depth := &c.args, AMXPadded(c.Rows), k.Padded(c.Columns), c.B.Depth*k.B.Size()
	if rows > AMXRows || depth%AMXDepthStep != 0 || len(c.B.Data) < depth*width || len(c.Bias) < biasSize*width {
		panic("matrix: the operands of a product are smaller than their use")
	}
	p.a, p.aPitch = c.A.Address(rows, depth), c.A.Pitch
	p.c, p.cPitch = c.C.Address(rows, 4*width), c.C.Pitch
	if !k.isOnTiles() {
		c.multiplyInGo(k.Format, rows, width, depth)
		return
	}

	p.lowerA, p.lowerC = p.a+uintptr(tileRows*p.aPitch), tileRows*p.cPitch
	p.b, p.bias, p.ahead = kernel.Address(c.B.Data), kernel.Address(c.Bias), kernel.Address(c.Next)
	p.panels, p.steps = width/amxColumns, depth/AMXDepthStep
	const linePair = 128
	p.aheadStep = min(len(c.Next)/(p.panels*p.steps), AMXDepthStep*amxColumns) &^ (linePair - 1)
	k.amx.multiply[rows/tileRows-1](p)
}

// A tile is a register of the Go version, which has the instructions that the assembly uses.
type tile [tileRows][tileRowBytes / 4]uint32

func (t *tile) load(from []byte, pitch int) {
	for i := range t {
		copy(kernel.As[byte](t[i][:]), from[i*pitch:][:tileRowBytes])
	}
}

func (t *tile) store(to []byte, pitch int) {
	for i := range t {
		copy(to[i*pitch:][:tileRowBytes], kernel.As[byte](t[i][:]))
	}
}

// addByteProduct is TDPBUSD.
func (t *tile) addByteProduct(unsigned, signed *tile) {
	for i := range t {
		for k, x := range kernel.As[byte](unsigned[i][:]) {
			weights := kernel.As[int8](signed[k/4][:])[k%4:]
			for j := range t[i] {
				t[i][j] += uint32(int32(x) * int32(weights[4*j]))
			}
		}
	}
}

// addPairProduct is TDPBF16PS.
func (t *tile) addPairProduct(a, b *tile) {
	for i := range t {
		sums := kernel.As[float32](t[i][:])
		for k, pair := range a[i] {
			for j := range sums {
				sums[j] += pairProduct(pair, b[k][j])
			}
		}
	}
}

// multiplyInGo takes the depth in bytes.
func (c *AMXCall) multiplyInGo(format Format, rows, width, depth int) {
	const tileColumns, panelPitch = tileRowBytes / 4, 4 * amxColumns
	var sums, a, b tile
	for column := 0; column < width; column += tileColumns {
		weights := c.B.Data[column/amxColumns*amxColumns*depth+4*(column%amxColumns):]
		for row := 0; row < rows; row += tileRows {
			sums.load(c.Bias[4*column:], 0)
			for k := 0; k < depth; k += AMXDepthStep {
				a.load(c.A.Data[row*c.A.Pitch+k:], c.A.Pitch)
				b.load(weights[k*amxColumns:], panelPitch)
				if format == Int8AMX {
					sums.addByteProduct(&a, &b)
				} else {
					sums.addPairProduct(&a, &b)
				}
			}
			sums.store(c.C.Data[row*c.C.Pitch+4*column:], c.C.Pitch)
		}
	}
}

func newAMXFallback(format Format, a, b, c Element) Kernel {
	k := newFallback(format, a, b, c, nil)
	k.MR, k.NR, k.ColumnStep, k.KR = AMXRows, amxColumns, amxColumns, 4/b.Size()
	return k
}
