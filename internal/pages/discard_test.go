package pages

import (
	"bytes"
	"os"
	"runtime/debug"
	"testing"
)

// faults reports whether reading a byte faults.
func faults(at *byte) (faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { faulted = recover() != nil }()
	lastByte = *at
	return false
}

var lastByte byte // keeps the compiler from dropping the read

func TestDiscardFreesOnlyWholePagesOfAMarkedBlock(t *testing.T) {
	var scratch Scratch
	defer scratch.Close()
	page := os.Getpagesize()
	block := scratch.Allocate(64 * page)
	if block == nil {
		t.Skip("there is no scratch memory on this system")
	}
	want := bytes.Repeat([]byte{7}, len(block))
	copy(block, want)

	Discard(block)
	scratch.MarkLastRead(want)
	Discard(want)
	if !bytes.Equal(block, want) || want[len(want)/2] != 7 {
		t.Fatal("memory that was not marked has changed")
	}

	scratch.MarkLastRead(block)
	Discard(block[1 : 3*page-1])
	if block[page-1] != 7 || block[2*page] != 7 || !faults(&block[page]) {
		t.Error("not exactly the one whole page was freed")
	}

	scratch.Free(block)
	if IsLastRead(block) {
		t.Error("a freed block is still marked")
	}
}
