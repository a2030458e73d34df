//go:build race

package clgpu

// raceDetector makes sync.Pool drop what it is given, so that a warm run allocates.
const raceDetector = true
