package quantised

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A requantiser is an epilogue that the requantisation kernels of package matrix can do whole. It is one of
//
//	quantise(clamp(product))
//	quantise(clamp(dequantise(quantise(clamp(product))) + dequantise(residual)))
//
// where the clamps and the residual are optional. For few results, any function of that byte may follow.
type requantiser struct {
	matrix.Quantiser
	output           matrix.Output
	scale, zeroPoint float64    // of the first quantisation, which are folded into each channel's parameters
	table            *byteTable // that function, or nil
	residual         int        // among the inputs of the chain, or 0
}

// A quantisation is the parameters of one that was matched, as if its values were unsigned.
type quantisation struct {
	of               int // the value that it is applied to
	scale, zeroPoint float64
	low, high        float64
}

// A suffixMatcher takes a chain apart from its end. Values are numbered as in ir.Link.
type suffixMatcher struct {
	links  []ir.Link
	values []ir.Info
	failed bool // some value was not what was asked for
}

func (m *suffixMatcher) inputs() int { return len(m.values) - len(m.links) }

// args returns the arguments of a value if it is the result of f.
func (m *suffixMatcher) args(value int, f ir.Func) []int {
	if i := value - m.inputs(); i >= 0 && m.links[i].Func == f {
		return m.links[i].Args
	}
	return nil
}

// match reads an ir.Quantised or an ir.Dequantised of 8 bits, with a constant scale and zero point.
func (m *suffixMatcher) match(value int, f ir.Func) quantisation {
	a := m.args(value, f)
	if a == nil || !elementwise.IsScalar(m.values[a[1]]) || !elementwise.IsScalar(m.values[a[2]]) {
		m.failed = true
		return quantisation{}
	}
	typ := m.values[a[0]].Type
	if f == ir.Quantised {
		typ = m.values[value].Type
	}

	lowest, _ := ir.IntegerRange(typ)
	scale, zeroPoint := ir.ToFloat64(m.values[a[1]].Const)[0], ir.ToFloat64(m.values[a[2]].Const)[0]
	isModerate := scale > 1e-15 && scale < 1e15 // so that a product of two scales fits in float32
	m.failed = m.failed || !ir.Is8Bit(typ) || !isModerate
	return quantisation{of: a[0], scale: scale, zeroPoint: zeroPoint - lowest, high: 255}
}

// matchClamped reads an ir.Quantised, and takes any clamp before it as narrower bounds.
func (m *suffixMatcher) matchClamped(value int) quantisation {
	q := m.match(value, ir.Quantised)
	quantise := func(v float32) float64 {
		return min(max(math.RoundToEven(float64(v/float32(q.scale)))+q.zeroPoint, 0), 255)
	}
	for _, f := range elementwise.ClampFuncs {
		a := m.args(q.of, f)
		if a == nil {
			continue
		}
		if clamp := elementwise.ClampOf(f, ir.Permute(m.values, a[1:])); clamp.Enabled {
			q.of, q.low, q.high = a[0], quantise(clamp.Low), quantise(clamp.High)
			m.failed = m.failed || q.low > q.high
		}
		break
	}
	return q
}

// matchSum reads the value that the last quantisation is applied to: the dequantised product, and any residual added to it.
func (m *suffixMatcher) matchSum(value int) (product, residual quantisation) {
	terms := m.args(value, ir.Add)
	if terms == nil {
		return m.match(value, ir.Dequantised), quantisation{}
	}
	product, residual = m.match(terms[0], ir.Dequantised), m.match(terms[1], ir.Dequantised)
	if m.args(residual.of, ir.Quantised) != nil {
		product, residual = residual, product
	}
	m.failed = m.failed || residual.of >= m.inputs() || m.values[residual.of].Type != tensor.Uint8
	return product, residual
}

// matchRequantiser returns a fused node's epilogue as a requantiser, or nil.
func matchRequantiser(n *ir.Node) *requantiser {
	chain := ir.AsFused(n).Epilogue
	if len(chain.Links) == 0 {
		return nil
	}
	values, _ := chain.InferAll(elementwise.EpilogueInputs(n))
	if r := matchChain(chain.Links, values); r != nil || !hasFewResults(values[len(values)-1]) {
		return r
	}

	first := slices.IndexFunc(chain.Links, func(l ir.Link) bool { return l.Func == ir.Quantised })
	if first < 0 {
		return nil
	}
	from := len(values) - len(chain.Links) + first
	r := matchChain(chain.Links[:first+1], values[:from+1])
	if r == nil {
		return nil
	}
	r.Signed, r.table = false, tabulate(chain.Links, values, from)
	if r.table == nil {
		return nil
	}
	return r
}

// matchChain returns some links as a requantiser without a table, or nil.
func matchChain(links []ir.Link, values []ir.Info) *requantiser {
	m := &suffixMatcher{links: links, values: values}
	r := &requantiser{output: matrix.Requantised}
	r.Signed = values[len(values)-1].Type == tensor.Int8
	last := m.matchClamped(len(values) - 1)
	first := last
	if last.of != 0 {
		product, residual := m.matchSum(last.of)
		first = m.matchClamped(product.of)
		r.output, r.residual, r.Add = matrix.RequantisedSum, residual.of, quantisedAdd(product, residual, last)
	}
	if m.failed || first.of != 0 {
		return nil
	}

	r.scale, r.zeroPoint, r.Low, r.High = first.scale, first.zeroPoint, float32(first.low), float32(first.high)
	return r
}

func quantisedAdd(product, residual, sum quantisation) matrix.QuantisedAdd {
	add := matrix.QuantisedAdd{
		Scale: float32(product.scale / sum.scale), ResidualScale: float32(residual.scale / sum.scale),
		Low: float32(sum.low), High: float32(sum.high),
	}
	add.Shift = float32(sum.zeroPoint - product.zeroPoint*float64(add.Scale) - residual.zeroPoint*float64(add.ResidualScale))
	return add
}
