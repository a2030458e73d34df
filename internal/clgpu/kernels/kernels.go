// Package kernels holds the OpenCL C source, and assembles the text of a program from a Spec. A kernel's file is named
// after its entry point, and is found by that name in whichever folder it lies.
//
//	kernels.go    Spec, and which files a program includes
//	epilogue.go   generates the code that loads an epilogue's operands and stores its result
//	formula.go    generates the code of an element-wise chain
//	cost.go       how many instructions such a chain takes on a phone
//	options.go    build options, and the macros for a device's extensions
//	common/       the prelude of every program, maths, grids, indices, blocks in registers, and the store of their results
//	gemm/         matrix products and convolutions, the packing of their operands, and determinants
//	quantised/    int8 and block-quantised products, block-quantised embeddings, and formats of quantised values
//	spatial/      depthwise convolutions, Winograd's transforms, pools, resizing, sampling, and regions
//	recurrent/    recurrent cells, in floating and in fixed point
//	indexing/     sorting, searching and scatters
//	signal/       the FFT
//	classical/    decision trees, distances, the coupling of probabilities, and n-grams
//	attention/    fused attention, writes to a KV cache, the rotary embedding, and small steps in one launch
//	reduce/       reductions, softmax, norms and running sums
//	elementwise/  element-wise chains, copies and gathers
//	image/        the filters and per-pixel steps of 8-bit images
package kernels

import (
	"embed"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

//go:embed */*.cl
var kernelFiles embed.FS

// Checksum changes with any of the kernels' files.
var Checksum = sync.OnceValue(func() uint32 {
	hash := crc32.NewIEEE()
	paths, _ := fs.Glob(kernelFiles, "*/*.cl") // they are embedded, so that reading cannot fail
	for _, path := range paths {
		file, _ := kernelFiles.ReadFile(path)
		hash.Write(file)
	}
	return hash.Sum32()
})

// includes lists the files that come before a kernel's own, after the prelude and the epilogue. Only maths comes
// before the epilogue, whose formula may need it.
var includes = map[string][]string{
	"elementwise":            {"grid", "epilogue"},
	"gather":                 {"grid", "checked_index"},
	"resize":                 {"grid", "epilogue"},
	"depthwise":              {"grid", "epilogue", "block"},
	"pool":                   {"grid", "epilogue", "block", "average"},
	"gemm_int8":              {"grid", "epilogue", "block", "dot_int8"},
	"gemm_block_quantised":   {"grid", "epilogue", "block", "block_weights"},
	"gemv_block_quantised":   {"grid", "epilogue", "group_reduce", "block_weights"},
	"gather_block_quantised": {"grid", "index", "block_weights"},
	"gemm_direct":            {"grid", "epilogue", "block", "real", "packed", "direct_operands"},
	"pad_rows":               {"grid"},
	"pack_blocks":            {"grid", "packed"},
	"winograd_filters":       {"grid"},
	"winograd_in":            {"grid"},
	"winograd_out":           {"grid", "epilogue", "block", "packed"},
	"gemm_tiled":             {"window", "cursor", "real", "packed", "gemm_common", "tile_epilogue"},
	"gemm_tensor": {
		"window", "cursor", "real", "packed", "gemm_common", "tile_epilogue", "tensor_cores", "block_weights", "quantised_fragments",
	},
	"gemm_tensor_int8":  {"epilogue", "window", "cursor", "tensor_cores"},
	"attention":         {"index", "key_range"},
	"attention_tensor":  {"index", "key_range", "tensor_cores"},
	"attention_decode":  {"maths", "grid", "index", "key_range", "partial_softmax"},
	"attention_merge":   {"maths", "grid", "index", "key_range", "partial_softmax"},
	"cache_write":       {"grid", "index", "any_float", "cache_write_item"},
	"rotary":            {"grid", "index", "any_float", "rotary_item"},
	"combined_steps":    {"grid", "group_reduce"},
	"ptx_probe":         {"tensor_cores"},
	"filter":            {"grid", "border"},
	"pixel":             {"grid", "border"},
	"reduce":            {"maths", "group_reduce"},
	"arg_reduce":        {"group_reduce"},
	"softmax":           {"maths", "group_reduce"},
	"mean":              {"group_reduce", "average"},
	"norm":              {"group_reduce", "average"},
	"channel_moments":   {"group_reduce", "average"},
	"group_moments":     {"group_reduce", "average"},
	"dynamic_quantise":  {"grid", "group_reduce"},
	"log_cum_sum_exp":   {"maths", "grid"},
	"recurrent":         {"maths", "grid", "checked_index", "cell_turns"},
	"integer_lstm":      {"maths", "grid", "cell_turns", "fixed_point"},
	"sort_keys":         {"grid", "order_key", "sort_entry"},
	"merge_runs":        {"grid", "sort_entry"},
	"top_k":             {"grid", "sort_entry"},
	"find":              {"order_key"},
	"locate_tuples":     {"grid", "checked_index"},
	"scatter":           {"grid"},
	"scatter_reduce":    {"grid", "sort_entry"},
	"fft_move":          {"grid", "any_float", "complex"},
	"fft_pass":          {"grid", "complex"},
	"grid_sample":       {"grid", "epilogue", "any_float"},
	"roi_align":         {"grid", "epilogue", "any_float", "checked_index", "average", "region"},
	"roi_pool":          {"grid", "epilogue", "any_float", "index", "average", "region"},
	"soft_nms":          {"maths", "average"},
	"any_pool":          {"maths", "grid", "average", "any_window"},
	"any_conv":          {"grid", "any_window"},
	"any_gemm":          {"grid"},
	"determinant":       {"average"},
	"tree_walk":         {"grid", "tree_totals"},
	"tree_finish":       {"grid", "tree_totals"},
	"squared_distances": {"grid"},
	"count_ngrams":      {"grid", "checked_index"},
	"quantise":          {"grid"},
	"pack_digits":       {"grid", "index", "digit_groups"},
	"unpack_digits":     {"maths", "grid", "index", "digit_groups"},
	"dequantise_gguf":   {"grid"},
}

// smallStepIncludes follow those, for a kernel that has clruntime.SmallStepDefines.
var smallStepIncludes = []string{"index", "any_float", "rotary_item", "cache_write_item", "rms_norm_lines", "small_steps"}

// A Spec is all that decides the text of a program. It is cheap to make and to compare.
type Spec struct {
	Kernel          string
	Defines         string // NAME=VALUE, with spaces between
	roles           string // pairs of bytes: the letter by which the kernel knows an operand, and its type in memory
	Epilogue        EpilogueSpec
	Ptx             int  // the macro PTX of prelude.cl
	PackedArguments bool // its values are one argument, as prelude.cl describes
}

// WithOperand returns a spec with one more operand.
func (s Spec) WithOperand(letter byte, t tensor.Type) Spec {
	s.roles += string([]byte{letter, byte(t)})
	return s
}

// Flag returns a bool as the 0 or 1 that a macro or a kernel argument takes.
func Flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

var memoryTypes = [...]string{
	tensor.Float32: "float", tensor.Float64: "double", tensor.Float16: "ushort", tensor.BFloat16: "ushort", tensor.Bool: "uchar",
	tensor.Int8: "char", tensor.Int16: "short", tensor.Int32: "int", tensor.Int64: "long",
	tensor.Uint8: "uchar", tensor.Uint16: "ushort", tensor.Uint32: "uint", tensor.Uint64: "ulong",
}

// ValueType returns the type in which kernels compute with elements of t.
func ValueType(t tensor.Type) string {
	if ir.Is16BitFloat(t) {
		return "float"
	}
	return memoryTypes[t]
}

// conversionPrefixes start the names of the functions that widen and narrow each floating-point type of 16 bits.
var conversionPrefixes = map[tensor.Type]string{tensor.Float16: "", tensor.BFloat16: "bfloat_"}

// bfloat16Conversions round as tensor.ToBF16 does. Each operand or formula that needs them writes them, hence the guard.
const bfloat16Conversions = `#ifndef BFLOAT16
#define BFLOAT16
INLINE float bfloat_widen(ushort bits) { return as_float((uint)bits << 16); }
INLINE float4 bfloat_widen4(ushort4 bits) { return as_float4(convert_uint4(bits) << 16); }
INLINE ushort bfloat_narrow(float x) {
    uint bits = as_uint(x);
    return (bits & 0x7FFFFFFF) > 0x7F800000 ? (bits >> 16) | 0x40 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}
INLINE ushort4 bfloat_narrow4(float4 x) {
    return (ushort4)(bfloat_narrow(x.x), bfloat_narrow(x.y), bfloat_narrow(x.z), bfloat_narrow(x.w));
}
#endif
`

// writeOperandMacros defines the macros that prelude.cl describes.
func writeOperandMacros(text *strings.Builder, name string, t tensor.Type) {
	if t == tensor.BFloat16 {
		text.WriteString(bfloat16Conversions)
	}
	fmt.Fprintf(text, "typedef %[2]s %[1]s;\ntypedef %[2]s4 %[1]s4;\n", name, memoryTypes[t])
	for _, conversion := range []string{"widen", "widen4", "narrow", "narrow4"} {
		fmt.Fprintf(text, "#define %s_%s", name, strings.ToUpper(conversion))
		if ir.Is16BitFloat(t) {
			text.WriteString(" " + conversionPrefixes[t] + conversion)
		}
		text.WriteByte('\n')
	}
}

// Source returns the text of the program: macros, the prelude, the epilogue, includes and the kernel.
func (s Spec) Source(device *opencl.Info) string {
	var text strings.Builder
	include := func(name string) {
		// The files are embedded and their names unique, so there is one match and reading it cannot fail.
		paths, _ := fs.Glob(kernelFiles, "*/"+name+".cl")
		file, _ := kernelFiles.ReadFile(paths[0])
		text.Write(file)
	}
	fmt.Fprintf(&text, "#define INT64 %d\n#define FP16 %d\n#define PTX %d\n#define PACKED %d\n", Flag(device.Int64),
		Flag(device.FP16), s.Ptx, Flag(s.PackedArguments))
	for define := range strings.FieldsSeq(s.Defines) {
		fmt.Fprintf(&text, "#define %s\n", strings.Replace(define, "=", " ", 1))
	}

	include("prelude")
	if s.Epilogue.Cost > 0 || slices.Contains(includes[s.Kernel], "maths") {
		include("maths")
	}
	for i := 0; i < len(s.roles); i += 2 {
		writeOperandMacros(&text, s.roles[i:i+1], tensor.Type(s.roles[i+1]))
	}
	if s.Epilogue != (EpilogueSpec{}) {
		s.Epilogue.write(&text)
	}

	for _, name := range includes[s.Kernel] {
		if name != "maths" && (name != "window" || strings.Contains(s.Defines, "WINDOW=1")) {
			include(name)
		}
	}

	if strings.Contains(s.Defines, "MAX_STEPS=") { // the steps' operands alias the kernel's, so none is restricted
		for _, name := range smallStepIncludes {
			include(name)
		}
	} else {
		text.WriteString("#undef RESTRICT\n#define RESTRICT restrict\n")
	}
	include(s.Kernel)
	return text.String()
}

// MaxBufferBytes bounds a buffer, so that kernels count elements in 32 bits even when a global size is rounded up.
const MaxBufferBytes = 1<<31 - 1<<20
