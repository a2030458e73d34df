package clgpu

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/natefinch/atomic"
	"github.com/anylane/anylane/opencl"
)

// mostCachedBytes bounds the programs on disk. One takes 20 to 500 KB, so that this is enough for a hundred models.
const mostCachedBytes = 256 << 20

// A folder is where built programs and tuning outlive the process. The empty one keeps nothing. Every file is replaced
// whole, so that processes need no lock.
type folder string

// identity returns what a binary or a timing is good for.
func identity(device *opencl.Info) string {
	return fmt.Sprintf("%s | %s | %s | %s %s | %d bits", device.Name, device.DeviceVersion, device.DriverVersion,
		device.Platform, device.PlatformVersion, device.AddressBits)
}

// digest names a file after all that its contents depend on.
func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

func writeWhole(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}

func (f folder) programs() string { return filepath.Join(string(f), "programs") }

// checksum covers the key too, so that a sound file under the wrong name is refused like a damaged one.
func checksum(key string, binary []byte) []byte {
	sum := sha256.Sum256(slices.Concat([]byte(key), binary))
	return sum[:]
}

// loadProgram returns a binary, or nil if none is there or it is damaged.
func (f folder) loadProgram(key string) []byte {
	if f == "" {
		return nil
	}
	path := filepath.Join(f.programs(), key)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > mostCachedBytes {
		return nil
	}
	file, _ := os.ReadFile(path)
	if len(file) <= sha256.Size || !bytes.Equal(file[:sha256.Size], checksum(key, file[sha256.Size:])) {
		return nil
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // for prune
	return file[sha256.Size:]
}

// storeProgram keeps a program if it can. Failing costs the next process some time and nothing else.
func (f folder) storeProgram(key string, program *opencl.Program) {
	if f == "" {
		return
	}
	binary, err := program.Binary()
	if err == nil && writeWhole(filepath.Join(f.programs(), key), append(checksum(key, binary), binary...)) == nil {
		f.prune(mostCachedBytes)
	}
}

// prune removes the programs that were used longest ago, until the rest take at most the given bytes.
func (f folder) prune(room int64) {
	entries, _ := os.ReadDir(f.programs())
	var files []fs.FileInfo
	for _, entry := range entries {
		// The folder is the user's choice, so only what starts with a digest is taken to be ours.
		_, err := hex.DecodeString(entry.Name()[:min(len(entry.Name()), 32)])
		if info, _ := entry.Info(); err == nil && len(entry.Name()) >= 32 && info != nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if room -= file.Size(); room < 0 {
			_ = os.Remove(filepath.Join(f.programs(), file.Name()))
		}
	}
}
