// Command anylane runs, times and examines neural networks on a CPU or an OpenCL GPU.
//
// Start with "anylane demo"; "anylane help" lists the rest. Results go to standard output, and progress and notes to
// standard error. The exit status is 0, 1 for a failure, or 2 for wrong usage.
//
//	main.go                                 the root command, and exit statuses
//	run.go, bench.go, inspect.go, tune.go,
//	filter.go, demo.go, devices.go,
//	doctor.go, embed.go, rerank.go,
//	chat.go, transcribe.go, tokenize.go     one command each
//	model.go, folder.go, reference.go       finding a model: one file, a whole folder, or either on the hub
//	target.go, limits.go                    the flags that say where and how it runs
//	lines.go, sound.go, transcript.go       texts from standard input, audio files, and subtitles
//	inputs.go, shapes.go, preprocess.go,
//	convert.go, files.go, runs.go           from files and flags to input tensors
//	synthetic.go                            inputs that the command line does not give
//	results.go, topk.go, inspection.go      what run and inspect print
//	timing.go, profile.go, flops.go         measurements, for bench and inspect
//	upscale.go, comparison.go               the demo's tiling, and its picture
//	terminal.go, progress.go, save.go       output
//	internal/picture                        image files
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/anylane/anylane/internal/pages"
)

const exitFailure, exitUsage = 1, 2

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process, even inside a driver
	os.Exit(execute(ctx, rootCommand()))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "anylane",
		Short: "Run neural networks on a CPU's vector units or on an OpenCL GPU",
		Example: `  anylane demo
  anylane run resnet50.onnx cat.jpg --crop --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --labels imagenet.txt
  anylane embed hf:Xenova/all-MiniLM-L6-v2 "some text"
  anylane bench hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx --device auto`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		demoCommand(), runCommand(), benchCommand(), inspectCommand(), tuneCommand(), filterCommand(),
		embedCommand(), rerankCommand(), chatCommand(), transcribeCommand(), tokenizeCommand(),
		devicesCommand(), doctorCommand(),
	)
	refuseUnknownWords(root)
	return root
}

// refuseUnknownWords makes a mistyped topic or shell an error, where cobra's own commands would print help and succeed.
func refuseUnknownWords(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  anylane help run"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.Example = "  anylane completion fish | source\n  source <(anylane completion bash)"
			cmd.RunE = func(*cobra.Command, []string) error {
				return usageErrorf("name a shell: bash, zsh, fish or powershell")
			}
		}
	}
}

func version() string {
	module := "(unknown)"
	if build, ok := debug.ReadBuildInfo(); ok {
		module = build.Main.Version
	}
	return fmt.Sprintf("%s (%s, %s/%s)", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// A usageError is a mistake in the command line that only shows once a command has started.
type usageError struct{ error }

func usageErrorf(format string, values ...any) error {
	return usageError{fmt.Errorf(format, values...)}
}

// execute runs the command line and returns the exit status.
func execute(ctx context.Context, root *cobra.Command) int {
	started := false // until then, every error is in the flags or the arguments
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := executeGuarded(ctx, root)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	note(cmd, "anylane: %s", strings.TrimSpace(withLimitFlag(err).Error()))
	if started && !errors.As(err, new(usageError)) {
		return exitFailure
	}
	note(cmd, "See %q.", cmd.CommandPath()+" --help")
	return exitUsage
}

// needsArguments takes the names of the arguments that a command cannot do without, and the most that it takes or -1.
func needsArguments(most int, names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("name %s", names[len(args)])
		case most >= 0 && len(args) > most:
			return fmt.Errorf("%q is one argument too many; put quotes around a text that has spaces", args[most])
		}
		return nil
	}
}

// needsModel is the rule for the arguments of a command that starts with MODEL.
var needsModel = needsArguments(-1, "a model: a file, or hf:OWNER/REPO/PATH")

// executeGuarded also returns an error if the system refuses memory for an input or a result.
func executeGuarded(ctx context.Context, root *cobra.Command) (cmd *cobra.Command, err error) {
	cmd = root
	defer pages.Recover(&err)
	return root.ExecuteContextC(ctx)
}
