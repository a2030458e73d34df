package opencl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/opencl/internal/native"
	"github.com/anylane/anylane/opencl/internal/search"
)

// onlyGPU checks that the search found exactly one device, and that it works.
func onlyGPU(t *testing.T, d *discovery) *Device {
	t.Helper()
	device := must(d.bestGPU())(t)
	equal(t, len(d.devices), 1)
	newBench(t, device).computes()
	return device
}

func TestDriverIsFoundInEachPlace(t *testing.T) {
	places := map[string][]string{
		"android": {
			"/vendor/lib*/egl/libGLES_mali.so", "/vendor/lib*/libOpenCL.so", "/vendor/lib*/libmali.so",
			"/system/vendor/lib*/libOpenCL_adreno.so", "/system/lib*/libPVROCL.so", "/vendor/lib*/libOpenCL-car.so",
			"/vendor/lib*/mt6855/libPVROCL.so", "/vendor/lib*/egl/mt6893/libGLES_mali.so",
			"/data/data/com.termux/files/usr/opt/vendor/lib/libOpenCL.so",
		},
		"linux": {
			"/usr/lib/libOpenCL.so.1", "/usr/lib/libmali.so", "/usr/lib/libMali.so", "/usr/lib/libMaliOpenCL.so.1",
			"/usr/lib/libmali-valhall-g610-g6p0-x11.so", "/usr/lib/libPVROCL.so.1", "/usr/lib/libOpenCL_adreno.so.1",
			"/usr/lib64/libnvidia-opencl.so.1", "/opt/rocm/lib/libamdocl64.so",
		},
	}
	for goos, paths := range places {
		for _, place := range paths {
			t.Run(goos+place, func(t *testing.T) {
				m := newTree(t)
				m.driver(place)
				equal(t, onlyGPU(t, m.discover(goos)).Library, m.expand(place))
			})
		}
	}
}

func TestRegisteredDriverIsFoundWithNoLoader(t *testing.T) {
	const place = "/opt/maker/libmaker.so"
	for name, register := range map[string]func(m tree){
		"icd file": func(m tree) { m.write("/etc/OpenCL/vendors/maker.icd", place+"\r\n") },
		"ld.so.conf": func(m tree) {
			m.write("/etc/OpenCL/vendors/maker.icd", "libmaker.so")
			m.write("/etc/ld.so.conf", "include ld.so.conf.d/*.conf\ninclude /etc/ld.so.conf")
			m.write("/etc/ld.so.conf.d/maker.conf", "# the maker\n/opt/maker\n")
		},
		"OCL_ICD_FILENAMES": func(m tree) { m.environment["OCL_ICD_FILENAMES"] = "/none.so:" + place },
		"OCL_ICD_VENDORS folder": func(m tree) {
			m.environment["OCL_ICD_VENDORS"] = "/elsewhere"
			m.write("/elsewhere/maker.icd", place)
		},
		"OCL_ICD_VENDORS file": func(m tree) {
			m.environment["OCL_ICD_VENDORS"] = "/maker.icd"
			m.write("/maker.icd", place)
		},
		"OCL_ICD_VENDORS library": func(m tree) { m.environment["OCL_ICD_VENDORS"] = place },
	} {
		t.Run(name, func(t *testing.T) {
			m := newTree(t)
			m.driver(place, "-DDISPATCH")
			register(m)
			equal(t, onlyGPU(t, m.discover("linux")).Route, "dispatch table")
		})
	}
}

func TestPixelIndirection(t *testing.T) {
	m := newTree(t)
	m.driver("/vendor/lib*/libOpenCL-pixel.so", "-DPIXEL")
	equal(t, onlyGPU(t, m.discover("android")).Route, "loadOpenCLPointer")
}

func TestEmptyLoaderDoesNotHideTheDriver(t *testing.T) {
	m := newTree(t)
	m.environment["PREFIX"] = "/termux"
	m.driver("/termux/lib/libOpenCL.so", "-DPLATFORMS=0")
	m.driver("/vendor/lib*/libOpenCL.so")
	d := m.discover("android")
	equal(t, onlyGPU(t, d).Library, m.expand("/vendor/lib*/libOpenCL.so"))
	equal(t, m.candidate(d.candidates, "libOpenCL.so", NoPlatform).Remedy, "")
}

func TestDeviceReachedTwoWaysIsListedOnce(t *testing.T) {
	m := newTree(t)
	m.driver("/vendor/lib*/egl/libGLES_mali.so", "-DDEVICES=2")
	m.link("/vendor/lib*/libOpenCL.so", "egl/libGLES_mali.so")
	m.link("/system/vendor", "/vendor")
	m.driver("/vendor/lib*/libOpenCL-pixel.so", "-DDEVICES=2", "-DPIXEL") // a wrapper with handles of its own
	d := m.discover("android")
	equal(t, len(d.devices), 2) // two equal cards stay two
	for _, name := range []string{"libOpenCL.so", "libOpenCL-pixel.so", "/system/vendor/lib*/egl/libGLES_mali.so"} {
		equal(t, m.candidate(d.candidates, name, Works).Devices, []int{0, 1})
	}
}

func TestFaultsAreDiagnosed(t *testing.T) {
	const place = "/vendor/lib*/libOpenCL.so"
	for name, c := range map[string]struct {
		make   func(m tree)
		fate   Fate
		detail string
	}{
		"truncated":     {func(m tree) { m.truncate(m.driver(place)) }, Damaged, "truncated"},
		"empty file":    {func(m tree) { m.write(place, "") }, Damaged, "truncated"},
		"not a library": {func(m tree) { m.write(place, strings.Repeat("x", 99)) }, Damaged, "not a shared library"},
		"other library": {func(m tree) { m.empty(place) }, NotOpenCL, "no OpenCL entry point"},
		"no platform":   {func(m tree) { m.driver(place, "-DPLATFORMS=0") }, NoPlatform, "no platform"},
		"no device":     {func(m tree) { m.driver(place, "-DDEVICES=0") }, NoDevice, "CL_DEVICE_NOT_FOUND"},
		"undefined symbol": {
			func(m tree) { m.driver(place, "-Dabort=nowhere") }, LoadFailed, "undefined symbol: nowhere",
		},
		"missing dependency": {
			func(m tree) { m.driver(place, needing(m.empty("/gone/libcutils.so"))...) },
			MissingDependency, "libcutils.so",
		},
		"truncated dependency": {
			func(m tree) {
				dependency := m.empty("/vendor/lib*/libgsl.so")
				m.driver(place, append(needing(dependency), "-Wl,-rpath,$ORIGIN")...)
				m.truncate(dependency)
			},
			Damaged, "libgsl.so, which is truncated",
		},
		"wrong architecture": {
			func(m tree) {
				const machineOffset, riscv = 18, 243
				library := must(os.ReadFile(m.driver(place)))(m)
				library[machineOffset] = riscv
				m.write(place, string(library))
			},
			WrongArchitecture, "it is built for",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newTree(t)
			c.make(m)
			d := m.discover("android")
			found := m.candidate(d.candidates, place, c.fate)
			says(t, found.Detail, c.detail)
			_, err := d.bestGPU()
			is(t, err, ErrNoDevice)
			says(t, err, "libOpenCL.so", string(c.fate), c.detail, found.Remedy)
		})
	}
}

func TestLibraryCutAtAnyLengthIsNotLoaded(t *testing.T) {
	file := newTree(t).driver("libcut.so")
	for size := must(os.Stat(file))(t).Size() - 1; size > 0; size = size * 7 / 8 {
		check(t, os.Truncate(file, size))
		says(t, failure(Open(file)), string(Damaged))
	}
}

func TestMissingDependenciesComeFromTheELFHeader(t *testing.T) {
	m := newTree(t)
	inner := m.empty("/libinner.so", needing(m.empty("/gone/libdeep.so"))...)
	file := m.driver("/libdriver.so", append(needing(m.empty("/gone/libfirst.so")), inner, "-Wl,-rpath,$ORIGIN")...)
	_, err := Open(file)
	failure, _ := errors.AsType[*NotFoundError](err)
	found := m.candidate(failure.Candidates, file, MissingDependency)
	says(t, found.Detail, "libfirst.so", "libdeep.so (for libinner.so)") // the linker names only the first
	says(t, found.Remedy, "Install libfirst.so")
}

func TestLoaderIsKeptFromATruncatedDriver(t *testing.T) {
	m := newTree(t)
	m.driver("/usr/lib/libOpenCL.so.1")
	m.truncate(m.driver("/usr/lib/libbroken.so"))
	m.write("/etc/OpenCL/vendors/broken.icd", "libbroken.so")
	m.driver("/usr/lib/libnvidia-opencl.so.1", "-DDISPATCH")
	d := m.discover("linux")
	says(t, m.candidate(d.candidates, "libOpenCL.so.1", Skipped).Detail, "libbroken.so")
	m.candidate(d.candidates, "libbroken.so", Damaged)
	onlyGPU(t, d)
}

func TestNamespaceRefusal(t *testing.T) {
	const place = "/vendor/lib*/libOpenCL.so"
	m := newTree(t)
	file := m.driver(place)
	discover := func() *discovery {
		d := m.discovery("android")
		d.open = func(name string) (native.Library, error) {
			if name == file {
				return 0, errors.New(`dlopen failed: library "` + name + `" needed or dlopened by "/data/libgo.so" ` +
					`is not accessible for the namespace "classloader-namespace"`)
			}
			return native.Open(name)
		}
		return d.run(d.system.Candidates())
	}
	report := discover().report()
	says(t, m.candidate(report.Candidates, place, Refused).Remedy, "uses-native-library", "public.libraries.txt")
	equal(t, report.App.Allowed, false)

	m.compile("/system/lib*/libvndksupport.so", "testdata/vndksupport.c")
	d := discover()
	onlyGPU(t, d)
	says(t, m.candidate(d.candidates, place, Works).Detail, "android_load_sphal_library")
}

func TestDriverOutsideTheLinkersPathIsNotCalledRefused(t *testing.T) {
	const name = "libGLES_mali.so"
	m := newTree(t)
	m.driver("/vendor/lib*/egl/" + name)
	d := m.discovery("android")
	d.open = func(file string) (native.Library, error) {
		if file == name {
			return 0, errors.New(`dlopen failed: library "` + name + `" not found`)
		}
		return native.Open(file)
	}
	candidates := d.system.Candidates()
	candidates[slices.IndexFunc(candidates, func(c search.Candidate) bool { return c.Name == name })].Load = name
	onlyGPU(t, d.run(candidates))
	m.candidate(d.candidates, name, Absent)
}

func TestLinkersComplaintsAreUnderstood(t *testing.T) {
	for _, c := range []struct {
		goos, path, complaint string
		want                  Fate
	}{
		{"linux", "", "libX.so: cannot open shared object file: No such file or directory", Absent},
		{"linux", "", "libY.so: cannot open shared object file: No such file or directory", MissingDependency},
		{"linux", "", "libX.so: wrong ELF class: ELFCLASS32", WrongArchitecture},
		{"linux", "/libX.so", "/lib/libc.so.6: version `GLIBC_2.38' not found (required by /libX.so)", LoadFailed},
		{"linux", "", "Error loading libY.so: No such file or directory (needed by /libX.so)", MissingDependency},
		{"android", "", `dlopen failed: library "libX.so" not found`, Absent},
		{"android", "/vendor/lib64/libX.so", `dlopen failed: library "libX.so" not found`, Refused},
		{"android", "", `dlopen failed: library "libY.so" not found: needed by /libX.so`, MissingDependency},
		{"android", "", `dlopen failed: "/vendor/lib/libX.so" is 32-bit instead of 64-bit`, WrongArchitecture},
		{"darwin", "", "dlopen(libX.so, 0x0006): tried: 'libX.so' (no such file)", Absent},
	} {
		candidate := Candidate{Name: "libX.so", Path: c.path}
		tree{T: t, root: t.TempDir()}.discovery(c.goos).explain(&candidate, errors.New(c.complaint))
		if candidate.Fate != c.want {
			t.Errorf("%s: got %q, want %q", c.complaint, candidate.Fate, c.want)
		}
	}
}

func TestNothingIsLoadedFromTheWorkingDirectory(t *testing.T) {
	m := newTree(t)
	t.Chdir(filepath.Dir(m.driver("libplanted.so")))
	t.Setenv("LD_LIBRARY_PATH", ":.")
	for _, name := range []string{"libplanted.so", "./libplanted.so", "a/../libplanted.so"} {
		is(t, failure(Open(name)), ErrNoDevice)
		// The linker read its path at start-up, so check too that it would not have been asked.
		equal(t, search.Running().Named("", name)[0].Load, "")
	}
	says(t, failure(Open("./libplanted.so")), "absolute path")
}

func TestOverrideReplacesTheSearch(t *testing.T) {
	m := newTree(t)
	files := []string{m.driver("a.so", define("NAME", "A")), "/none.so", m.driver("b.so", define("NAME", "B"))}
	t.Setenv("ANYLANE_OPENCL", strings.Join(files, ":"))
	devices := must(Devices())(t)
	equal(t, fmt.Sprint(devices), "[A B]")
	equal(t, devices[1].Index, 1)

	t.Setenv("ANYLANE_OPENCL", "/none.so")
	says(t, failure(BestGPU()), "/none.so (absent)", "unset it")
}

func TestNoDriverAtAll(t *testing.T) {
	for goos, name := range map[string]string{
		"linux": "libnvidia-opencl.so.1", "android": "/vendor/lib*/egl/libGLES_mali.so", "windows": "OpenCL.dll",
		"darwin": "OpenCL.framework",
	} {
		m := newTree(t)
		_, err := m.discover(goos).bestGPU()
		is(t, err, ErrNoDevice)
		says(t, err, "no OpenCL driver is installed", m.expand(name), installRemedies[goos])
		equal(t, strings.Contains(err.Error(), "\n"), false)
	}
}

func TestBestGPU(t *testing.T) {
	m := newTree(t)
	mock := func(name string, options ...string) string {
		return m.driver(name+".so", append(options, define("NAME", name))...)
	}
	cpu, simulator := mock("cpu", "-DTYPE=CL_DEVICE_TYPE_CPU"), mock("simulator", "-DTYPE=15")
	software := mock("llvmpipe (LLVM 15)", "-DUNIFIED=0")
	integrated, card := mock("integrated"), mock("card", "-DUNIFIED=0")
	best := func(libraries ...string) (*Device, error) { return findNamed("the test", libraries).bestGPU() }
	equal(t, must(best(cpu, software, integrated, card))(t).Name, "card")
	equal(t, must(best(simulator, software, integrated))(t).Name, "integrated")
	says(t, failure(best(cpu, simulator, software)), "no OpenCL GPU, only cpu (cpu), simulator (cpu), llvmpipe")
}

func TestBuildThatCannotLoad(t *testing.T) {
	if native.Available {
		t.Skip("needs the build tag noopencl")
	}
	for _, err := range []error{failure(Devices()), failure(Open("/libOpenCL.so")), failure(BestGPU())} {
		is(t, err, ErrNotInBuild)
		is(t, err, ErrNoDevice)
	}
	says(t, Diagnose(), "not available in this build")
}

func BenchmarkSearchWithNoDriver(b *testing.B) {
	for b.Loop() {
		d := newDiscovery(search.Running())
		absent := slices.DeleteFunc(d.system.Candidates(), func(c search.Candidate) bool { return c.Path != "" })
		if _, err := d.run(absent).bestGPU(); err == nil {
			b.Fatal("found a GPU")
		}
	}
}
