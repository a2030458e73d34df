package clgpu

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// panelWidth returns how many columns of quantised weights lie side by side: as many as in the panels of other weights,
// unless there are fewer.
func panelWidth(columns int) int { return min(roundUp(columns, 4), panels.Lines*panels.Run) }

// octetsShape returns the words, as [batch..., panels, rows·columns], into which octets.cl packs weights that are
// [batch..., columns, taps·channels].
func octetsShape(weights ir.Shape, taps int) ir.Shape {
	batch := len(weights) - 2
	width, rows := panelWidth(weights[batch]), paddedDepth(taps, weights[batch+1]/taps)/4+2
	return slices.Concat(weights[:batch], ir.Shape{ceilDiv(weights[batch], width), rows * width})
}

// packOctets fills packed from w and its zero points: one for all, or one for each column of each group.
func (e *engine) packOctets(b emitter, packed, w, zero backend.Operand, taps int) {
	batch := len(w.Shape) - 2
	columns, each := w.Shape[batch], ir.Shape{1, 1}
	if count := zero.Shape.Len(); count > columns {
		each = ir.Shape{count / columns, columns, 1}
	} else {
		each[0] = count
	}
	zero.View, _ = zero.Reshape(each)
	zero.View = zero.Broadcast(slices.Concat(w.Shape[:batch+1], ir.Shape{1}))
	slabs(coalesce([]backend.Operand{packed, w, zero}, 2), func(slab []backend.Operand) {
		size := slices.Concat(slab[0].Shape[:3], ir.Shape{panelWidth(columns)})
		l := e.launch(spec{kernel: "octets"}.role('W', w.Type), size.Len())
		l.vector(size...)
		l.ints(columns, taps, w.Shape[batch+1]/taps)
		l.strided(slab[1])
		l.strided(slab[2])
		l.strided(slab[0])
		b.Emit("reshape", l)
	})
}

// holdOctets packs constant weights on the device.
func (p *integerProduct) holdOctets(weights, zero *tensor.Tensor) (_ backend.Operand, err error) {
	shape, taps := ir.Shape(weights.Shape()), 1
	v := ir.Dense(ir.Shape{shape[0], weights.Len() / shape[0]}).Permute([]int{1, 0})
	if p.conv != nil {
		v, taps = filters(ir.Dense(shape), p.conv.Groups), shape.Spatial().Len()
	}
	var given []backend.Operand
	for _, t := range []*tensor.Tensor{weights, zero} {
		buffer, failure := p.newBuffer(len(t.Bytes()), t.Bytes())
		if failure != nil {
			return backend.Operand{}, failure
		}
		defer func() { err = errors.Join(err, buffer.Close()) }()
		given = append(given, p.inMemory(buffer, t.Type(), ir.Dense(t.Shape())))
	}
	shape = octetsShape(v.Shape, taps)
	size, err := tensor.Size(tensor.Uint32, shape...)
	if err != nil {
		return backend.Operand{}, err
	}
	buffer, err := p.newBuffer(size, nil)
	if err != nil {
		return backend.Operand{}, err
	}
	p.own(buffer)
	var s script
	packed := p.inMemory(buffer, tensor.Uint32, ir.Dense(shape))
	p.packOctets(&s, packed, given[0].With(v), given[1], taps)
	return packed, p.runOnce(&s)
}
