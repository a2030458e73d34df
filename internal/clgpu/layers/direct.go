package layers

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
)

// A leftForm is how gemm_direct.cl gets its left operand.
type leftForm struct {
	padded, quadPixels bool // it is copied first by padRows, or by padLines
	quads, image       bool // it can be read so
}

func (p *product) leftFormOf(j ProductOperands, q gemm.Problem, m gemm.Config) leftForm {
	image := m.LeftImage && p.ArenaImages() && j.Left.Buffer != nil
	// A window reads each pixel so often that it pays to copy an input of the model to where it has an image.
	needsArena := image && q.Window.Exists() && !p.HasArenaImage(j.Left) && p.fitsPadded(j, m)
	if m.Right.IsPacked() && (needsArena || p.padsLeft(j, m)) {
		return leftForm{padded: true, quadPixels: p.hasQuadPixels(q), quads: true, image: image}
	}
	quads := m.Left.IsPacked() || !p.shapes.channelsVary && strided.InQuads(j.Left.View)
	return leftForm{quads: quads, image: p.readsImage(j.Left, m)}
}

// readsImage reports whether a config reads an input through an image.
func (p *product) readsImage(x backend.Operand, m gemm.Config) bool {
	return m.LeftImage && !p.shapes.channelsVary && strided.InQuads(x.View) && p.HasArenaImage(x)
}

// directSpec returns the spec of gemm_direct.cl, without its epilogue.
func (p *product) directSpec(j ProductOperands, q gemm.Problem, m gemm.Config) kernels.Spec {
	left := p.leftFormOf(j, q, m)
	channels, lanes := q.Channels, 4
	if left.padded {
		channels = intmath.RoundUp(channels, 4)
	}
	if left.quadPixels {
		lanes = q.Channels
	}

	rightQuads := m.Right.IsPacked() || !p.shapes.columnsVary && strided.InQuads(strided.Transposed(j.Right).View)
	if !rightQuads && !p.shapes.channelsVary && strided.InQuads(j.Right.View) { // as attention's keys are
		m.Right.Deep = true
	}

	defines := fmt.Sprintf("%s %s LANES=%d K0=%d HALF_MATH=%d A_QUADS=%d B_QUADS=%d A_IMAGE=%d B_IMAGE=%d STEPPED=%d %s %s",
		blockDefines(m, q.Window), p.shapes.channelClass(channels, left.padded), lanes, m.K0, kernels.Flag(q.HalfMath),
		kernels.Flag(left.quads), kernels.Flag(rightQuads),
		kernels.Flag(left.image), kernels.Flag(p.readsRightImage(j, m)), kernels.Flag(p.Family.SteppedAddresses),
		m.Left.Defines("A"), m.Right.Defines("B"))
	s := kernels.Spec{Kernel: "gemm_direct", Defines: defines, PackedArguments: p.Family.PackArguments}
	return s.WithOperand('A', q.Left).WithOperand('B', q.Right)
}

// directPrograms returns the programs that emitDirect may launch for other shapes.
func (p *product) directPrograms(j ProductOperands, q gemm.Problem, m gemm.Config, maySplit bool) []*clcache.Program {
	programs := p.outputPrograms(p.directSpec(j, q, m), j, len(j.Left.Shape)-2, maySplit)
	if p.leftFormOf(j, q, m).padded {
		programs = append(programs, p.Program(padSpec(j.Left)))
	}
	return programs
}

// emitDirect adds the launches of a config that keeps a block in registers.
func (p *product) emitDirect(b clruntime.Emitter, j ProductOperands, q gemm.Problem, m gemm.Config) {
	form := p.leftFormOf(j, q, m)
	left, right := p.packOperands(b, j, m)
	read := q // the problem as the kernel sees it
	switch {
	case form.quadPixels:
		left, read.Window = p.padLines(b, left, q, m)
		read.Channels = left.Shape[2]
	case form.padded:
		left = p.padRows(b, left, 0, 0)
		read.Channels = intmath.RoundUp(q.Channels, 4)
	}

	spec := p.directSpec(j, q, m)
	m.LeftImage = form.image
	var padding backend.Operand
	if q.Window.Exists() && !m.LeftImage {
		padding = zeros(b, left)
	}

	splits, chunk := p.Family.Splits(read, m)
	o := p.planOutput(b, spec, j, len(j.Left.Shape)-2, splits)
	all := slices.Concat([]backend.Operand{left, right}, o.out)
	strided.ForEachLaunch(strided.Coalesce(all, 2), func(views []backend.Operand) {
		a, w, out := views[0], views[1], views[2:]
		l := o.newBlockLaunch(p.Engine, m, read.Window, out[0].Shape)
		l.Ints(read.Channels, chunk/4)
		if m.LeftImage {
			l.ArenaImage(a)
			l.ZeroPixel(a)
		} else {
			l.Operand(a)
			l.Operand(padding)
		}
		l.Vector(a.Strides...)
		if m.Right.IsPacked() {
			w.Strides = append(w.Strides[:3:3], m.Right.VectorPitch()*ir.ElementSize(q.Right))
		}
		p.addRight(l, w, m.Image)
		o.addEpilogue(l, out)
		b.Emit(m.String(), l)
	})
	p.emitSeparateEpilogue(b, "gemm_finish", j, o)
}
