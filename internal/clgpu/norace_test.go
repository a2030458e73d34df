//go:build !race && linux && amd64

package clgpu

const raceDetector = false
