// Package clcache keeps what is slow to find out about a device: built programs, and tuned configs.
//
//	clcache.go   the cache folder, and what identifies a device in it
//	library.go   the built programs in memory, which models share
//	binaries.go  their binaries on disk
//	tuning.go    the tuning file
package clcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"

	"github.com/anylane/anylane/opencl"
)

// A Dir is where built programs and tuning outlive the process. The empty one keeps nothing. Every file is replaced
// whole, so that a process needs no lock to read it.
type Dir string

// Identity returns what a binary or a timing is good for.
func Identity(device *opencl.Info) string {
	return fmt.Sprintf("%s | %s | %s | %s %s | %d bits", device.Name, device.DeviceVersion, device.DriverVersion,
		device.Platform, device.PlatformVersion, device.AddressBits)
}

// Digest names a file after all that its contents depend on.
func Digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

// WriteAtomically replaces a file whole, and makes its folder if need be.
func WriteAtomically(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}
