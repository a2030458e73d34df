//go:build !unix

package guarded

func beforeGuard(size int) []byte { return make([]byte, size) }
