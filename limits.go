package anylane

import "github.com/anylane/anylane/internal/ir"

// Limits bound what a model may ask for, so that a faulty or hostile one is refused instead of filling memory. A field
// that is zero has its default, which is well above what real models need. Time is bounded by the context of a run.
type Limits struct {
	// FileBytes bounds the model's file together with its external weights. It also bounds the weights, counted once for
	// each node that reads them. The default is 16 GiB.
	FileBytes int64
	// Nodes bounds the nodes in a file, those that its functions and operators expand to, and the steps planned for one
	// part of a run. The default is 200,000.
	Nodes int
	// Nesting bounds graphs within graphs, and functions that call functions. The default is 64, and the most is 1000.
	Nesting int
	// Rank bounds the dimensions of any value. The default is 16, and the most is 32.
	Rank int
	// RunBytes bounds the memory for the values of one run, with its outputs and the scratch memory of its threads, on
	// the host and the device together. Up to GOMAXPROCS runs of a model, or two, hold such memory at once. The default is
	// 8 GiB, or 1 GiB in a 32-bit program.
	RunBytes int64
	// LoopTurns bounds the iterations of all the loops in one run together. The default is 500,000.
	LoopTurns int64
}

// Limit changes the limits. A model or a run that is past one fails with an error that matches [ErrLimit].
func Limit(l Limits) Option { return func(c *config) { c.Limits = ir.Limits(l) } }
