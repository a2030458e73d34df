package ir

import (
	"hash/crc32"
	"math"
)

// A named dimension travels through the public API as an int. That int is a hash of the name, and not a count, so that
// one from another ModelBuilder is mistaken for a different dimension of this one only if their hashes collide, about once
// in 16 million. The numbers lie in an arbitrary band, far from any that a program writes as a size, an axis or the end of
// a slice.
const (
	firstNamedDim = math.MinInt / 10 * 7
	namedDims     = 1 << 24
)

// IsNamedDim reports whether n can have come from ModelBuilder.Dim.
func IsNamedDim(n int) bool { return n >= firstNamedDim && n < firstNamedDim+namedDims }

// Dim returns the number that stands for a named dimension in the shape of an input.
func (d *ModelBuilder) Dim(name string) int {
	if d.dimNames == nil {
		d.dimNames = map[int]string{}
	}
	for hash := crc32.ChecksumIEEE([]byte(name)); ; hash++ {
		n := firstNamedDim + int(hash%namedDims)
		if owner, taken := d.dimNames[n]; !taken || owner == name {
			d.dimNames[n] = name
			return n
		}
	}
}
