package task

import "testing"

func TestLittleCoresGetSmallTiles(t *testing.T) {
	e := NewEngine(0, 1)
	e.Threads, e.UsesLittleCores = 2, true
	if tiles := e.CountTiles(1e6*float64(e.Vector.Lanes), 1000); tiles < 32 {
		t.Errorf("got %d tiles, want at least 32", tiles)
	}
}
