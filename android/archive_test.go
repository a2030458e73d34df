//go:build linux && amd64

package android_test

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/golden"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl"
)

// An abi is one of Android's, with the compiler for Linux that stands in for the NDK's.
type abi struct {
	name, goarch, target string
	machine              elf.Machine
	compiler             string
	emulator             string // none for x86-64, where the word that Go takes from Android is glibc's own
}

var abis = []abi{
	{"arm64-v8a", "arm64", "aarch64-linux-android", elf.EM_AARCH64, "aarch64-linux-gnu-gcc", "qemu-aarch64"},
	{"armeabi-v7a", "arm", "armv7a-linux-androideabi", elf.EM_ARM, "arm-linux-gnueabihf-gcc", "qemu-arm"},
	{"x86_64", "amd64", "x86_64-linux-android", elf.EM_X86_64, "gcc", ""},
}

// An ndk is a folder that is laid out like one.
type ndk string

func (n ndk) compiler(a abi) string {
	return filepath.Join(string(n), "toolchains/llvm/prebuilt/linux-x86_64/bin", a.target+"24-clang")
}

// standIn makes an NDK, with the linker of a real one. Its place is fixed, since Go's build cache knows a compiler by its path.
func standIn(t *testing.T, abis []abi) ndk {
	cache, err := os.UserCacheDir()
	check(t, err)
	testdata, err := filepath.Abs("testdata")
	check(t, err)
	n := ndk(filepath.Join(cache, "anylane-test", "stand-in NDK"))
	lld, err := filepath.EvalSymlinks(testenv.Program(t, "ld.lld-15", "lld-15"))
	check(t, err)
	for _, a := range abis {
		gcc, libraries := testenv.Compiler(t, a.compiler), filepath.Join(string(n), a.name)
		check(t, errors.Join(os.MkdirAll(libraries, 0o755), os.MkdirAll(filepath.Dir(n.compiler(a)), 0o755)))
		run(t, gcc, "-c", "-fPIC", "-o", filepath.Join(libraries, "liblog.a"), "testdata/bionic.c")
		words := slices.Concat([]string{gcc, "-I" + testdata, "-L" + libraries, "-fuse-ld=lld", "-B" + filepath.Dir(lld)}, jniHeaders(t))
		script := fmt.Sprintf("#!/bin/sh\nexec '%s' \"$@\"\n", strings.Join(words, "' '"))
		check(t, os.WriteFile(n.compiler(a), []byte(script), 0o755))
	}
	return n
}

func TestManifestDeclaresEveryLibraryThatIsTried(t *testing.T) {
	type library struct {
		Name     string `xml:"http://schemas.android.com/apk/res/android name,attr"`
		Required string `xml:"http://schemas.android.com/apk/res/android required,attr"`
	}
	var manifest struct {
		Libraries []library `xml:"application>uses-native-library"`
	}
	text, err := os.ReadFile("AndroidManifest.xml")
	check(t, errors.Join(err, xml.Unmarshal(text, &manifest)))
	var want []library
	for _, name := range opencl.AndroidLibraries() {
		want = append(want, library{name, "false"})
	}
	if !slices.Equal(manifest.Libraries, want) {
		t.Errorf("the manifest has %v, want %v", manifest.Libraries, want)
	}
}

// Each ABI compiles all of Go's library anew, so that only a full run packs all three.
func TestArchive(t *testing.T) {
	file, abis, only := filepath.Join(t.TempDir(), "anylane.aar"), abis, []string(nil)
	if !full() {
		abis, only = abis[:1], []string{abis[0].name}
	}
	n := standIn(t, abis)
	path := "PATH=" + inJDK(t, "bin") + ":" + os.Getenv("PATH")
	run(t, append([]string{path, "./pack", string(n), file}, only...)...)
	archive, err := zip.OpenReader(file)
	check(t, err)
	defer archive.Close()
	unpacked := t.TempDir()
	check(t, os.CopyFS(unpacked, archive))

	want := []string{"AndroidManifest.xml", "LICENSE", "R.txt", "classes.jar"}
	for _, a := range abis {
		want = append(want, "jni/"+a.name+"/libanylane.so", "jni/"+a.name+"/libanylane_jni.so")
	}
	if got := files(archive.File); !slices.Equal(got, append(want, "proguard.txt")) {
		t.Fatalf("the archive holds %v", got)
	}
	t.Run("manifest", func(t *testing.T) {
		aapt, framework := testenv.AAPT(t)
		apk := filepath.Join(t.TempDir(), "app.apk")
		run(t, aapt, "package", "-M", filepath.Join(unpacked, "AndroidManifest.xml"), "-F", apk, "-I", framework)
		says(t, run(t, aapt, "dump", "xmltree", apk, "AndroidManifest.xml"), opencl.AndroidLibraries()...)
	})
	t.Run("sample app", func(t *testing.T) { checkSampleApp(t, file) })
	natives := checkClasses(t, filepath.Join(unpacked, "classes.jar"))
	for _, a := range abis {
		t.Run(a.name, func(t *testing.T) {
			folder := filepath.Join(unpacked, "jni", a.name)
			header, err := os.ReadFile("../cmd/libanylane/anylane.h")
			check(t, err)
			checkLibrary(t, a, filepath.Join(folder, "libanylane.so"), matches(`(anylane_\w+)\(`, string(header)))
			checkLibrary(t, a, filepath.Join(folder, "libanylane_jni.so"), natives, "libanylane.so")
			if a.emulator != "" {
				runEmulated(t, n, a, folder)
			}
		})
	}
}

func files(entries []*zip.File) (names []string) {
	for _, entry := range entries {
		if !entry.FileInfo().IsDir() {
			names = append(names, entry.Name)
		}
	}
	slices.Sort(names)
	return names
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// checkClasses returns the symbols that their native methods need.
func checkClasses(t *testing.T, file string) (symbols []string) {
	jar, err := zip.OpenReader(file)
	check(t, err)
	defer jar.Close()
	sources, _ := filepath.Glob("java/anylane/[A-Z]*.java")
	for _, source := range sources {
		class, err := fs.ReadFile(jar, strings.TrimSuffix(strings.TrimPrefix(source, "java/"), "java")+"class")
		check(t, err)
		if !bytes.HasPrefix(class, []byte{0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 52}) {
			t.Errorf("%s was not compiled for Java 8", source)
		}
	}
	javap := []string{inJDK(t, "bin/javap"), "-protected", "-constants", "-cp", file}
	for _, name := range files(jar.File) {
		if class, ok := strings.CutSuffix(name, ".class"); ok {
			javap = append(javap, class)
		}
	}
	public := matches(`(?m)^(public [^}]*}\n)`, run(t, javap...))
	golden.Check(t, "../api/java.txt", strings.Join(public, ""))
	for _, name := range matches(`native \S+ (\w+)\(`,
		run(t, inJDK(t, "bin/javap"), "-p", "-cp", file, "anylane.Native")) {
		symbols = append(symbols, "Java_anylane_Native_"+name)
	}
	return symbols
}

func checkLibrary(t *testing.T, a abi, file string, exports []string, needs ...string) {
	library, err := elf.Open(file)
	check(t, err)
	defer library.Close()
	name, _ := library.DynString(elf.DT_SONAME)
	if library.Machine != a.machine || !slices.Equal(name, []string{filepath.Base(file)}) || len(exports) == 0 {
		t.Errorf("%s is for %v, is named %v, and should export %v", file, library.Machine, name, exports)
	}
	checkSegments(t, file, library)
	symbols, _ := library.DynamicSymbols()
	for _, name := range exports {
		if !slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF }) {
			t.Errorf("%s does not export %s", file, name)
		}
	}
	needed, _ := library.ImportedLibraries()
	says(t, fmt.Sprint(needed), needs...)
	if relocated, _ := library.DynValue(elf.DT_TEXTREL); len(relocated) > 0 || strings.Contains(fmt.Sprint(needed), "CL") {
		t.Errorf("%s has text relocations, or needs a driver: %v", file, needed)
	}
}

// checkSegments applies the rules of Android's dynamic linker, for pages of 4 KB and of 16 KB.
func checkSegments(t *testing.T, file string, library *elf.File) {
	comment, err := library.Section(".comment").Data()
	check(t, err)
	says(t, string(comment), "LLD")

	end := map[elf.ProgType]uint64{}
	for _, p := range library.Progs {
		if p.Type == elf.PT_LOAD && (p.Align < 16<<10 || (p.Vaddr-p.Off)%(16<<10) != 0) {
			t.Errorf("%s has a segment that does not suit pages of 16 KB: %+v", file, p.ProgHeader)
		}
		const smallPage = 4 << 10
		end[p.Type] = max(end[p.Type], (p.Vaddr+p.Memsz+smallPage-1)/smallPage*smallPage)
	}
	if relro := end[elf.PT_GNU_RELRO]; relro == 0 || relro > end[elf.PT_LOAD] {
		t.Errorf("in %s RELRO ends at %#x, and the last segment at %#x", file, relro, end[elf.PT_LOAD])
	}
}
