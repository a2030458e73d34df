package task

import (
	"slices"
	"testing"
)

// The loops of copyStrided check no bounds, so they must write just the elements between the two that are checked.
func TestCopyStrided(t *testing.T) {
	const length = 100
	src := make([]uint16, length)
	for i := range src {
		src[i] = uint16(1 + i)
	}

	for n := range 14 {
		for _, steps := range [][2]int{{1, 3}, {3, 1}, {2, 0}, {-2, 3}, {1, -3}} {
			got, want := make([]uint16, length), make([]uint16, length)
			for i := range n {
				want[50+i*steps[0]] = src[45+i*steps[1]]
			}
			copyStrided(got, 50, steps[0], src, 45, steps[1], n)
			if !slices.Equal(got, want) {
				t.Errorf("%d elements by steps of %v: got %v, want %v", n, steps, got, want)
			}
		}
	}
}

func TestCopyStridedKeepsWithinItsSlices(t *testing.T) {
	for _, steps := range [][2]int{{2, 1}, {1, 2}, {-1, 1}, {1, -1}} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("steps of %v did not panic", steps)
				}
			}()
			copyStrided(make([]byte, 9), 0, steps[0], make([]byte, 9), 0, steps[1], 9)
		}()
	}
}
