package clgpu

import "github.com/anylane/anylane/opencl"

// A room is an allocation that grows.
type room struct{ *opencl.Buffer }

// grownSize returns what to allocate for size bytes. Room that has had to grow is given half as much again, since a
// decoder asks for a little more with every token.
func (e *engine) grownSize(old, size int) int {
	return max(size, int(min(int64(old)*3/2, int64(e.largestBuffer()))))
}

// reserve makes room for size bytes, and forgets the contents if it has to grow.
func (r *room) reserve(e *engine, size int) (err error) {
	old := r.Size()
	if size <= old {
		return nil
	}
	if err, r.Buffer = r.Close(), nil; err == nil {
		r.Buffer, err = e.newBuffer(e.grownSize(old, size), nil)
	}
	return err
}
