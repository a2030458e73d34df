//go:build !linux

package clgpu

// seats leave threads where the system puts them.
type seats struct{}

func (*seats) take() {}
