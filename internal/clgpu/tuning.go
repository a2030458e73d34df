package clgpu

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

const (
	// tuningVersion changes with the meaning of a problem or a method. Each version has a file of its own, so that
	// one release does not overwrite what it cannot read.
	tuningVersion = 1
	// mostSeen bounds the problems that are remembered for the tuner, of which a decoder brings more with every token.
	mostSeen = 512
)

// A tuning holds the methods that were found to beat the defaults, and the problems that models have posed.
type tuning struct {
	device *opencl.Info
	folder folder

	mutex   sync.Mutex
	methods map[problem]method // nil until the file has been read
	seen    map[problem]bool
}

type tuningFile struct {
	Version int           `json:"version"`
	Device  string        `json:"device"`
	Entries []tuningEntry `json:"entries"`
}

type tuningEntry struct {
	Problem problem `json:"problem"`
	Method  method  `json:"method"`
}

// A weightShape is what is known of a problem when its weights are reshaped. Problems that agree in it share a form.
type weightShape struct {
	groups, columns, taps, channels int
	typ                             tensor.Type
}

func (p problem) weightShape() weightShape {
	return weightShape{p.Batch, p.Columns, p.Window.taps(), p.Channels, p.Right}
}

func (t *tuning) path() string {
	name := fmt.Sprintf("%s.v%d.json", digest(identity(t.device)), tuningVersion)
	return filepath.Join(string(t.folder), "tuning", name)
}

// read returns those entries of the file that this build can use.
func (t *tuning) read() map[problem]method {
	methods := map[problem]method{}
	if t.folder == "" {
		return methods
	}
	var file tuningFile
	data, _ := os.ReadFile(t.path())
	if json.Unmarshal(data, &file) != nil || file.Version != tuningVersion || file.Device != identity(t.device) {
		return methods
	}
	for _, e := range file.Entries {
		if e.Method.runsOn(t.device) && e.Problem.allows(e.Method) {
			methods[e.Problem] = e.Method
		}
	}
	return methods
}

func (t *tuning) lock() {
	if t.mutex.Lock(); t.methods == nil {
		t.methods, t.seen = t.read(), map[problem]bool{}
	}
}

// lookUp returns the tuned method of a problem, and notes the problem for the tuner.
func (t *tuning) lookUp(p problem) (method, bool) {
	t.lock()
	defer t.mutex.Unlock()
	if len(t.seen) < mostSeen && p.Channels > 0 && p.pixels().Len() > 0 {
		t.seen[p] = true
	}
	m, ok := t.methods[p]
	return m, ok
}

func byWork(a, b problem) int {
	return cmp.Or(cmp.Compare(b.flops(), a.flops()), cmp.Compare(a.String(), b.String()))
}

// form returns the method of the largest tuned problem that has such weights.
func (t *tuning) form(shape weightShape) (m method, ok bool) {
	t.lock()
	defer t.mutex.Unlock()
	var largest problem
	for p, tuned := range t.methods {
		if p.Constant && p.weightShape() == shape && (!ok || byWork(p, largest) < 0) {
			largest, m, ok = p, tuned, true
		}
	}
	return m, ok
}

// problems returns those that have been seen, the largest first.
func (t *tuning) problems() []problem {
	t.lock()
	defer t.mutex.Unlock()
	return slices.SortedFunc(maps.Keys(t.seen), byWork)
}

// record adds methods to those in use and to the file, which another process may have changed meanwhile.
func (t *tuning) record(methods map[problem]method) error {
	t.lock()
	defer t.mutex.Unlock()
	maps.Copy(t.methods, t.read())
	if maps.Copy(t.methods, methods); t.folder == "" {
		return nil
	}
	file := tuningFile{Version: tuningVersion, Device: identity(t.device)}
	for _, p := range slices.SortedFunc(maps.Keys(t.methods), byWork) {
		file.Entries = append(file.Entries, tuningEntry{p, t.methods[p]})
	}
	data, err := json.MarshalIndent(file, "", "\t")
	if err != nil {
		return err
	}
	return writeWhole(t.path(), data)
}
