package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/bits"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/anylane/anylane/internal/testing/golden"
)

const (
	beTheCommand = "ANYLANE_TEST_BE_THE_COMMAND"
	statusFile   = "ANYLANE_TEST_STATUS_FILE" // to which the command copies Linux's status of its process as it ends
)

func TestMain(m *testing.M) {
	if path := os.Getenv(statusFile); path != "" {
		exitStatus := execute(context.Background(), rootCommand())
		status, _ := os.ReadFile("/proc/self/status") // the test notices if it is missing
		_ = os.WriteFile(path, status, 0o666)
		os.Exit(exitStatus)
	}
	if os.Getenv(beTheCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

// A shell runs the command as a process, in an empty folder, with no OpenCL driver until one is named.
type shell struct {
	*testing.T
	folder      string
	environment []string
}

func newShell(t *testing.T) *shell {
	t.Parallel()
	s := &shell{T: t, folder: t.TempDir()}
	s.environment = append(os.Environ(), beTheCommand+"=1", "GORACE=atexit_sleep_ms=0", "HF_TOKEN=",
		"ANYLANE_CACHE="+s.path("cache"), "ANYLANE_OPENCL="+s.path("no-driver.so"))
	return s
}

func (s *shell) set(name, value string) { s.environment = append(s.environment, name+"="+value) }

func (s *shell) path(name string) string { return filepath.Join(s.folder, name) }

func (s *shell) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shell) write(name string, contents []byte) {
	s.Helper()
	s.check(os.MkdirAll(filepath.Dir(s.path(name)), 0o777))
	s.check(os.WriteFile(s.path(name), contents, 0o666))
}

func (s *shell) read(name string) []byte {
	s.Helper()
	data, err := os.ReadFile(s.path(name))
	s.check(err)
	return data
}

// command splits a line at its spaces. The further arguments may hold spaces.
func (s *shell) command(line string, more ...string) *exec.Cmd {
	s.Helper()
	self, err := os.Executable()
	s.check(err)
	cmd := exec.CommandContext(s.Context(), self, append(strings.Fields(line), more...)...)
	cmd.Dir, cmd.Env = s.folder, s.environment
	return cmd
}

// exits also holds every command to printing no control characters.
func (s *shell) exits(status int, line string, more ...string) (stdout, stderr string) {
	s.Helper()
	var out, notes bytes.Buffer
	cmd := s.command(line, more...)
	cmd.Stdout, cmd.Stderr = &out, &notes
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != status || strings.Contains(notes.String(), "goroutine ") {
		s.Fatalf("%s %q: %v, want status %d\n%s%s", line, more, err, status, &out, &notes)
	}
	if all := out.String() + notes.String(); strings.ContainsFunc(all, func(r rune) bool {
		return !unicode.IsGraphic(r) && r != '\n' && r != '\t'
	}) {
		s.Errorf("%s printed a control character: %q", line, all)
	}
	return out.String(), notes.String()
}

func (s *shell) succeeds(line string, more ...string) (stdout string) {
	s.Helper()
	stdout, _ = s.exits(0, line, more...)
	return stdout
}

// refuses runs each line, which must print no result and an error that matches its pattern.
func (s *shell) refuses(status int, patterns map[string]string) {
	s.Helper()
	for line, pattern := range patterns {
		stdout, stderr := s.exits(status, line)
		s.match(stderr, pattern)
		if stdout != "" {
			s.Errorf("%s printed %q", line, stdout)
		}
	}
}

func (s *shell) match(text string, patterns ...string) {
	s.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			s.Errorf("no match for %q in:\n%s", pattern, text)
		}
	}
}

func (s *shell) decode(text string, into any) {
	s.Helper()
	s.check(json.Unmarshal([]byte(text), into))
}

func TestHelpVersionAndCompletion(t *testing.T) {
	s := newShell(t)
	s.match(s.succeeds("--help"), `^Examples:\n  anylane `)
	for _, cmd := range rootCommand().Commands() {
		s.match(s.succeeds("help "+cmd.Name()), `^Examples:\n  anylane `+cmd.Name())
	}
	for _, shell := range []string{"zsh", "fish", "powershell"} {
		s.match(s.succeeds("completion "+shell), `__complete`)
	}
	s.match(s.succeeds("--version"), `^anylane version \S+ \(go`)
	s.match(s.succeeds("completion bash"), `__start_anylane`)
	s.match(s.succeeds("__complete run --precision m"), `^mixed$`)
}

func TestEveryExampleIsACommandLine(t *testing.T) {
	example := regexp.MustCompile(`anylane ([^|)#\n]*)`)
	word := regexp.MustCompile(`"[^"]*"|\S+`)
	for _, cmd := range append(rootCommand().Commands(), rootCommand()) {
		for _, found := range example.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1) {
			named, args, err := rootCommand().Find(word.FindAllString(found[1], -1))
			if err == nil {
				err = named.ParseFlags(args)
			}
			if err == nil {
				err = named.ValidateArgs(named.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", found[0], err)
			}
		}
	}
}

func TestWrongUsage(t *testing.T) {
	newShell(t).refuses(exitUsage, map[string]string{
		"rnu":                      `unknown command(?s).*run`,
		"help nothing":             `unknown command "nothing"`,
		"completion csh":           `"csh"`,
		"completion":               `name a shell`,
		"run":                      `name a model`,
		"run m --nothing":          `unknown flag(?s).*anylane run --help`,
		"run m --device cuda":      `cpu, gpu, auto or opencl:N`,
		"run m --device opencl:-1": `opencl:N`,
		"run m --precision int8":   `f32, mixed, f16 or bf16`,
		"run m --threads 0":        `from 1 up`,
		"run m --top -1":           `from 1 up`,
		"run m --mean 1,2":         `three with commas`,
		"run m --mean NaN":         `not a number`,
		"run m --std 1,0,1":        `divided by 0`,
		"run m --scale 1/0":        `not a number`,
		"run m -o out.txt":         `should end in .npz`,
		"run hf:owner/repo":        `hf:OWNER/REPO/PATH`,
		"bench m --shape x=1xx3":   `NAME=1x3x224x224`,
		"bench m --time 0s":        `more than 0`,
		"tune m --device cpu":      `needs no tuning`,
		"tune m --budget -1s":      `more than 0`,
		"demo a.png b.png":         `at most 1`,
		"demo -o picture.gif":      `.png, .jpg, .ppm`,
		"devices all":              `"all"`,
	})
}

// TestEveryFlagIsDocumented keeps the reference page in step with the command.
func TestEveryFlagIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range rootCommand().Commands() {
		words := regexp.MustCompile(`--[a-z-]+`).FindAllString(cmd.Flags().FlagUsages(), -1)
		for _, word := range append(words, "anylane "+cmd.Name()) {
			if !bytes.Contains(page, []byte(word)) {
				t.Errorf("docs/cli.md does not mention %s", word)
			}
		}
	}
}

func TestTheFlagsAreAsListed(t *testing.T) {
	if bits.UintSize == 32 {
		t.Skip("the listing has the limits of a 64-bit program")
	}
	var listing strings.Builder
	root := rootCommand()
	root.InitDefaultVersionFlag()
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		fmt.Fprintln(&listing, strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			names := "--" + f.Name
			if f.Shorthand != "" {
				names += " -" + f.Shorthand
			}
			fmt.Fprintf(&listing, "%s %s %s = %q\n", cmd.CommandPath(), names, f.Value.Type(), f.DefValue)
		})
	}
	golden.Check(t, "../../api/command.txt", listing.String())
}
