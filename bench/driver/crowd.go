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

// A Crowd is goroutines that all repeat the last run for a while.
type Crowd struct {
	Goroutines int
	Seconds    float64
}

// Throughput returns the runs that a crowd finishes in a second.
func (e *Engine) Throughput(c Crowd, rate *float64) error {
	runtime.GC()
	var runs atomic.Int64
	var all sync.WaitGroup
	failures, start := make([]error, c.Goroutines), time.Now()
	for i := range failures {
		all.Go(func() {
			for out := (anylane.Tensors{}); failures[i] == nil && time.Since(start).Seconds() < c.Seconds; runs.Add(1) {
				failures[i] = e.model.RunInto(context.Background(), e.in, out)
			}
		})
	}
	all.Wait()
	*rate = float64(runs.Load()) / time.Since(start).Seconds()
	return errors.Join(failures...)
}
