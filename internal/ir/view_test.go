package ir

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func places(v View) (all []int) {
	for _, at := range v.All() {
		all = append(all, at)
	}
	return all
}

func TestReshapingAndCoalescingKeepEveryPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := Dense(rapid.SliceOfN(rapid.SampledFrom([]int{1, 2, 3, 4, 6}), 1, 5).Draw(t, "shape"))
		if rapid.Bool().Draw(t, "permuted") {
			v = v.Permute(rapid.Permutation(Iota(len(v.Shape))).Draw(t, "order"))
		}
		v = v.Slice(0, v.Shape[0]-1, v.Shape[0], -1).Slice(len(v.Shape)-1, 0, (v.Shape[len(v.Shape)-1]+1)/2, 1)
		var shape Shape
		for left := v.Shape.Len(); left > 1 || rapid.Bool().Draw(t, "longer") && len(shape) < 8; {
			if d := rapid.IntRange(1, 6).Draw(t, "dimension"); left%d == 0 {
				shape, left = append(shape, d), left/d
			}
		}
		if w, ok := v.Reshape(shape); ok && !slices.Equal(places(w), places(v)) {
			t.Fatalf("%v became %v", v, w)
		}
		if w := Coalesce(v, Dense(v.Shape))[0]; !slices.Equal(places(w), places(v)) {
			t.Fatalf("%v became %v", v, w)
		}
	})
}
