package main

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/opencl"
	"github.com/spf13/cobra"
)

// A deviceID is cpu, gpu, auto or opencl:N.
type deviceID string

var deviceWords = []string{"cpu", "gpu", "auto"}

func openclID(index int) deviceID { return deviceID(fmt.Sprintf("opencl:%d", index)) }

func (id deviceID) String() string { return string(id) }
func (deviceID) Type() string      { return "DEVICE" }

func (id *deviceID) Set(text string) error {
	*id = deviceID(strings.ToLower(text))
	if _, ok := id.index(); !ok && !slices.Contains(deviceWords, string(*id)) {
		return errors.New("expected cpu, gpu, auto or opencl:N")
	}
	return nil
}

func (id deviceID) index() (n int, ok bool) {
	digits, ok := strings.CutPrefix(string(id), "opencl:")
	n, err := strconv.Atoi(digits)
	return n, ok && err == nil && n >= 0
}

// open returns nil for cpu.
func (id deviceID) open() (*gpu.Device, error) {
	if id == "auto" {
		return gpu.Auto(), nil
	}
	return gpu.OpenNamed(string(id))
}

// noteReason says why auto has taken the CPU, if it has.
func noteReason(cmd *cobra.Command, reason string) {
	if reason != "" {
		note(cmd, "running on the CPU: %s", reason)
	}
}

// oneLineReason gives, in one line, the reason that there is no device.
func oneLineReason(err error) string {
	if missing, ok := errors.AsType[*opencl.NotFoundError](err); ok {
		return missing.Reason
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// A precisionName is a key of precisions.
type precisionName string

var precisions = map[string]anylane.PrecisionMode{
	"f32": anylane.F32, "mixed": anylane.Mixed, "f16": anylane.F16, "bf16": anylane.BF16,
}

func (p precisionName) String() string { return string(p) }
func (precisionName) Type() string     { return "MODE" }

func (p *precisionName) Set(text string) error {
	*p = precisionName(strings.ToLower(text))
	if _, ok := precisions[string(*p)]; !ok {
		return errors.New("expected f32, mixed, f16 or bf16")
	}
	return nil
}

// A count is a flag that is at least 1 if it is given.
type count int

func (c count) String() string { return strconv.Itoa(int(c)) }
func (count) Type() string     { return "N" }

func (c *count) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("expected a whole number from 1 up")
	}
	*c = count(n)
	return nil
}

// A target holds the flags of every command that computes.
type target struct {
	device    deviceID
	precision precisionName
	threads   count
	strict    bool
	limits    anylane.Limits
	signature string
	// These are set only in the commands that call addOutputFlags.
	outputs, lastPosition []string
}

func (t *target) addFlags(cmd *cobra.Command, device deviceID) {
	t.device, t.precision = device, "f32"
	flags := cmd.Flags()
	flags.Var(&t.device, "device", "cpu, gpu, auto (the GPU if it is right and faster) or opencl:N")
	flags.Var(&t.precision, "precision",
		"f32, mixed (a GPU stores 16 bits), f16 (a GPU or an Armv8.2 CPU computes in 16 too) or bf16 (a CPU multiplies in bfloat16)")
	flags.Var(&t.threads, "threads", "the most CPU threads to use (default one for each big core)")
	flags.BoolVar(&t.strict, "strict", false, "fail rather than send tensor arithmetic back to the CPU")
	addLimitFlags(cmd, &t.limits)
	for flag, words := range map[string][]string{
		"device": append(slices.Clone(deviceWords), "opencl:0"), "precision": slices.Sorted(maps.Keys(precisions)),
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	}
}

func (t *target) addSignatureFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.signature, "signature", "", "use the entry point `NAME` of a TFLite file, and its names for ports")
}

// readingOptions applies --signature, and --shape where it differs from what the file declares.
func (t *target) readingOptions(cmd *cobra.Command, file ir.Summary, shapes shapeFlag) []anylane.Option {
	inputs := file.Inputs
	for _, s := range file.Signatures {
		if s.Name != "" && s.Name == t.signature {
			inputs = s.Inputs
		}
	}
	return append(shapes.overrides(cmd, publicPorts(inputs)), anylane.Signature(t.signature))
}

// addOutputFlags lets a command compute only a part of a model's outputs.
func (t *target) addOutputFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&t.outputs, "only", nil, "compute only the output `NAME`; may be repeated")
	flags.StringArrayVar(&t.lastPosition, "last-position", nil,
		"compute only the last position of the output `NAME`, such as logits; may be repeated")
}

func (t *target) threadCount() int {
	if t.threads == 0 {
		return cpu.DefaultThreads()
	}
	return min(int(t.threads), runtime.GOMAXPROCS(0))
}

func (t *target) options(cmd *cobra.Command, device *gpu.Device) []anylane.Option {
	options := []anylane.Option{
		anylane.On(device), anylane.Precision(precisions[string(t.precision)]), anylane.Threads(int(t.threads)),
		anylane.Limit(t.limits), anylane.Context(cmd.Context()),
	}
	if t.strict {
		options = append(options, anylane.Strict())
	}
	if t.outputs != nil {
		options = append(options, anylane.Outputs(t.outputs...))
	}
	if t.lastPosition != nil {
		options = append(options, anylane.LastPosition(t.lastPosition...))
	}
	return options
}
