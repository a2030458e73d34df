package opencl

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestDiagnoseRunsAKernelOnEachDevice(t *testing.T) {
	m := newTree(t)
	sound := m.driver("sound.so")
	faulty := m.driver("faulty.so", "-DFAULT=BAD_SUMS", "-DUNIFIED=0", define("NAME", "Faulty"))
	t.Setenv("ANYLANE_OPENCL", sound+":/none.so")
	report := Diagnose()
	equal(t, []any{report.OK, report.BestGPU, report.Summary, report.Remedy}, []any{true, 0, "Mali-G52 works", ""})
	says(t, report, "works: Mali-G52", "absent", "ran a kernel; 4 lanes (hint)")

	text := must(json.Marshal(report))(t)
	says(t, string(text), `"kind":"gpu"`, `"lanes":{"size":4,"source":"hint"}`, `"fp16":false`, `"version":"2.0"`,
		`"image_from_buffer":false`, `"pitch_alignment":0`, `"fate":"absent"`)
	decoded := new(Report)
	check(t, json.Unmarshal(text, decoded))
	equal(t, decoded.String(), report.String())

	t.Setenv("ANYLANE_OPENCL", faulty)
	report = Diagnose()
	equal(t, report.OK, false)
	says(t, report, "could not run a kernel", "gave 0 instead of 1", "update the driver")
}

// newPhone returns an arm64 phone's files, whatever the host is.
func newPhone(t *testing.T) tree {
	if runtime.GOOS != "linux" {
		t.Skip("the test drivers are compiled on Linux")
	}
	m := tree{T: t, root: t.TempDir(), architecture: "arm64"}
	m.empty("/system/lib64/libc.so.6", "-nostdlib")
	return m
}

func (m tree) examine() *Report {
	m.Helper()
	return must(DiagnoseRoot(m.root))(m)
}

func TestCopyOfAPhone(t *testing.T) {
	const place = "/vendor/lib64/egl/libGLES_mali.so"
	m := newPhone(t)
	m.driver(place, "-nostdlib", "-Wl,--no-as-needed", m.empty("/gone/liblog.so", "-nostdlib"))
	m.link("/vendor/lib64/libOpenCL.so", place) // an absolute link must stay inside the copy
	t.Setenv("ANYLANE_OPENCL", "/ignored.so")

	report := m.examine()
	equal(t, []any{report.OS, report.Architecture, report.OK, len(report.Devices)}, []any{"android", "arm64", true, 0})
	m.candidate(report.Candidates, place, Present)
	m.candidate(report.Candidates, "libOpenCL.so", Present)
	for list, want := range map[string]string{
		"":                                "",
		"# libOpenCL.so\nlibOpenCL.so.2":  "",
		"libOpenCL.so 32":                 "",
		"libPVROCL.so":                    "",
		"libother.so\r\nlibOpenCL.so\r\n": "libOpenCL.so",
		"libGLES_mali.so 64 nopreload":    "libGLES_mali.so",
	} {
		m.write("/vendor/etc/public.libraries.txt", list)
		app := m.examine().App
		equal(t, []any{app.Allowed, strings.Join(app.Libraries, " ")}, []any{want != "", want})
	}

	m.write("/vendor/etc/public.libraries.txt", "")
	says(t, m.examine().App.Explanation, "may not open", "adb shell")
	m.write("/system/etc/public.libraries-mtk.txt", "libOpenCL.so")
	says(t, m.examine(), "An app may open libOpenCL.so", "public.libraries-mtk.txt",
		`<uses-native-library android:name="libOpenCL.so" android:required="false" />`)
}

func TestManifestNamesEveryLibraryThatIsTried(t *testing.T) {
	m := newPhone(t)
	report := m.examine()
	equal(t, len(report.App.Manifest), len(AndroidLibraries()))
	for _, c := range report.Candidates {
		if !slices.Contains(AndroidLibraries(), filepath.Base(c.Name)) {
			t.Errorf("%s is tried, but not in the manifest", c.Name)
		}
	}
}

func TestFaultsInACopy(t *testing.T) {
	const place = "/vendor/lib64/libOpenCL.so"
	m := newPhone(t)
	m.truncate(m.driver(place))
	m.candidate(m.examine().Candidates, place, Damaged)

	m.empty(place, "-nostdlib")
	m.candidate(m.examine().Candidates, place, NotOpenCL)

	m.driver(place, "-nostdlib", "-Wl,--no-as-needed", m.empty("/gone/libgsl.so", "-nostdlib"))
	report := m.examine()
	equal(t, m.candidate(report.Candidates, place, MissingDependency).Missing, []string{"libgsl.so"})
	equal(t, report.OK, false)
	m.empty("/apex/com.android.vndk.v30/lib64/libgsl.so", "-nostdlib")
	m.candidate(m.examine().Candidates, place, Present)

	m.write("/vendor/build.prop", "ro.vendor.product.cpu.abilist=x86_64,x86\n")
	report = m.examine()
	says(t, m.candidate(report.Candidates, place, WrongArchitecture).Detail, "built for arm64, not amd64")
	equal(t, report.ArchitectureSource, "/vendor/build.prop")

	m.write("/vendor/build.prop", "ro.product.cpu.abi=armeabi-v7a\n")
	report = m.examine()
	m.candidate(report.Candidates, "/vendor/lib/libOpenCL.so", Absent)
	m.candidate(report.Candidates, place, WrongArchitecture)
}

func TestCopyOfABoard(t *testing.T) {
	m := newPhone(t)
	check(t, os.RemoveAll(m.file("/system")))
	m.driver("/usr/lib/aarch64-linux-gnu/libmali-g610.so", "-nostdlib")
	report := m.examine()
	equal(t, []any{report.OS, report.Architecture, report.OK, report.App == nil}, []any{"linux", "arm64", true, true})
}

func TestCopyThatIsNotOne(t *testing.T) {
	m := tree{T: t, root: t.TempDir()}
	says(t, m.examine(), "no OpenCL driver", "assumed")
	is(t, failure(DiagnoseRoot(filepath.Join(m.root, "none"))), os.ErrNotExist)
	says(t, failure(DiagnoseRoot("")), "no folder")
	m.write("/lib64/libOpenCL.so", "")
	says(t, failure(DiagnoseRoot(m.root)), "give the folder that holds vendor")
}

func TestLinksCannotLeaveTheCopy(t *testing.T) {
	outside, m := newPhone(t), newPhone(t)
	file := outside.driver("/libOpenCL.so", "-nostdlib")
	m.link("/vendor/lib64/libOpenCL.so", file)
	m.link("/vendor/lib64/libPVROCL.so", strings.Repeat("../", 20)+file)
	m.link("/vendor/lib64/libmali.so", "libmali.so")
	for _, c := range m.examine().Candidates {
		equal(t, c.Fate, Absent)
	}
}
