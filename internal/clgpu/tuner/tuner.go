// Package tuner is the auto-tuner. It times other configs for the products and convolutions that models have run, and saves the
// winners in the tuning file, which package clcache reads and writes.
//
//	tuner.go       the search, within a budget of time
//	candidates.go  the configs that are worth trying
//	trial.go       times one config, and checks it against the reference
package tuner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
)

// minGainPercent is the share of its time, in per cent, that a config must save to replace another. Less may be noise.
const minGainPercent = 3

// A Result is what the tuner found for one shape of layer.
type Result struct {
	Layer         string        // the sizes of its matrix product
	Kernel        string        // the fastest that gave the right answer
	Default, Best time.Duration // for the default kernel and for that one
	Tried         int           // kernels and work-group sizes
}

// A Search is the tuner's progress with one problem.
type Search struct {
	Result
	problem             gemm.Problem
	defaultConfig, best gemm.Config
	Untried             []gemm.Config
}

// NewSearch starts with the winner of an earlier search, which a shorter one would otherwise replace without trying.
func NewSearch(d *clruntime.Device, p gemm.Problem) *Search {
	untried := Candidates(d, p)
	if m, tuned := d.Tuning.Lookup(p); tuned && m != d.Family.Choose(p, d.Family.WeightFormat(p), &d.CL.Info) {
		untried = append([]gemm.Config{m}, slices.DeleteFunc(untried,
			func(other gemm.Config) bool { return other == m })...)
	}
	return &Search{Result: Result{Layer: p.String()}, problem: p, Untried: untried}
}

// Tune times other configs for the products that have been planned on the device, until the budget is spent or none is
// left. It calls progress with the share that is done.
func Tune(
	ctx context.Context, d *clruntime.Device, budget time.Duration, progress func(done float64),
) ([]Result, error) {
	var searches []*Search
	total := 0
	for _, p := range d.Tuning.SeenProblems() {
		searches = append(searches, NewSearch(d, p))
		total += len(searches[len(searches)-1].Untried)
	}

	if searches == nil {
		return nil, errors.New("no convolution or matrix product has run on the device; run the model once, then tune")
	}
	// Each problem gets an equal share of the time that is left. The first ones spend theirs on building programs that
	// the others then find ready, so there are more rounds for as long as there is time.
	start := time.Now()
	for waiting := searches; len(waiting) > 0 && time.Since(start) < budget; {
		for i, s := range waiting {
			left := budget - time.Since(start)
			if left <= 0 && ctx.Err() == nil {
				break
			}
			if err := advance(ctx, d, s, searches, time.Now().Add(left/time.Duration(len(waiting)-i))); err != nil {
				// The winner of this search has not been confirmed, but those of the others have.
				results, saving := conclude(d, slices.DeleteFunc(searches, func(other *Search) bool {
					return other == s
				}))
				return results, errors.Join(fmt.Errorf("tuning %v: %w", s.problem, err), saving)
			}
			untried := 0
			for _, other := range searches {
				untried += len(other.Untried)
			}
			progress(min(1, max(1-float64(untried)/float64(max(total, 1)), float64(time.Since(start))/float64(budget))))
		}
		waiting = slices.DeleteFunc(slices.Clone(waiting), func(s *Search) bool { return len(s.Untried) == 0 })
	}
	progress(1)
	return conclude(d, searches)
}

// conclude stores and returns the winners.
func conclude(d *clruntime.Device, searches []*Search) ([]Result, error) {
	var results []Result
	configs := map[gemm.Problem]gemm.Config{}
	for _, s := range searches {
		if s.Tried > 0 {
			s.Kernel = s.best.String()
			results = append(results, s.Result)
			configs[s.problem] = s.best
		}
	}
	if results == nil {
		return nil, nil
	}
	return results, d.Tuning.Record(configs)
}

// advance tries candidates until a deadline. One that fails to build or to run, or is wrong, is passed over; the
// default must not be.
func advance(ctx context.Context, d *clruntime.Device, s *Search, all []*Search, deadline time.Time) (err error) {
	t, err := NewTrial(d, s.problem)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	if s.Tried == 0 {
		s.defaultConfig = d.Family.Choose(s.problem, d.Family.WeightFormat(s.problem), &d.CL.Info)
		s.best = s.defaultConfig
		s.Tried = 1
		if s.Default, err = t.time(ctx, s.best, math.MaxInt64); err == nil {
			s.Best, err = s.Default, t.Check(ctx, s.best)
		}
		// Problems with weights of one shape get one format of them, so theirs is left alone.
		if s.problem.Constant && slices.ContainsFunc(all, func(other *Search) bool {
			return other != s && other.problem.Constant && other.problem.WeightShape() == s.problem.WeightShape()
		}) {
			s.Untried = slices.DeleteFunc(s.Untried, func(m gemm.Config) bool {
				return m.WeightFormat() != s.best.WeightFormat()
			})
		}
	}

	for first := true; err == nil && len(s.Untried) > 0 && (first || time.Now().Before(deadline)); first = false {
		s.try(ctx, t, s.Untried[0])
		s.Untried = s.Untried[1:]
		err = ctx.Err()
	}
	if err != nil || s.best == s.defaultConfig {
		return err
	}
	return s.confirm(ctx, t)
}

// confirm times the winner and the default again, since the best of many timings is often only the luckiest.
func (s *Search) confirm(ctx context.Context, t *Trial) (err error) {
	if s.Default, err = t.time(ctx, s.defaultConfig, math.MaxInt64); err == nil {
		s.Best, err = t.time(ctx, s.best, math.MaxInt64)
	}
	if !beats(s.Best, s.Default) {
		s.best = s.defaultConfig
		s.Best = s.Default
	}
	return err
}

func beats(took, best time.Duration) bool { return took < best-best*minGainPercent/100 }

func (s *Search) try(ctx context.Context, t *Trial, candidate gemm.Config) {
	for _, m := range variations(t.Device, s.problem, candidate) {
		took, err := t.time(ctx, m, s.Best)
		s.Tried++
		if err != nil || took > 3*s.Best {
			return
		}
		if beats(took, s.Best) && t.Check(ctx, m) == nil {
			s.best, s.Best = m, took
		}
	}
}
