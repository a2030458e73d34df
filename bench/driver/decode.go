package main

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

// A Feed is the next runs of a language model's stream, which has no padding.
type Feed struct {
	Runs [][]int64 // the tokens of each
	Past int       // how many tokens the stream has had
	// WarmUps is how many of the runs come before the clock starts. They refill the pools that a collection empties.
	WarmUps int
	// Start has the carried inputs with which the first run starts the stream afresh, if it does.
	Start map[string]Array
}

// A Cost is what the runs of a Feed took, after its warm-ups.
type Cost struct {
	Seconds            float64
	Allocations, Bytes uint64
}

// Feed makes the runs. Their inputs are made beforehand, so that only anylane's allocations count.
func (e *Engine) Feed(f Feed, cost *Cost) error {
	ones := slices.Repeat([]int64{1}, f.Past+len(slices.Concat(f.Runs...)))
	inputs := make([]anylane.Tensors, len(f.Runs))
	length := f.Past
	for i, tokens := range f.Runs {
		length += len(tokens)
		inputs[i] = anylane.Tensors{
			"input_ids":      tensor.Of(tokens, 1, len(tokens)),
			"attention_mask": tensor.Of(ones[:length], 1, length),
		}
	}
	maps.Copy(inputs[0], decode(f.Start))

	runtime.GC() // of what crossed the pipe
	if err := e.runAll(inputs[:f.WarmUps]); err != nil {
		return err
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	if err := e.runAll(inputs[f.WarmUps:]); err != nil {
		return err
	}
	took := time.Since(start)
	runtime.ReadMemStats(&after)

	*cost = Cost{took.Seconds(), after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc}
	return nil
}

func (e *Engine) runAll(inputs []anylane.Tensors) error {
	for _, in := range inputs {
		if err := e.runInto(context.Background(), in, e.out); err != nil {
			return err
		}
	}
	return nil
}

// Outputs returns those of the last run.
func (e *Engine) Outputs(_ struct{}, outputs *map[string]Array) error {
	*outputs = encode(e.out)
	return nil
}
