package testenv

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// The exit statuses with which a shell or the dynamic loader says that it could not start a program.
const cannotExecute, notFound = 126, 127

// Program returns the path of a program that the named Debian package installs.
func Program(t testing.TB, name, debianPackage string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name, "apt-get install "+debianPackage)
	}

	// Not every program knows this flag, so that only a failure to start counts.
	err = probe("start", exec.Command(path, "--version"))
	exit, ran := errors.AsType[*exec.ExitError](err)
	if err != nil && (!ran || exit.ExitCode() == cannotExecute || exit.ExitCode() == notFound) {
		Missing(t, fmt.Sprintf("a %s that starts (%v)", name, err), "apt-get install --reinstall "+debianPackage)
	}
	return path
}

// compilerPackages lists, for each C compiler, its Debian package and that of its C library, which is only recommended.
var compilerPackages = map[string]string{
	"gcc":                     "gcc libc6-dev",
	"x86_64-linux-gnu-gcc":    "gcc libc6-dev",
	"i686-linux-gnu-gcc":      "gcc-i686-linux-gnu libc6-dev-i386-cross",
	"aarch64-linux-gnu-gcc":   "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
	"arm-linux-gnueabihf-gcc": "gcc-arm-linux-gnueabihf libc6-dev-armhf-cross",
}

// Compiler returns the path of a C compiler that has its headers, its linker and its C library.
func Compiler(t testing.TB, name string) string {
	t.Helper()
	path := Program(t, name, compilerPackages[name])

	command := exec.Command(path, "-pthread", "-o", filepath.Join(t.TempDir(), "probe"), "-xc", "-")
	command.Stdin = strings.NewReader("#include <errno.h>\n#include <stdio.h>\nint main(void) { return puts(\"\"); }\n")
	if err := probe("build", command); err != nil {
		Missing(t, fmt.Sprintf("a %s that can build a program (%v)", name, err), "apt-get install "+compilerPackages[name])
	}
	return path
}

// JDK returns the folder of the Java development kit whose javac is on the PATH. Use the other programs in its bin too,
// since those on the PATH may be absent or of another version.
func JDK(t testing.TB) string {
	t.Helper()
	const debianPackage = "default-jdk-headless"
	javac, err := filepath.EvalSymlinks(Program(t, "javac", debianPackage))
	if err != nil {
		t.Fatal(err)
	}

	home := filepath.Dir(filepath.Dir(javac))
	for _, program := range []string{"java", "javap", "jar"} {
		Program(t, filepath.Join(home, "bin", program), debianPackage)
	}
	// ct.sym describes earlier releases, for javac --release.
	for _, part := range []string{"include/jni.h", "include/*/jni_md.h", "lib/ct.sym", "lib/libjsig.*"} {
		firstMatch(t, "a JDK that has "+part, "apt-get install "+debianPackage, filepath.Join(home, part))
	}
	return home
}

// AAPT returns the path of Android's resource packer, and that of the framework's resources, which a manifest needs.
func AAPT(t testing.TB) (program, framework string) {
	t.Helper()
	const packages = "aapt android-framework-res"
	return Program(t, "aapt", packages), firstMatch(t, "Android's framework resources", "apt-get install "+packages,
		frameworkResources)
}

var frameworkResources = "/usr/share/android-framework-res/framework-res.apk"

// loadable returns the path of a shared library, having checked that the libraries that it needs are there.
func loadable(t testing.TB, library, remedy string) string {
	t.Helper()
	listing, _ := outputOf(library, exec.Command("ldd", library)) // where there is no ldd, the test itself finds out
	for line := range strings.Lines(listing) {
		if name, lacking := strings.CutSuffix(strings.TrimSpace(line), " => not found"); lacking {
			Missing(t, name+", for "+library, remedy)
		}
	}
	return library
}

// probe runs a command, and puts the first line of its output into its error.
func probe(question string, command *exec.Cmd) error {
	output, err := outputOf(question, command)
	if err != nil {
		line, _, _ := strings.Cut(output, "\n")
		return fmt.Errorf("%w: %s", err, line)
	}
	return nil
}

// outputs holds a func() ([]byte, error) for each program and question, since tests ask for the same tool hundreds of times.
var outputs sync.Map

func outputOf(question string, command *exec.Cmd) (string, error) {
	once, _ := outputs.LoadOrStore([2]string{command.Path, question}, sync.OnceValues(command.CombinedOutput))
	output, err := once.(func() ([]byte, error))()
	return string(output), err
}
