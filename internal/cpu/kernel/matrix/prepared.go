package matrix

import (
	"slices"
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// A Prepared is a call of an integer kernel whose checks and loops have been gone through once, for an A and an output that
// may be anywhere. For a product of a few thousand multiply-adds, those take several times as long as the assembly does.
// It is never changed, so that threads may share it.
type Prepared struct {
	call             *Call // keeps alive all that the launches point at
	launches         []launch
	aBytes, outBytes int
}

// A launch is one call of the assembly. Its in and out count from the starts of A and of the output.
type launch struct {
	tile func(*tileArgs)
	args tileArgs
}

// CanPrepare reports whether the kernel is one that Prepare takes.
func (k *Kernel) CanPrepare() bool { return k.tiles != nil && k.C == I32 }

// standIn takes the place of A and of the output while a call is prepared. Nothing reads or writes it.
var standIn [64 << 10]byte

// Prepare checks a call that has no residual and no row sums, and keeps it. The call has no A, and its output only a pitch.
// The result is nil if the rows of either go backwards, or lie too far apart.
func (k *Kernel) Prepare(c *Call) *Prepared {
	out, rowBytes := &c.C, 4*k.Padded(c.Columns)
	if r := c.Requantise; r != nil {
		if r.Output != Requantised || r.ZeroPoints != nil {
			panic("matrix: a prepared call reads nothing but A that changes")
		}
		out, rowBytes = &r.Out, c.Columns
	}

	room := len(standIn)
	if !allWithin(c.Starts, room) || !allWithin(c.Taps, room) || out.Pitch < 0 || out.Pitch > room {
		return nil
	}
	p := &Prepared{
		call: c, aBytes: slices.Max(c.Starts) + slices.Max(c.Taps) + k.reach(c), outBytes: (len(c.Starts)-1)*out.Pitch + rowBytes,
	}
	if max(p.aBytes, p.outBytes) > room {
		return nil
	}

	c.A, out.Data, c.recording = standIn[:p.aBytes], standIn[:p.outBytes], p
	k.Multiply(c)
	for i := range p.launches {
		args := &p.launches[i].args
		args.in, args.out = args.in-kernel.Address(c.A), args.out-kernel.Address(out.Data)
	}
	return p
}

// launch runs some tiles of a height, or for Prepare notes them and moves on as the assembly would.
func (c *Call) launch(tile func(*tileArgs), height int) {
	if c.recording == nil {
		tile(&c.args)
	} else {
		c.recording.note(tile, &c.args, height)
	}
}

func (p *Prepared) note(tile func(*tileArgs), args *tileArgs, height int) {
	p.launches = append(p.launches, launch{tile, *args})
	args.starts += uintptr(args.tiles*height) * unsafe.Sizeof(int(0))
	args.out += uintptr(args.tiles * args.outStep)
	args.ahead, args.aheadStep = args.weights, 0
}

// Multiply computes the call for an A and an output. It overwrites a Call of the caller's, which the assembly needs.
func (p *Prepared) Multiply(own *Call, a, out []byte) {
	if len(a) < p.aBytes || len(out) < p.outBytes {
		panic("matrix: the operands of a product are smaller than their use")
	}
	own.A, own.C.Data = a, out // which keeps them alive and on the heap
	in, to := kernel.Address(a), kernel.Address(out)
	for i := range p.launches {
		l := &p.launches[i]
		own.args = l.args
		own.args.in, own.args.out = l.args.in+in, l.args.out+to
		l.tile(&own.args)
	}
}
