//go:build !race

package clgpu

const raceDetector = false
