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

// Pipeline returns the chain that passes its first input through each function in turn. A function's other arguments are the
// next inputs.
func Pipeline(funcs ...Func) (c Chain) {
	inputs := 1
	for _, f := range funcs {
		inputs += f.Arity() - 1
	}

	result, next := 0, 1
	for i, f := range funcs {
		args := []int{result}
		for ; len(args) < f.Arity(); next++ {
			args = append(args, next)
		}
		c.Links = append(c.Links, Link{Map{Func: f}, args})
		result = inputs + i
	}
	return c
}

func (c Chain) String() string {
	names := make([]string, len(c.Links))
	for i, l := range c.Links {
		names[i] = l.Func.String()
	}
	return strings.Join(names, "+")
}

// InferAll describes the inputs followed by the result of each link.
func (c Chain) InferAll(in []Info) ([]Info, error) {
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
	all, err := c.InferAll(in)
	if err != nil {
		return nil, err
	}
	return all[len(all)-1:], nil
}
