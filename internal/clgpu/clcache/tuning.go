package clcache

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/opencl"
)

const (
	// tuningVersion changes with the meaning of a problem or a config. Each version has a file of its own, so that
	// one release does not overwrite what it cannot read.
	tuningVersion = 2
	// maxSeenProblems bounds the problems that are remembered for the tuner, of which a decoder brings more with every
	// token.
	maxSeenProblems = 512
)

// A Tuning holds the configs that were found to beat the defaults, and the problems that models have posed.
type Tuning struct {
	device *opencl.Info
	dir    Dir

	mutex   sync.Mutex
	configs map[gemm.Problem]gemm.Config // nil until the file has been read
	seen    map[gemm.Problem]bool
}

type tuningFile struct {
	Version int           `json:"version"`
	Device  string        `json:"device"`
	Entries []tuningEntry `json:"entries"`
}

type tuningEntry struct {
	Problem gemm.Problem `json:"problem"`
	Config  gemm.Config  `json:"method"`
}

// NewTuning returns a device's tuning. Its file in dir is read on first use.
func NewTuning(device *opencl.Info, dir Dir) *Tuning { return &Tuning{device: device, dir: dir} }

// Path returns where the file is.
func (t *Tuning) Path() string { return t.pathOf(tuningVersion) }

func (t *Tuning) pathOf(version int) string {
	name := fmt.Sprintf("%s.v%d.json", Digest(Identity(t.device)), version)
	return filepath.Join(string(t.dir), "tuning", name)
}

// stored returns the entries of the files of all versions, of which a later one has the last word.
func (t *Tuning) stored() map[gemm.Problem]gemm.Config {
	configs := map[gemm.Problem]gemm.Config{}
	for version := 1; version <= tuningVersion && t.dir != ""; version++ {
		var file tuningFile
		data, _ := os.ReadFile(t.pathOf(version))
		if json.Unmarshal(data, &file) != nil || file.Version != version || file.Device != Identity(t.device) {
			continue
		}
		for _, e := range file.Entries {
			if version == 1 {
				e.Config = t.migrated(e)
			}
			configs[e.Problem] = e.Config
		}
	}
	return configs
}

// migrated returns the config of an entry of version 1. Winograd's method was then no part of a config: where a desktop GPU
// took it, it came before any entry, which had never been timed against it.
func (t *Tuning) migrated(e tuningEntry) gemm.Config {
	family := gemm.FamilyOf(t.device)
	winograd := e.Config
	winograd.Winograd = true
	if family.Tiled() && family.Winograd.Prefers(e.Problem) && e.Problem.Allows(winograd) {
		return winograd
	}
	return e.Config
}

// Read returns the stored entries that this build can use.
func (t *Tuning) Read() map[gemm.Problem]gemm.Config {
	configs := t.stored()
	maps.DeleteFunc(configs, func(p gemm.Problem, m gemm.Config) bool { return !m.RunsOn(t.device) || !p.Allows(m) })
	return configs
}

func (t *Tuning) lock() {
	t.mutex.Lock()
	if t.configs == nil {
		t.configs = t.Read()
		t.seen = map[gemm.Problem]bool{}
	}
}

// Lookup returns the tuned config of a problem, and notes the problem for the tuner.
func (t *Tuning) Lookup(p gemm.Problem) (gemm.Config, bool) {
	t.lock()
	defer t.mutex.Unlock()
	if len(t.seen) < maxSeenProblems && p.Channels > 0 && p.Pixels().Len() > 0 {
		t.seen[p] = true
	}
	m, ok := t.configs[p]
	return m, ok
}

// Fingerprint changes whenever a config in use does.
func (t *Tuning) Fingerprint() string {
	t.lock()
	defer t.mutex.Unlock()
	return Digest(fmt.Sprintf("%#v", t.configs)) // which sorts the keys
}

func byFlopsDescending(a, b gemm.Problem) int {
	return cmp.Or(cmp.Compare(b.Flops(), a.Flops()), cmp.Compare(a.String(), b.String()))
}

// WeightFormat returns the config of the largest tuned problem that has such weights.
func (t *Tuning) WeightFormat(shape gemm.WeightShape) (m gemm.Config, ok bool) {
	t.lock()
	defer t.mutex.Unlock()
	var largest gemm.Problem
	for p, tuned := range t.configs {
		if p.Constant && p.WeightShape() == shape && (!ok || byFlopsDescending(p, largest) < 0) {
			largest, m, ok = p, tuned, true
		}
	}
	return m, ok
}

// SeenProblems returns those that have been seen, the largest first.
func (t *Tuning) SeenProblems() []gemm.Problem {
	t.lock()
	defer t.mutex.Unlock()
	return slices.SortedFunc(maps.Keys(t.seen), byFlopsDescending)
}

// Record adds configs to those in use and to the file. It holds a lock from reading the file to replacing it, so that
// processes which tune at once lose nothing.
func (t *Tuning) Record(configs map[gemm.Problem]gemm.Config) (err error) {
	t.lock()
	defer t.mutex.Unlock()
	maps.Copy(t.configs, t.Read())
	maps.Copy(t.configs, configs)
	if t.dir == "" {
		return nil
	}

	if err := os.MkdirAll(filepath.Dir(t.Path()), 0o700); err != nil {
		return err
	}
	fileLock := flock.New(filepath.Join(string(t.dir), "tuning.lock"))
	if err := fileLock.Lock(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fileLock.Close()) }()

	all := t.stored()
	maps.Copy(all, configs)
	file := tuningFile{Version: tuningVersion, Device: Identity(t.device)}
	for _, p := range slices.SortedFunc(maps.Keys(all), byFlopsDescending) {
		file.Entries = append(file.Entries, tuningEntry{p, all[p]})
	}
	data, err := json.MarshalIndent(file, "", "\t")
	if err != nil {
		return err
	}
	return WriteAtomically(t.Path(), data)
}
