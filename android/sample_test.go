//go:build linux && amd64

package android_test

import (
	"archive/zip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl"
)

// android.jar is that of API 23, one below the least that the archive asks for.
func TestJavaStaysWithinAndroidsAPI(t *testing.T) {
	if !full() {
		t.Skip("only with ANYLANE_TEST_FULL")
	}
	sources, _ := filepath.Glob("java/anylane/*.java")
	run(t, append([]string{inJDK(t, "bin/javac"), "-source", "8", "-target", "8", "-d", t.TempDir(),
		"-bootclasspath", testenv.Tool(t, "android", "android.jar")}, sources...)...)
}

func checkSampleApp(t *testing.T, archive string) {
	if !full() {
		t.Skip("only with ANYLANE_TEST_FULL")
	}
	aapt, _ := testenv.AAPT(t)
	apk := filepath.Join(t.TempDir(), "sample.apk")
	run(t, "PATH="+inJDK(t, "bin")+":"+os.Getenv("PATH"), "sample/build-apk", testenv.Tool(t, "android"), archive, apk)
	run(t, testenv.Program(t, "apksigner", "apksigner"), "verify", apk)
	says(t, run(t, aapt, "dump", "badging", apk), "launchable-activity: name='anylane.sample.MainActivity'", "sdkVersion:'24'")
	says(t, run(t, aapt, "dump", "xmltree", apk, "AndroidManifest.xml"), opencl.AndroidLibraries()...)

	contents, err := zip.OpenReader(apk)
	check(t, err)
	defer contents.Close()
	for _, name := range []string{"classes.dex", "assets/coffee.png", "lib/arm64-v8a/libanylane.so", "lib/arm64-v8a/libanylane_jni.so"} {
		if !slices.Contains(files(contents.File), name) {
			t.Errorf("the APK lacks %s", name)
		}
	}
	isMappable := func(f *zip.File) bool { return f.Name == "assets/upscaler.onnx" && f.Method == zip.Store }
	if !slices.ContainsFunc(contents.File, isMappable) {
		t.Error("the APK lacks an uncompressed model")
	}
}
