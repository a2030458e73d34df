package vision_test

import (
	"image"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/vision"
)

// heapBacked returns the bytes of the heap that have not gone back to the system.
func heapBacked() int64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapSys - stats.HeapReleased)
}

func TestAPipelineGivesBackTheMemoryOfALargeImage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipeline, err := vision.Compile(vision.Gray, []vision.Step{vision.Box(3)}, anylane.Threads(1))
		if err != nil {
			t.Fatal(err)
		}
		defer pipeline.Close()
		blurInPlace := func(side int) {
			m := image.NewGray(image.Rect(0, 0, side, side))
			if err := pipeline.ApplyInto(t.Context(), m, m); err != nil {
				t.Fatal(err)
			}
		}
		debug.FreeOSMemory()
		before := heapBacked()

		const side = 4096
		blurInPlace(side)
		for range 64 {
			blurInPlace(8)
			time.Sleep(time.Second / 2)
		}
		if kept := heapBacked() - before; kept > side*side/4 {
			t.Errorf("%d bytes have not gone back", kept)
		}
	})
}
