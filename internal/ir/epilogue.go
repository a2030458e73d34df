package ir

// Fused is an op with one output, such as a convolution, followed by a chain. The head takes the first Split inputs.
// The first input of the tail is the head's output, and its others are the remaining inputs. Those are broadcast as
// ever, so that the result may even be larger than the head's.
type Fused struct {
	Head  Op
	Split int
	Tail  Chain
}

// Unfuse returns any node's op as a Fused, whose tail may be empty.
func Unfuse(n *Node) Fused {
	if f, ok := n.Op.(Fused); ok {
		return f
	}
	return Fused{Head: n.Op, Split: len(n.Inputs)}
}

func (f Fused) String() string { return Name(f.Head) + "+" + f.Tail.String() }

// Controls implements Controlled.
func (f Fused) Controls() []int {
	if c, ok := f.Head.(Controlled); ok {
		return c.Controls()
	}
	return nil
}

// Infer implements Op.
func (f Fused) Infer(in []Info) ([]Info, error) {
	head, err := Infer(f.Head, in[:f.Split])
	if err != nil {
		return nil, err
	}
	return f.Tail.Infer(append(head[:1:1], in[f.Split:]...))
}
