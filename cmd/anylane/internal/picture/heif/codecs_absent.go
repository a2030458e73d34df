//go:build !(nodynamic || (linux && !android && !noopencl && (amd64 || arm64)))

package heif

func libavif() []byte { return nil }
func libheif() []byte { return nil }
