package layers

import (
	"errors"
	"runtime"
	"testing"

	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/pages"
)

func TestLazyWeightsAreMadeAgainAfterARefusalAndAfterTheirLastUse(t *testing.T) {
	attempts := 0
	weights := whileNeeded(func() *gemm.Packed {
		attempts++
		if attempts == 1 {
			panic(pages.ErrNoMemory)
		}
		return new(gemm.Packed)
	})

	err := func() (err error) {
		defer pages.Recover(&err)
		weights()
		return nil
	}()
	if !errors.Is(err, pages.ErrNoMemory) {
		t.Fatalf("got %v", err)
	}

	held := weights()
	runtime.GC()
	if weights() != held || attempts != 2 {
		t.Errorf("weights that are in use were made again, in attempt %d", attempts)
	}

	runtime.GC()
	weights()
	if attempts != 3 {
		t.Error("weights that nothing used were kept")
	}
}
