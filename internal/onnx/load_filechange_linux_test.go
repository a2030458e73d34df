package onnx_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/anylane/anylane"
)

func TestALoneFileMayBeReplacedDuringALoad(t *testing.T) {
	folder := t.TempDir()
	writeAll(t, folder, release(2, false))
	load := func(option anylane.Option) (*anylane.Model, error) {
		return loaders["Load"](folder, "model.onnx", option)
	}
	m, err := load(nearTheEnd(t, load, func() {
		succeed(t, replace(filepath.Join(folder, "model.onnx"), release(3, false)["model.onnx"]))
	}))
	succeed(t, err)
	if got := product(t, m); got != 8 {
		t.Errorf("got %v", got)
	}
}

// The model file is still the old one at the end, and the weights did not change once they were open.
func TestWeightsThatAreNewerThanTheStartOfTheLoadAreRefused(t *testing.T) {
	const tick = 20 * time.Millisecond // of the kernel's clock for files, twice over
	for way, load := range loaders {
		folder := t.TempDir()
		writeAll(t, folder, release(2, true))
		_, err := load(folder, "model.onnx", anylane.Context(&interrupter{Context: t.Context(), at: 5, act: func() {
			time.Sleep(tick)
			succeed(t, replace(filepath.Join(folder, "c.bin"), release(3, true)["c.bin"]))
		}}))
		if err == nil || !strings.Contains(err.Error(), `"c.bin" changed`) {
			t.Errorf("%s: got %v", way, err)
		}
	}
}

// A waiter is a context that acts when a load waits on it.
type waiter struct {
	context.Context
	calls, at int
	act       func()
}

func (w *waiter) Done() <-chan struct{} {
	w.calls++
	if w.calls == w.at {
		w.act()
	}
	return w.Context.Done()
}

func TestAWriterThatPausesForTheWholeLoadIsNoticed(t *testing.T) {
	name := filepath.Join(t.TempDir(), "model.onnx")
	old, fresh := release(2, false)["model.onnx"], release(3, false)["model.onnx"]
	succeed(t, os.WriteFile(name, old, 0o600))
	writer, err := os.OpenFile(name, os.O_WRONLY, 0)
	succeed(t, err)
	defer writer.Close()
	const firstWeight = 20 // bytes that hold it, and not the second
	_, err = writer.Write(fresh[:firstWeight])
	succeed(t, err)

	// The first call only asks whether the context can end.
	_, err = anylane.Load(name, anylane.Context(&waiter{Context: t.Context(), at: 2, act: func() {
		_, err := writer.Write(fresh[firstWeight:])
		succeed(t, err)
	}}))
	if err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %v", err)
	}

	m, err := anylane.Load(name) // a file that is merely still open is fine
	succeed(t, err)
	if got := product(t, m); got != 27 {
		t.Errorf("got %v", got)
	}
}

func TestWeightsThatAreCutShortDuringALoadAreAnError(t *testing.T) {
	folder := t.TempDir()
	writeAll(t, folder, release(2, true))
	load := func(option anylane.Option) (*anylane.Model, error) {
		return loaders["Load"](folder, "model.onnx", option)
	}
	_, err := load(nearTheEnd(t, load, func() { succeed(t, unix.Truncate(filepath.Join(folder, "c.bin"), 0)) }))
	if err == nil || !strings.Contains(err.Error(), `"c.bin" changed (it was cut short)`) {
		t.Errorf("got %v", err)
	}
}
