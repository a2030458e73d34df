package main

import (
	"context"
	"math"
	"slices"
	"time"
)

// minRuns are enough for a median to pass over one or two disturbed runs.
const minRuns = 5

// timeCalls times a number of calls or, if that is 0, as many as fill a span.
func timeCalls(
	ctx context.Context, runs count, span time.Duration, call func() error,
) (times []time.Duration, err error) {
	enough := func(spent time.Duration) bool {
		if runs > 0 {
			return len(times) == int(runs)
		}
		return len(times) >= minRuns && spent >= span
	}
	for began := time.Now(); err == nil && !enough(time.Since(began)); {
		start := time.Now()
		err = call()
		times = append(times, time.Since(start))
		if err == nil {
			err = ctx.Err()
		}
	}
	return times, err
}

// quantile sorts the times, and returns in milliseconds the least that the given share of them does not exceed.
func quantile(times []time.Duration, share float64) float64 {
	slices.Sort(times)
	return milliseconds(times[max(int(math.Ceil(share*float64(len(times))))-1, 0)])
}
