package anylane_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
)

// An outsider has an empty folder, and a git repository with the files of this tree, tagged v0.9.0.
type outsider struct {
	*testing.T
	folder      string
	environment []string
}

func newOutsider(t *testing.T) *outsider {
	testenv.Program(t, "git", "git")
	if _, err := os.Stat(".git"); err != nil {
		t.Skip("this is not a git checkout")
	}
	home := t.TempDir()
	o := &outsider{t, home, append(os.Environ(),
		"CHECKOUT="+must(os.Getwd()), "REPOSITORY="+home+"/anylane.git", "URL=file://"+home+"/anylane.git",
		"GIT_CONFIG_GLOBAL="+home+"/gitconfig", "GIT_ALLOW_PROTOCOL=file", "GOWORK=off",
		"GOBIN="+home+"/bin", "PATH="+home+"/bin:"+os.Getenv("PATH"),
		"ANYLANE_CACHE="+home+"/cache", "ANYLANE_OPENCL="+home+"/no-driver.so",
	)}
	o.run(`git init -q --bare "$REPOSITORY" && export GIT_DIR=$REPOSITORY && cd "$CHECKOUT"
		git --work-tree=. add --all
		git --work-tree=. -c user.name=test -c user.email=test@example.com commit -qm test
		git tag v0.9.0`)
	return o
}

// run runs a script, whose output must match the patterns.
func (o *outsider) run(script string, patterns ...string) {
	o.Helper()
	shell := exec.CommandContext(o.Context(), "bash", "-euo", "pipefail", "-c", script)
	shell.Dir, shell.Env = o.folder, o.environment
	output, err := shell.CombinedOutput()
	if err != nil {
		o.Fatalf("%s\n%s%v", script, output, err)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).Match(output) {
			o.Errorf("no match for %q in:\n%s", pattern, output)
		}
	}
}

const demoResult = `^cpu +[0-9.]+ ms +3\d\.\d\d dB`

// TestInstallingFromAGitURL runs the commands of docs/install.md as they stand there.
func TestInstallingFromAGitURL(t *testing.T) {
	o := newOutsider(t)
	// What this machine has downloaded serves as the proxy, so that no network is needed and its cache stays clean.
	goTool(t, nil, "mod", "tidy", "-diff") // downloads what the dependencies' tests need too
	downloads := strings.TrimSpace(goTool(t, nil, "env", "GOMODCACHE")) + "/cache/download"
	o.environment = append(o.environment, "GOPROXY=file://"+downloads, "GOSUMDB=off",
		"GOMODCACHE="+filepath.Join(o.folder, "modules"), "GOFLAGS=-modcacherw")
	var blocks []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(must(os.ReadFile("docs/install.md")), -1) {
		blocks = append(blocks, string(block[1]))
	}
	setUp, install, get := blocks[0], blocks[1], blocks[2]
	o.run(setUp+"mkdir mine && cd mine && go mod init mine.example\n"+get+
		`cp "$CHECKOUT/examples/sgemm/main.go" . && go mod tidy && go list -deps . && cat go.mod`,
		`anylane/gpu$`, `anylane v0\.9\.0$`)
	t.Run("and building", func(t *testing.T) {
		if os.Getenv("ANYLANE_TEST_FULL") == "" {
			t.Skip("it compiles everything afresh; set ANYLANE_TEST_FULL=1")
		}
		o := outsider{t, o.folder, o.environment}
		o.run(setUp+install+"test -s anylane-demo.png && cd mine && go run .",
			`^anylane version v0\.9\.0 `, demoResult, `GFLOP/s`)
	})
}

func TestTheModuleReplacesNothing(t *testing.T) {
	// "go install" refuses a module that does.
	if found := regexp.MustCompile(`(?m)^\s*(replace|exclude)\b.*`).Find(must(os.ReadFile("go.mod"))); found != nil {
		t.Errorf("go.mod has %s", found)
	}
}

func TestReleaseArchives(t *testing.T) {
	if os.Getenv("ANYLANE_TEST_FULL") == "" {
		t.Skip("it builds Go's library for five systems; set ANYLANE_TEST_FULL=1")
	}
	testenv.Program(t, "zip", "zip")
	testenv.Program(t, "unzip", "unzip")
	testenv.Program(t, "shasum", "perl")
	testenv.Program(t, "readelf", "binutils")
	newOutsider(t).run(`git clone -q "$URL" checkout && ANDROID_CC= checkout/scripts/release dist \
			linux/$(go env GOARCH) linux/arm darwin/arm64 windows/amd64 android/arm64
		cd dist && shasum -c SHA256SUMS
		for archive in *.tar.gz; do tar xzf "$archive"; done
		for archive in *.zip; do unzip -q "$archive"; done
		for program in */anylane*; do echo "$program" $(go version -m "$program" | grep -E 'GOOS|GOARCH'); done
		readelf --program-headers anylane-v0.9.0-linux-arm/anylane
		cd anylane-v0.9.0-linux-`+runtime.GOARCH+` && ./anylane --version && ./anylane demo
		cat LICENSE && grep ==== THIRD-PARTY-LICENCES.txt`,
		`^anylane version v0\.9\.0 `, demoResult, `Apache License`, `==== go: LICENSE`, `==== github.com/spf13/cobra`,
		`==== github.com/gen2brain/heic: LICENSE.libde265`,
		`interpreter: /lib/ld-linux-armhf\.so\.3\]`,
		`^anylane-v0.9.0-darwin-arm64/anylane .*=arm64 .*=darwin$`,
		`^anylane-v0.9.0-windows-amd64/anylane.exe .*=amd64 .*=windows$`,
		`^anylane-v0.9.0-android-arm64-cpu/anylane .*=arm64 .*=android$`)
}
