package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/cpu"
)

// A profile is where the time of a run goes.
type profile struct {
	// Peak is in GFLOP/s: what one core was measured to do, times the threads. It is 0 on other devices.
	Peak    float64 `json:"peak_gflops,omitempty"`
	Steps   []cost  `json:"steps"`
	Kernels []cost  `json:"kernels"`
}

// A cost is that of a step, or of all the steps of one kernel.
type cost struct {
	Node   string  `json:"node,omitempty"`
	Kernel string  `json:"kernel"`
	Scalar bool    `json:"scalar,omitempty"`
	Steps  int     `json:"steps,omitempty"`
	Median float64 `json:"median_ms"`
	Flops  float64 `json:"flops"`
}

// label names the kernel, and marks one that computes an element at a time.
func (c *cost) label() string {
	if c.Scalar {
		return c.Kernel + " (scalar)"
	}
	return c.Kernel
}

func (c *cost) add(step cost) {
	c.Steps++
	c.Median += step.Median
	c.Flops += step.Flops
}

func (f *benchFlags) measureSteps(ctx context.Context, model *loadedModel, in anylane.Tensors) (*profile, error) {
	steps, err := model.Profile(ctx, in)
	if err != nil {
		return nil, err
	}

	times := make([][]time.Duration, len(steps))
	profileOnce := func() error {
		again, err := model.Profile(ctx, in)
		if err != nil {
			return err
		}
		if len(again) != len(steps) {
			return errors.New("the model takes other steps each time it runs, so they have no median")
		}
		for i, step := range again {
			times[i] = append(times[i], step.Duration)
		}
		return nil
	}
	if _, err := timeCalls(ctx, f.runs, f.span, profileOnce); err != nil {
		return nil, err
	}

	p := &profile{Steps: []cost{}, Kernels: []cost{}}
	for i, step := range steps {
		p.Steps = append(p.Steps,
			cost{Node: step.Node, Kernel: step.Kernel, Scalar: step.Scalar, Median: quantile(times[i], 0.5), Flops: step.Flops})
		k := slices.IndexFunc(p.Kernels, func(c cost) bool { return c.Kernel == step.Kernel && c.Scalar == step.Scalar })
		if k < 0 {
			k = len(p.Kernels)
			p.Kernels = append(p.Kernels, cost{Kernel: step.Kernel, Scalar: step.Scalar})
		}
		p.Kernels[k].add(p.Steps[i])
	}
	slices.SortStableFunc(p.Kernels, func(a, b cost) int { return cmp.Compare(b.Median, a.Median) })

	if host, err := cpu.Default(); err == nil && model.isOnCPU() {
		p.Peak = host.Peak() / 1e9 * float64(f.target.threadCount())
	}
	return p, nil
}

func (p *profile) print(report table) {
	total := cost{Kernel: "all"}
	for _, step := range p.Steps {
		total.add(step)
	}

	line := func(first any, figures []any, names ...any) {
		if p.Peak == 0 {
			figures = figures[:3]
		}
		report.row(slices.Concat([]any{first}, figures, names)...)
	}
	figures := func(c cost) []any {
		share := c.Median / cmp.Or(total.Median, 1)
		row := []any{fmt.Sprintf("%8.3f", c.Median), fmt.Sprintf("%5.1f%%", 100*share), "", ""}
		if c.Flops > 0 && c.Median > 0 {
			speed := c.Flops / c.Median / 1e6
			row[2], row[3] = fmt.Sprintf("%7.1f", speed), fmt.Sprintf("%6.0f%%", 100*speed/p.Peak)
		}
		return row
	}

	headings := []any{"      ms", "  time", "GFLOP/s", "of peak"}
	line("step", headings, "kernel", "node")
	for i, step := range p.Steps {
		line(i, figures(step), step.label(), step.Node)
	}
	report.row()
	line("steps", headings, "kernel")
	for _, kernel := range append(slices.Clone(p.Kernels), total) {
		line(kernel.Steps, figures(kernel), kernel.label())
	}
	report.row()
	if p.Peak > 0 {
		report.row("FMA peak", fmt.Sprintf("%.0f GFLOP/s", p.Peak))
	}
}

// writeTrace lays the steps end to end in Chrome's trace event format, whose times are in microseconds.
func writeTrace(w io.Writer, device string, steps []cost) error {
	type object = map[string]any
	events := []object{{"ph": "M", "name": "process_name", "pid": 1, "args": object{"name": device}}}
	start := 0.0
	for _, step := range steps {
		events = append(events, object{
			"ph": "X", "name": step.Node, "cat": step.Kernel, "pid": 1, "tid": 1,
			"ts": start, "dur": 1000 * step.Median, "args": object{"kernel": step.Kernel, "flops": step.Flops},
		})
		start += 1000 * step.Median
	}
	return printJSON(w, object{"traceEvents": events})
}
