package fourier

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
)

// planShort emits one sweep, whose lanes each take a whole transform.
func (p *planner[T]) planShort(m method) error {
	in := p.in
	if !p.suitsPanels(in) {
		in = p.builder.ToLayout(in, backend.Dense)
	}
	layout := backend.Strided
	if !p.suitsPanels(p.out) {
		layout = backend.Dense
	}

	return p.engine.WriteAs(p.builder, p.out, layout, func(out backend.Operand) error {
		lines := linesOf(in).Shape
		s := &sweep[T]{from: p.sideOf(in), to: p.sideOf(out), runLength: lines.Len()}
		if s.from.isAcross || s.to.isAcross {
			s.runLength = lines[len(lines)-1]
		}
		p.addWholeTransform(s, m)
		p.emit("fft", s)
		return nil
	})
}

// suitsPanels reports whether an operand can be a side as it is.
func (p *planner[T]) suitsPanels(o backend.Operand) bool {
	neighbours, last := len(o.Shape)-3, len(o.Shape)-1
	isAcross := o.Strides[neighbours] == partsOf(o) && o.Contiguous(last) && o.Strides[last-1] > 0
	return hasContiguousLines(o) || isAcross && 2*o.Shape[neighbours] > p.kernels.Lanes
}

func (p *planner[T]) sideOf(o backend.Operand) side {
	s := side{buffer: o.Buffer, starts: linesOf(o), count: elementsOf(o), parts: partsOf(o), rowStep: 1}
	if s.parts == 1 && !p.isPacked {
		s.rowStep = 2
	}
	if !hasContiguousLines(o) {
		s.isAcross, s.step, s.limit = true, o.Strides[len(o.Shape)-2], math.MaxInt
	}
	return s
}

// addWholeTransform gives a sweep the operations of the problem.
func (p *planner[T]) addWholeTransform(s *sweep[T], m method) {
	sizes := p.sizes()
	add := func(o operation[T]) { s.operations = append(s.operations, o) }
	s.elements, s.size, s.transforms = sizes.length, m.size, 1
	s.capacity = max(m.size, sizes.length+1, s.to.count*s.to.parts/2)

	if p.window.Buffer != nil {
		add(p.applyWindow(s.from))
	}
	if p.isPacked && p.inverse {
		s.elements++
		add(p.packSpectrum())
	}
	if m.isBluestein {
		s.transforms = 2
		add(p.bluestein(m.size))
	} else {
		add(mixedRadix[T](m.size, p.inverse))
	}
	switch {
	case p.inverse:
		add(p.scale(sizes.wanted))
	case p.isPacked:
		add(p.unpackSpectrum())
	}
}

// applyWindow returns the operation that multiplies what has been loaded from a side by the window.
func (p *planner[T]) applyWindow(from side) operation[T] {
	window := p.window
	return func(x *panel[T]) {
		rows, factors := x.rows(from.rowStep*from.parts), x.memory(window.Buffer)[window.Offset:]
		for range from.parts {
			x.Weigh(rows, rows, from.count, factors, window.Strides[0])
			rows.Data = rows.Data[x.Lanes:]
		}
	}
}
