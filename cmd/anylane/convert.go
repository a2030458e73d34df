package main

import (
	"bytes"
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// convert changes the type of a tensor if every value fits. A float may be rounded to a narrower float, but nothing may
// overflow, wrap round or lose a fraction.
func convert(from *tensor.Tensor, typ tensor.Type) (*tensor.Tensor, error) {
	if from.Type() == typ {
		return from, nil
	}

	to := tensor.New(typ, from.Shape()...)
	before := ir.ToFloat64(from)
	if err := to.Err(); err != nil {
		return nil, err
	}
	if ir.IsFloat(from.Type()) || ir.IsFloat(typ) {
		ir.StoreFloats(to, before)
	} else {
		ir.StoreIntegers(to, ir.ToInt64(from))
	}

	rounds := ir.IsFloat(from.Type()) && ir.IsFloat(typ)
	for i, after := range ir.ToFloat64(to) {
		if after != before[i] && (!rounds || math.IsInf(after, 0)) {
			return nil, fmt.Errorf("the value %v does not fit in %v", before[i], typ)
		}
	}
	if !rounds && ir.IsFloat(typ) && from.Type().Bits() == 64 { // before has itself been rounded
		back := ir.Zeros(from.Type(), from.Shape()...)
		ir.StoreFloats(back, before)
		if !bytes.Equal(back.Bytes(), from.Bytes()) {
			return nil, fmt.Errorf("a value has more digits than fit in %v", typ)
		}
	}
	return to, nil
}
