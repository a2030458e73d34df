package main

import (
	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
)

// compileGEMM compiles c = a·b, for square matrices that are both given at run time.
func compileGEMM(side int, options []anylane.Option) (*anylane.Model, error) {
	g := graph.New()
	g.Output("c", g.MatMul(g.Input("a", tensor.Float32, side, side), g.Input("b", tensor.Float32, side, side)))
	return anylane.Compile(g, options...)
}
