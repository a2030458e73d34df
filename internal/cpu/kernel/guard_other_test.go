//go:build !unix

package kernel

func guarded(n int) []float32 { return make([]float32, n) }
