package ir

// Cumulate is the running sum or product of x along the axis in its second input.
type Cumulate struct {
	Product   bool
	Exclusive bool // an element is not part of its own result
	Reverse   bool
}

// Controls implements Controlled.
func (Cumulate) Controls() []int { return []int{1} }

// Infer implements Op.
func (Cumulate) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", numbers, false}, input{"the axis", indices, false})
	if err != nil {
		return nil, err
	}
	_, err = singleAxis(in[1], in[0].Rank())
	return []Info{in[0].Like()}, err
}

// singleAxis returns the axis in an input of one element, counted from 0, or Unknown.
func singleAxis(v Info, rank int) (int, error) {
	if err := single("the axis", v); err != nil {
		return 0, err
	}
	if ints, ok := v.KnownInts(); ok && rank != Unknown {
		return Axis(ints[0], rank)
	}
	return Unknown, nil
}

// LogCumSumExp is the logarithm of the running sum of the exponentials of x along an axis, without their overflow.
type LogCumSumExp struct {
	Axis int
}

// Infer implements Op.
func (l LogCumSumExp) Infer(in []Info) ([]Info, error) { return Softmax{Axis: l.Axis}.Infer(in) }
