package onnx_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/anylane/anylane"
)

func TestACancelledLoadLeaksNothing(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would close forgotten files
	folder, embedded := cancellable(t, 4)
	load := everyWayToLoad(t, folder, embedded)["Load"]
	succeed(t, load(nil))
	before := processMemory(t, "VmSize")

	for at := 1; load(anylane.Context(cancelAt(t, at))) != nil; at++ {
		if strings.Contains(string(read(t, "/proc/self/maps")), folder) {
			t.Fatalf("step %d: a file is still mapped", at)
		}
	}
	open, err := filepath.Glob("/proc/self/fd/*")
	succeed(t, err)
	for _, descriptor := range open {
		if name, _ := os.Readlink(descriptor); strings.HasPrefix(name, folder) {
			t.Errorf("%s is still open", name)
		}
	}
	// Each load has 16 MiB of scratch memory, and there are over a hundred.
	if grown := processMemory(t, "VmSize") - before; grown > 512<<20 {
		t.Errorf("the address space grew by %d bytes", grown)
	}
}

func TestALoadStopsWaitingForAPipe(t *testing.T) {
	name := filepath.Join(t.TempDir(), "pipe")
	succeed(t, unix.Mkfifo(name, 0o600))
	if _, err := anylane.Load(name, anylane.Context(cancelAt(t, 3))); !errors.Is(err, context.Canceled) {
		t.Errorf("with no writer: got %v", err)
	}

	writer, err := os.OpenFile(name, os.O_RDWR, 0)
	succeed(t, err)
	defer writer.Close()
	_, err = writer.WriteString("\b")
	succeed(t, err)
	// The context ends just after the load has last found it alive, and so only the blocked read can notice.
	ctx, cancel := context.WithCancel(t.Context())
	late := &interrupter{Context: ctx, at: 4, act: func() { go cancel() }}
	if _, err := anylane.Load(name, anylane.Context(late)); !errors.Is(err, context.Canceled) {
		t.Errorf("with a stalled writer: got %v", err)
	}
}
