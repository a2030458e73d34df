package anylane

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan"
)

func TestTheEnginesErrorsBecomePublicOnes(t *testing.T) {
	checkPublic[*InputError](t, &plan.InputError{Name: "x", Got: "nothing", Want: "float32[1]"})
	checkPublic[*UnsupportedError](t, &ir.UnsupportedError{Nodes: []ir.UnsupportedNode{{Node: "n", Operator: "Op"}}})
}

func checkPublic[Public error](t *testing.T, inner error) {
	//nolint:errorlint // a program may assert the type of an error that nothing wraps
	if bare, ok := publicError(inner).(Public); !ok || bare.Error() != inner.Error() {
		t.Errorf("%v became %#v", inner, publicError(inner))
	}

	wrapped := errors.Join(fmt.Errorf("in a branch: %w", inner), io.EOF)
	got := publicError(wrapped)
	if _, ok := errors.AsType[Public](got); !ok || !errors.Is(got, io.EOF) || got.Error() != wrapped.Error() {
		t.Errorf("%v became %#v", wrapped, got)
	}
}

func TestPrecisionModesAreTheEngines(t *testing.T) {
	for mode, want := range map[PrecisionMode]backend.Precision{F32: backend.F32, Mixed: backend.Mixed,
		F16: backend.F16, BF16: backend.BF16} {
		if backend.Precision(mode) != want {
			t.Errorf("mode %d is not %v", mode, want)
		}
	}
}
