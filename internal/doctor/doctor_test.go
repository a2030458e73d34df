package doctor

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/opencl"
)

func patient() examiner { return examiner{progress: io.Discard, end: time.Now().Add(time.Hour)} }

func checksIn(precisions ...backend.Precision) []task {
	return slices.DeleteFunc(tasksFor(precisions...), func(t task) bool { return t.isBenchmark })
}

func TestTheCPUPasses(t *testing.T) {
	for _, r := range patient().examineCPU(t.Context()).Results {
		isBenchmark := strings.Contains(r.Name, "MobileNet") || strings.Contains(r.Name, "1024")
		switch {
		case r.Outcome == Unsupported && r.Precision == "f16":
		case r.Outcome != Passed, (r.RunMilliseconds > 0) != isBenchmark:
			t.Errorf("%+v", r)
		}
	}
}

// A check whose result were all zeros, or all at one bound, would pass with a kernel that ignores its operands.
func TestResultsVary(t *testing.T) {
	for _, task := range tasksFor(backend.F32) {
		n := newNetwork(task.subject)
		model, err := anylane.Compile(n.Graph)
		if err != nil {
			t.Fatal(err)
		}
		out, err := model.Run(t.Context(), n.inputs)
		if err != nil {
			t.Fatal(err)
		}
		data := slices.Clone(out[outputName].Bytes())
		slices.Sort(data)
		if distinct := len(slices.Compact(data)); distinct < 50 {
			t.Errorf("%s gives only %d different bytes", task.name, distinct)
		}
	}
}

func TestNothingIsBegunAfterTheEnd(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, e := range []Examination{examiner{progress: io.Discard}.examineCPU(t.Context()), patient().examineCPU(cancelled)} {
		if e.count(NotReached) != len(e.Results) || len(e.Results) == 0 {
			t.Errorf("%+v", e)
		}
	}
}

func TestReportHoldsNoPrivateFolder(t *testing.T) {
	t.Setenv("HOME", "/home/secret name")
	t.Setenv("USERPROFILE", "/home/secret name")
	const windows, app = `C:\Users\secret name\cl\OpenCL.dll`, "/data/app/~~secret==/com.secret-1/base.apk!/lib/arm64/libOpenCL.so"
	folder := filepath.Join(t.TempDir(), "secret")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	r := &Report{
		Report: &opencl.Report{
			Candidates: []opencl.Candidate{
				{Name: folder, Detail: folder + " is a folder"},
				{Name: "a.so", Missing: []string{"/mnt/a secret/b.so"}, Detail: "needs /mnt/a secret/b.so, /home/secret name/secret/c/d.so"},
				{Name: windows, Origin: "ANYLANE_OPENCL", Detail: "cannot open " + windows},
				{Name: "libOpenCL.so", Path: app, Remedy: "Remove " + app + "."},
				{Name: "my secret/libmali.so", Origin: "/srv/secret icd/a.icd", Missing: []string{"/mnt/secret/libc++.so"}},
				{Name: "/vendor/lib64/libOpenCL.so", Detail: `needed by "/data/data/com.secret/lib/libanylane.so" is not accessible`},
			},
			Devices: []opencl.DeviceReport{{Info: opencl.Info{Library: windows}, Error: "no /home/secret name/.cache/pocl/program.cl"}},
			App:     &opencl.AppAccess{Explanation: "See /sdcard/secret/list.txt and https://example.com/a/b."},
			Summary: "paths=[/storage/secret/a:/storage/secret/b]",
		},
		Examined: []Examination{{Results: []Result{{Outcome: Failed, Error: "/tmp/secret/1.cl:3:1: error"}}}},
	}
	r.anonymise()

	encoded, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(encoded), "secret") {
		t.Errorf("the report is %s", encoded)
	}
	for _, kept := range []string{"/vendor/lib64/libOpenCL.so", `…\OpenCL.dll`, "…/1.cl:3:1", "https://example.com/a/b"} {
		if !strings.Contains(r.String(), kept) {
			t.Errorf("expected %q in:\n%v", kept, r)
		}
	}
}
