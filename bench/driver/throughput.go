package main

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anylane/anylane"
)

// A Concurrency is goroutines that all repeat the last run for a while.
type Concurrency struct {
	Goroutines int
	Seconds    float64
}

// Throughput returns the runs that they finish in a second.
func (e *Engine) Throughput(c Concurrency, rate *float64) error {
	runtime.GC()
	var runs atomic.Int64
	var all sync.WaitGroup
	failures := make([]error, c.Goroutines)
	start := time.Now()
	for i := range failures {
		all.Go(func() {
			out := anylane.Tensors{}
			for failures[i] == nil && time.Since(start).Seconds() < c.Seconds {
				failures[i] = e.model.RunInto(context.Background(), e.in, out)
				runs.Add(1)
			}
		})
	}
	all.Wait()
	*rate = float64(runs.Load()) / time.Since(start).Seconds()
	return errors.Join(failures...)
}
