package clruntime

import "github.com/anylane/anylane/internal/clgpu/intmath"

// groupShape returns the sides of a launch's work-groups, given the most items in one and along each side.
func (l *Launch) groupShape(most int, sides [3]int) [3]int {
	items := min(l.GroupSize, most)
	if l.GroupWidth == 0 {
		return [3]int{items, 1, 1}
	}

	size := l.GlobalSize
	others := min(size[1], sides[1], items) * min(size[2], sides[2], items)
	width := max(l.GroupWidth, items/max(others, 1))
	x := groupSide(size[0], min(width, items, sides[0]))
	y := groupSide(size[1], min(items/x, sides[1]))
	z := groupSide(size[2], min(items/(x*y), sides[2]))
	return [3]int{x, y, z}
}

// groupSide returns all of a grid's side if a group has room for it. Otherwise it returns the largest power of two for
// which rounding the side up adds no more than a quarter.
func groupSide(size, most int) int {
	if size <= most {
		return max(size, 1)
	}
	side := intmath.FloorPowerOfTwo(most)
	for intmath.RoundUp(size, side)-size > size/4 {
		side /= 2
	}
	return side
}
