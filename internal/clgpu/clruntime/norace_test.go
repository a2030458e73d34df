//go:build !race

package clruntime

const raceDetector = false
