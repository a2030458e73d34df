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
	// FP16 has no level of its own, and a few cores have it without the dot products.
	if all, _ := Detect(""); all|FP16 != Available()[0]|FP16 {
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

func TestIDRegisters(t *testing.T) {
	for want, registers := range map[Features]idRegisters{
		0:                            {pfr0: 0x2222, isar0: 0x11120},                                         // Cortex-A53
		DotProd | FP16:               {pfr0: 0x1100000010111112, isar0: 0x100010211120, isar1: 0x100001},     // Cortex-A76
		DotProd | I8MM | FP16 | BF16: {pfr0: 0x111112, isar0: 0x1011111110212120, isar1: 0x0011100001211032}, // Neoverse V1
		DotProd:                      {pfr0: 0xff0000, isar0: 1 << 44},
	} {
		if got := registers.features(); got != want {
			t.Errorf("%#x: got %#b, want %#b", registers, uint32(got), uint32(want))
		}
	}
}
