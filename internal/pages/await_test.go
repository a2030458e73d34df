package pages

import (
	"context"
	"errors"
	"runtime"
	"testing"
)

func TestAbandonedWorkDoesNotPileUp(t *testing.T) {
	finish := make(chan int)
	for range cap(abandoned) {
		ctx, cancel := context.WithCancel(t.Context())
		if _, err := Await(ctx, func() int { cancel(); return <-finish }); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
	}
	for len(abandoned) < cap(abandoned) {
		runtime.Gosched()
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Await(ctx, func() int { t.Error("one more began"); return 0 }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(finish)
	if got, err := Await(t.Context(), func() int { return 7 }); got != 7 || err != nil {
		t.Errorf("got %v, %v once the others had ended", got, err)
	}
}
