package clgpu

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// leastGain is the share of its time, in per cent, that a method must save to replace another. Less may be noise.
const leastGain = 3

// A Tuned is what the tuner found for one shape of layer.
type Tuned struct {
	Layer         string        // the sizes of its matrix product
	Kernel        string        // the fastest that gave the right answer
	Default, Best time.Duration // for the default kernel and for that one
	Tried         int           // kernels and work-group sizes
}

// A search is the tuner's progress with one problem.
type search struct {
	Tuned
	problem     problem
	usual, best method
	untried     []method
}

// newSearch starts with the winner of an earlier search, which a shorter one would otherwise replace without trying.
func (d *Driver) newSearch(p problem) *search {
	untried := d.candidates(p)
	if m, tuned := d.tuning.lookUp(p); tuned && m != d.family.choose(p, d.family.formFor(p), &d.device.Info) {
		untried = append([]method{m}, slices.DeleteFunc(untried, func(other method) bool { return other == m })...)
	}
	return &search{Tuned: Tuned{Layer: p.String()}, problem: p, untried: untried}
}

// Tune times other methods for the products that have been planned on the device, until the budget is spent or none is
// left. It calls progress with the share that is done.
func (d *Driver) Tune(ctx context.Context, budget time.Duration, progress func(done float64)) ([]Tuned, error) {
	var searches []*search
	total := 0
	for _, p := range d.tuning.problems() {
		searches = append(searches, d.newSearch(p))
		total += len(searches[len(searches)-1].untried)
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
			if err := d.advance(ctx, s, searches, time.Now().Add(left/time.Duration(len(waiting)-i))); err != nil {
				// The winner of this search has not been confirmed, but those of the others have.
				results, saving := d.conclude(slices.DeleteFunc(searches, func(other *search) bool { return other == s }))
				return results, errors.Join(fmt.Errorf("tuning %v: %w", s.problem, err), saving)
			}
			untried := 0
			for _, other := range searches {
				untried += len(other.untried)
			}
			progress(min(1, max(1-float64(untried)/float64(max(total, 1)), float64(time.Since(start))/float64(budget))))
		}
		waiting = slices.DeleteFunc(slices.Clone(waiting), func(s *search) bool { return len(s.untried) == 0 })
	}
	progress(1)
	return d.conclude(searches)
}

// conclude stores and returns the winners.
func (d *Driver) conclude(searches []*search) ([]Tuned, error) {
	var results []Tuned
	methods := map[problem]method{}
	for _, s := range searches {
		if s.Tried > 0 {
			s.Kernel = s.best.String()
			results, methods[s.problem] = append(results, s.Tuned), s.best
		}
	}
	if results == nil {
		return nil, nil
	}
	return results, d.tuning.record(methods)
}

// advance tries candidates until a deadline. One that fails to build or to run, or is wrong, is passed over; the
// default must not be.
func (d *Driver) advance(ctx context.Context, s *search, all []*search, deadline time.Time) (err error) {
	t, err := d.newTrial(s.problem)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	if s.Tried == 0 {
		s.usual = d.family.choose(s.problem, d.family.formFor(s.problem), &d.device.Info)
		s.best, s.Tried = s.usual, 1
		if s.Default, err = t.time(ctx, s.best, math.MaxInt64); err == nil {
			s.Best, err = s.Default, t.check(ctx, s.best)
		}
		// Problems with weights of one shape get one form of them, so theirs is left alone.
		if s.problem.Constant && slices.ContainsFunc(all, func(other *search) bool {
			return other != s && other.problem.Constant && other.problem.weightShape() == s.problem.weightShape()
		}) {
			s.untried = slices.DeleteFunc(s.untried, func(m method) bool { return m.form() != s.best.form() })
		}
	}
	for first := true; err == nil && len(s.untried) > 0 && (first || time.Now().Before(deadline)); first = false {
		s.try(ctx, t, s.untried[0])
		s.untried, err = s.untried[1:], ctx.Err()
	}
	if err != nil || s.best == s.usual {
		return err
	}
	return s.confirm(ctx, t)
}

// confirm times the winner and the default again, since the best of many timings is often only the luckiest.
func (s *search) confirm(ctx context.Context, t *trial) (err error) {
	if s.Default, err = t.time(ctx, s.usual, math.MaxInt64); err == nil {
		s.Best, err = t.time(ctx, s.best, math.MaxInt64)
	}
	if !beats(s.Best, s.Default) {
		s.best, s.Best = s.usual, s.Default
	}
	return err
}

func beats(took, best time.Duration) bool { return took < best-best*leastGain/100 }

func (s *search) try(ctx context.Context, t *trial, candidate method) {
	for _, m := range t.variations(s.problem, candidate) {
		took, err := t.time(ctx, m, s.Best)
		if s.Tried++; err != nil || took > 3*s.Best {
			return
		}
		if beats(took, s.Best) && t.check(ctx, m) == nil {
			s.best, s.Best = m, took
		}
	}
}
