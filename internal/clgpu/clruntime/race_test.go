//go:build race

package clruntime

// raceDetector makes sync.Pool drop what it is given, so that a warm run allocates.
const raceDetector = true
