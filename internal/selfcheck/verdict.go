package selfcheck

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/ir"
)

const (
	// verdictVersion changes with the meaning of a verdict's file.
	verdictVersion = 1
	// maxVerdictFiles bounds the folder, for a program that compiles ever new graphs. A verdict has two files.
	maxVerdictFiles = 2000
)

// suspensions has the number of starts that do without a GPU after it has failed once, twice, or more often in a row.
// A process that was killed looks just like one that crashed, so that no failure may cost the GPU for good.
var suspensions = []int{1, 10, 100}

// findings are the contents of a verdict's file. Each text is a reason for a person.
type findings struct {
	Version int `json:"version"`
	// Wrong says how the device's results differed from the CPU's, and Rejected which program did not build.
	Wrong    string `json:"wrong,omitempty"`
	Rejected string `json:"rejected,omitempty"`
	// Timed says that the device has been timed beside the CPU, and Slower that it lost.
	Timed  bool   `json:"timed,omitempty"`
	Slower string `json:"slower,omitempty"`
	// Failure is the last of Failures crashes and other errors in a row, for which StartsToSkip more take the CPU.
	Failure      string `json:"failure,omitempty"`
	Failures     int    `json:"failures,omitempty"`
	StartsToSkip int    `json:"starts_to_skip,omitempty"`
	// Retried says that a start has tried the GPU since the last failure.
	Retried bool `json:"retried,omitempty"`
	// Agreed lists the nodes and the programs whose results have agreed with the CPU's.
	Agreed []string `json:"agreed,omitempty"`
}

// A verdict is what is known of one model on one device and driver. A file that is missing or damaged, or that cannot be
// written, only costs a new check.
type verdict struct {
	path   string // "" keeps nothing
	marker marker

	mutex sync.Mutex
	found findings
}

func openVerdict(cache, name string) *verdict {
	v := new(verdict)
	if cache != "" {
		v.marker.path = filepath.Join(cache, "verdicts", name)
		v.path = fmt.Sprintf("%s.v%d.json", v.marker.path, verdictVersion)
	}
	v.refresh()
	return v
}

// refresh takes in what other processes have found.
func (v *verdict) refresh() (exists bool) {
	var stored findings
	data, _ := os.ReadFile(v.path)
	if json.Unmarshal(data, &stored) != nil || stored.Version != verdictVersion {
		return false
	}
	stored.Wrong = cmp.Or(stored.Wrong, v.found.Wrong)
	v.found = stored
	return true
}

func (v *verdict) findings() findings {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return v.found
}

// update changes the findings and saves them.
func (v *verdict) update(change func(*findings)) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	existed := v.refresh()
	change(&v.found)
	if v.path == "" {
		return
	}

	v.found.Version = verdictVersion
	data, _ := json.MarshalIndent(v.found, "", "\t") // it has only texts and numbers
	if clcache.WriteAtomically(v.path, data) == nil && !existed {
		removeOldest(filepath.Dir(v.path), maxVerdictFiles)
	}
}

// removeOldest leaves at most so many files in a folder.
func removeOldest(folder string, keep int) {
	entries, _ := os.ReadDir(folder)
	if len(entries) <= keep {
		return
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files[min(keep, len(files)):] {
		_ = os.Remove(filepath.Join(folder, file.Name()))
	}
}

func (v *verdict) noteAgreement(agreed map[string]bool) {
	v.update(func(f *findings) {
		f.Agreed = slices.AppendSeq(slices.Clone(f.Agreed), maps.Keys(agreed))
		slices.Sort(f.Agreed)
		f.Agreed = slices.Compact(f.Agreed)
	})
}

func (v *verdict) noteFailure(reason string) {
	v.update(func(f *findings) {
		f.Failures = min(max(f.Failures, 0)+1, len(suspensions))
		f.Failure, f.StartsToSkip = reason, suspensions[f.Failures-1]
		f.Retried = false
	})
}

// retried holds the paths of the verdicts for which this process has called noteRetry.
var retried sync.Map

// noteRetry notes that a start tries the GPU again after a failure. A driver may fail late in a start, so only the start
// after this one can tell that it went well.
func (v *verdict) noteRetry() {
	if _, isNoted := retried.LoadOrStore(v.path, true); isNoted {
		return
	}
	v.update(func(f *findings) {
		if f.Retried {
			f.Failure, f.Failures = "", 0
		}
		f.Retried = !f.Retried
	})
}

// skipped holds the reason for each verdict, by its path, whose suspension this process has counted as its start.
var skipped sync.Map

// suspension returns why this start should not enter a driver, or "".
func (v *verdict) suspension(driver string) string {
	if reason, ok := skipped.Load(v.path); ok {
		return reason.(string)
	}
	if v.marker.takeDeath() {
		v.noteFailure("an earlier process died inside " + driver + ": it crashed or was killed")
	}
	found := v.findings()
	if found.StartsToSkip <= 0 {
		if found.Failures > 0 {
			v.noteRetry()
		}
		return ""
	}

	reason := found.Failure + "; the next start tries the GPU again"
	if found.StartsToSkip > 1 {
		reason = fmt.Sprintf("%s; the GPU is tried again in %d starts", found.Failure, found.StartsToSkip)
	}
	v.update(func(f *findings) { f.StartsToSkip-- })
	skipped.Store(v.path, reason)
	return reason
}

// release returns the version of this module in the program, so that no verdict outlasts a mended fault.
var release = sync.OnceValue(func() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, module := range append(build.Deps, &build.Main) {
		if strings.HasPrefix(reflect.TypeFor[verdict]().PkgPath(), module.Path+"/") {
			return module.Version
		}
	}
	return ""
})

// sampleBytes is how much of each end of a constant a fingerprint takes. Reading all weights would slow every start, and
// what a verdict says depends on the layers far more than on them.
const sampleBytes = 64

// fingerprint identifies a model by its operators, its shapes and samples of its constants.
func fingerprint(g *ir.Graph) string {
	hash := fnv.New128a()
	writeGraph(hash, g)
	return string(hash.Sum(nil))
}

func writeGraph(w io.Writer, g *ir.Graph) {
	for _, n := range g.Nodes {
		_, _ = io.WriteString(w, ir.Name(n.Op))
		writeValues(w, n.Inputs)
		if controlFlow, ok := n.Op.(ir.ControlFlow); ok {
			for _, subgraph := range controlFlow.Subgraphs() {
				writeGraph(w, subgraph)
			}
		}
	}
	writeValues(w, g.Outputs)
}

func writeValues(w io.Writer, values []*ir.Value) {
	for _, v := range values {
		if v == nil {
			continue
		}
		_, _ = fmt.Fprint(w, int(v.Type), []int(v.Shape))
		data := v.Const.Bytes()
		sample := min(len(data), sampleBytes)
		_, _ = w.Write(data[:sample])
		_, _ = w.Write(data[len(data)-sample:])
	}
}
