package main

import (
	"errors"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/spf13/cobra"
)

// A loadedModel is a model together with the device that was opened for it.
type loadedModel struct {
	*anylane.Model
	device *gpu.Device // nil for the CPU
	took   time.Duration
}

// load takes the MODEL of a command line.
func (t *target) load(cmd *cobra.Command, file string) (*loadedModel, error) {
	device, err := t.device.open(cmd)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	model, err := anylane.Load(file, t.options(device)...)
	if err != nil {
		return nil, errors.Join(err, device.Close())
	}
	loaded := &loadedModel{model, device, time.Since(start)}
	if n := len(model.Fallbacks()); n > 0 {
		note(cmd, `the CPU runs %d of the nodes; "anylane inspect" says which and why`, n)
	}
	return loaded, nil
}

func (m *loadedModel) Close() error { return errors.Join(m.Model.Close(), m.device.Close()) }
