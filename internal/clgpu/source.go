package clgpu

import (
	"embed"
	"fmt"
	"strings"

	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

//go:embed kernels/*.cl
var kernelFiles embed.FS

// includes lists the files that come before a kernel's own, after the prelude and the tail.
var includes = map[string][]string{
	"depthwise":         {"tail", "window"},
	"pool":              {"tail", "window", "average"},
	"integer":           {"tail", "sums", "window", "dot"},
	"integer_depthwise": {"tail", "sums", "window"},
	"nibbles":           {"tail"},
	"resize":            {"tail"},
	"direct":            {"window", "product"},
	"filter":            {"border"},
	"pixel":             {"border"},
	"tiled":             {"window", "product", "tile"},
	"tensor":            {"window", "product", "tile", "cores"},
	"attention_tensor":  {"cores"},
	"winograd_in":       {"window"},
	"winograd_out":      {"window"},
	"probe":             {"cores"},
	"reduce":            {"team"},
	"extreme":           {"team"},
	"softmax":           {"team"},
	"mean":              {"team", "average"},
	"norm":              {"team", "average"},
}

// A spec is all that decides the text of a program. It is cheap to make and to compare.
type spec struct {
	kernel  string
	defines string // NAME=VALUE, with spaces between
	roles   string // pairs of bytes: the letter by which the kernel knows an operand, and its type in memory
	tail    tailSpec
	ptx     int  // the macro PTX of prelude.cl
	packed  bool // its values are one argument, as prelude.cl describes
}

// role returns a spec with one more operand.
func (s spec) role(letter byte, t tensor.Type) spec {
	s.roles += string([]byte{letter, byte(t)})
	return s
}

// flag returns a truth as the preprocessor and kernels take it.
func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

var memoryTypes = [...]string{
	tensor.Float32: "float", tensor.Float16: "ushort", tensor.Bool: "uchar",
	tensor.Int8: "char", tensor.Int16: "short", tensor.Int32: "int", tensor.Int64: "long",
	tensor.Uint8: "uchar", tensor.Uint16: "ushort", tensor.Uint32: "uint", tensor.Uint64: "ulong",
}

// valueType returns the type in which kernels compute with elements of t.
func valueType(t tensor.Type) string {
	if t == tensor.Float16 {
		return "float"
	}
	return memoryTypes[t]
}

// printRole defines the macros that prelude.cl describes.
func printRole(text *strings.Builder, name string, t tensor.Type) {
	fmt.Fprintf(text, "typedef %[2]s %[1]s;\ntypedef %[2]s4 %[1]s4;\n", name, memoryTypes[t])
	for _, conversion := range []string{"widen", "widen4", "narrow", "narrow4"} {
		fmt.Fprintf(text, "#define %s_%s", name, strings.ToUpper(conversion))
		if t == tensor.Float16 {
			text.WriteString(" " + conversion)
		}
		text.WriteByte('\n')
	}
}

func (s spec) source(device *opencl.Info) string {
	var text strings.Builder
	include := func(name string) {
		file, _ := kernelFiles.ReadFile("kernels/" + name + ".cl")
		text.Write(file)
	}
	fmt.Fprintf(&text, "#define INT64 %d\n#define PTX %d\n#define PACKED %d\n", flag(device.Int64), s.ptx, flag(s.packed))
	for define := range strings.FieldsSeq(s.defines) {
		fmt.Fprintf(&text, "#define %s\n", strings.Replace(define, "=", " ", 1))
	}
	include("prelude")
	for i := 0; i < len(s.roles); i += 2 {
		printRole(&text, s.roles[i:i+1], tensor.Type(s.roles[i+1]))
	}
	if s.tail != (tailSpec{}) {
		s.tail.print(&text)
	}
	for _, name := range includes[s.kernel] {
		if name != "window" || strings.Contains(s.defines, "WINDOW=1") {
			include(name)
		}
	}
	text.WriteString("#undef RESTRICT\n#define RESTRICT restrict\n")
	include(s.kernel)
	return text.String()
}
