package isa

import (
	"math"
	"slices"
	"testing"
)

func TestEachAvailableLevelIsFoundByItsName(t *testing.T) {
	for _, f := range Available() {
		if got, err := Detect(f.String()); got != f || err != nil {
			t.Errorf("%v: got %v, %v", f, got, err)
		}
	}
	if all, _ := Detect(""); all != Available()[0] {
		t.Errorf("without a limit the features are %v, want %v", all, Available()[0])
	}
	if _, err := Detect("sse9"); err == nil {
		t.Error("an unknown name was accepted")
	}
}

func TestFlushDenormals(t *testing.T) {
	tiny := []float32{1e-30, 1e-10}
	outer := FlushDenormals()
	FlushDenormals().Restore()
	during := math.Float32bits(tiny[0] * tiny[1])
	outer.Restore()
	if flushed := during == 0; flushed != (flushBits != 0) {
		t.Errorf("the product's bits are %#x", during)
	}

	slices.Reverse(tiny)
	if tiny[0]*tiny[1] == 0 {
		t.Error("denormals are still flushed after Restore")
	}
}
