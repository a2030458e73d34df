package ir

// Fused is an op with an epilogue: a chain of element-wise functions, such as a bias, a residual and an activation,
// that a kernel applies before it stores a result. The anchor is an op with one output, such as a convolution, and
// takes the first AnchorInputs inputs. The first input of the epilogue is the anchor's output, and its others are the
// remaining inputs. Those are broadcast, so that the result may even be larger than the anchor's.
type Fused struct {
	Anchor       Op
	AnchorInputs int
	Epilogue     Chain
}

// AsFused returns any node's op as a Fused, whose epilogue may be empty.
func AsFused(n *Node) Fused {
	if f, ok := n.Op.(Fused); ok {
		return f
	}
	return Fused{Anchor: n.Op, AnchorInputs: len(n.Inputs)}
}

func (f Fused) String() string { return Name(f.Anchor) + "+" + f.Epilogue.String() }

// ShapeInputs implements HasShapeInputs.
func (f Fused) ShapeInputs() []int {
	if c, ok := f.Anchor.(HasShapeInputs); ok {
		return c.ShapeInputs()
	}
	return nil
}

// Infer implements Op.
func (f Fused) Infer(in []Info) ([]Info, error) {
	anchor, err := Infer(f.Anchor, in[:f.AnchorInputs])
	if err != nil {
		return nil, err
	}
	return f.Epilogue.Infer(append(anchor[:1:1], in[f.AnchorInputs:]...))
}
