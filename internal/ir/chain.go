package ir

import "strings"

// A Link is one function in a Chain. An argument below the chain's number of inputs is that input; the numbers after
// them are the results of the links, in order.
type Link struct {
	Map
	Args []int
}

// Chain is several element-wise functions applied in one pass. Its output is the result of the last link.
type Chain struct {
	Links []Link
}

// ChainOf returns an element-wise op as a chain.
func ChainOf(op Op) (Chain, bool) {
	if m, ok := op.(Map); ok {
		return Chain{[]Link{{m, Iota(m.Func.Arity())}}}, true
	}
	c, ok := op.(Chain)
	return c, ok
}

func (c Chain) String() string {
	names := make([]string, len(c.Links))
	for i, l := range c.Links {
		names[i] = l.Func.String()
	}
	return strings.Join(names, "+")
}

// Trace describes the inputs followed by the result of each link.
func (c Chain) Trace(in []Info) ([]Info, error) {
	all := append(make([]Info, 0, len(in)+len(c.Links)), in...)
	args := make([]Info, 0, 3)
	for _, l := range c.Links {
		args = args[:0]
		for _, a := range l.Args {
			args = append(args, all[a])
		}
		out, err := l.Infer(args)
		if err != nil {
			return nil, err
		}
		all = append(all, out[0].Like())
	}
	return all, nil
}

// Infer implements Op.
func (c Chain) Infer(in []Info) ([]Info, error) {
	all, err := c.Trace(in)
	if err != nil {
		return nil, err
	}
	return all[len(all)-1:], nil
}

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
