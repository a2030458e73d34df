// Asmgen writes the assembly of the CPU's kernels, and the Go tables that list them. Run it with go generate in
// internal/cpu/kernel.
//
// This package describes each kernel once, against the interfaces of package asm, which has the instruction sets. A target
// is one of those with its registers, its tile shapes and its families of kernels.
//
// What all kernels share:
//
//	main.go, targets.go  the families of kernels, and the targets
//	generator.go         registers, loops and epilogues
//	stream.go            the loop along rows whose operands differ in size
//	pairs.go             loads and stores of two vectors at once
//	expression.go        formulas on vectors, with their register allocation
//	typed.go             formulas on masks, and in lanes of other types
//	substitutes.go       formulas for a target without fused multiply-add, division or rounding
//	denormals.go         IEEE 754 on a target whose vectors flush denormal numbers
//
// The kernels of package matrix:
//
//	gemm.go            the float32 product, and the loops that every format shares
//	gemmbylane.go      the depth loops of a product by lane, and the choice of one for each kind of core
//	gemmdualissue.go   that loop for the Cortex-A53 and A55
//	halfgemm.go        the product of halves
//	bfloat16.go        products of bfloat16, and rounding to it
//	uniform.go         products of float64 and of int32, and squared distances
//	int8.go            the product, depthwise convolution and max pooling of bytes
//	int8accumulate.go  their loops on NEON
//	int8store.go       their epilogue on NEON
//	amx.go             products on AMX
//	requantise.go      requantisation as a pass of its own
//	block.go           block-quantised weights
//	blockdot.go        the same, times activations that are quantised in blocks too
//
// The kernels of packages vector and pixel:
//
//	elementwise.go, functions.go  arithmetic, activations and transposition
//	rows.go                       softmax, layer norm and reductions
//	fold.go                       reductions and running totals in other types
//	overlap.go                    how far a box overlaps others
//	movement.go                   copies, fills, transposes and shuffles of elements of any size
//	attention.go                  products with a KV cache, the online softmax, and the rotary embedding
//	convert.go                    from bytes to 16 bits
//	quantised.go                  sums, products and tables of quantised bytes
//	rescale.go                    fixed-point products of int32
//	half.go                       windows of halves, and conversions to and from them
//	window.go                     pooling, and depthwise convolution with any window
//	depthwise*.go                 depthwise convolution with the usual square filters
//	sparse.go                     weighted sums and maxima of listed rows
//	winograd.go                   the transforms of Winograd's convolution
//	winogradline.go               the same in one dimension
//	fourier.go                    the FFT, with its passes in butterflies.go, and its loads and stores in panels.go
//	trees.go                      decision trees: the intersection of bit vectors, and walks
//	pixel*.go                     8-bit images; pixels.go has their map
//
// The kernels of package pointwise:
//
//	pointwise.go   their loop and their table
//	integers.go    arithmetic, comparisons and logic on integers and bools
//	floating.go    comparisons, remainders, and arithmetic on float64
//	elementary.go  logarithms, powers, and circular and hyperbolic functions
//	casts.go       casts and quantisation
package main

import (
	"fmt"
	"go/format"
	"log"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// A family is kernels that a target has all or none of.
type family struct {
	// file is where its assembly goes, before the target's suffix. The folder is the package.
	file string
	// write emits the kernels. It returns the Go source that lists them: descriptors for package matrix, and for the others
	// fields of their Set.
	write func(*generator) string
}

var families = map[string]family{
	"elementwise":   {"vector/elementwise", (*generator).elementwiseFamily},
	"rows":          {"vector/rows", (*generator).rowsFamily},
	"convert":       {"vector/convert", (*generator).convertFamily},
	"movement":      {"vector/movement", (*generator).movementFamily},
	"overlap":       {"vector/overlap", (*generator).overlapFamily},
	"fold":          {"vector/fold", (*generator).foldFamily},
	"rescale":       {"vector/rescale", (*generator).rescaleFamily},
	"quantised":     {"vector/quantised", (*generator).quantisedFamily},
	"window":        {"vector/window", (*generator).windowFamily},
	"depthwise":     {"vector/depthwise", (*generator).depthwiseFamily},
	"attention":     {"vector/attention", (*generator).attentionFamily},
	"halfattention": {"vector/attention", (*generator).halfAttentionFamily},
	"winograd":      {"vector/winograd", (*generator).winogradFamily},
	"fourier":       {"vector/fourier", (*generator).fourierFamily},
	"sparse":        {"vector/sparse", (*generator).sparseFamily},
	"trees":         {"vector/trees", (*generator).treeFamily},
	"float32":       {"matrix/float32", (*generator).float32Family},
	"uniform":       {"matrix/uniform", (*generator).uniformFamily},
	"halfwindow":    {"vector/window", (*generator).halfWindowFamily},
	"halfconvert":   {"vector/convert", (*generator).halfConvertFamily},
	"float16":       {"matrix/float16", (*generator).float16Family},
	"int8":          {"matrix/int8", (*generator).int8Family},
	"amx":           {"matrix/tiles", (*generator).amxFamily},
	"bfloat16":      {"matrix/bfloat16", (*generator).bfloat16Family},
	"int8depthwise": {"matrix/int8", (*generator).int8DepthwiseFamily},
	"int8maxpool":   {"matrix/int8", (*generator).int8MaxPoolFamily},
	"requantise":    {"matrix/requantise", (*generator).requantiseFamily},
	"block":         {"matrix/block", (*generator).blockFamily},
	"blockdot":      {"matrix/blockdot", (*generator).blockDotFamily},
	"pointwise":     {"pointwise/pointwise", (*generator).pointwiseFamily},
	"pixel":         {"pixel/pixel", (*generator).pixelFamily},
}

// rowTypes names what the table of each package holds.
var rowTypes = map[string]string{"matrix": "Kernel", "vector": "Set", "pixel": "Set", "pointwise": "Set"}

const (
	notice = "// Code generated by asmgen. DO NOT EDIT.\n\n"
	header = notice + "//go:build !noasm\n\n"
)

// A table is the Go source for one package and architecture.
type table struct{ rows, declarations strings.Builder }

// generate returns the contents of every file, by its path.
func generate(targets []target) (map[string]string, error) {
	files := map[string]string{}
	byArch := map[string][]target{}
	for _, t := range targets {
		byArch[t.arch] = append(byArch[t.arch], t)
	}

	for pkg, rowType := range rowTypes {
		for arch, own := range byArch {
			var tab table
			for _, t := range own {
				if err := t.write(pkg, &tab, files); err != nil {
					return nil, err
				}
			}
			source, err := tab.source(pkg)
			if err != nil {
				return nil, err
			}
			files[fmt.Sprintf("%s/kernels_%s.go", pkg, arch)] = source
		}

		known := strings.Join(slices.Sorted(maps.Keys(byArch)), " || ")
		files[pkg+"/kernels_other.go"] = fmt.Sprintf("%s//go:build noasm || !(%s)\n\npackage %s\n\nvar accelerated []%s\n",
			notice, known, pkg, rowType)
	}
	return files, nil
}

// write adds the target's assembly for one package to the files, and its rows to that package's table.
func (t target) write(pkg string, tab *table, files map[string]string) error {
	listings := map[string]*asm.Listing{}
	var entries strings.Builder
	for _, name := range t.families {
		f := families[name]
		if path.Dir(f.file) != pkg {
			continue
		}
		if listings[f.file] == nil {
			listings[f.file] = asm.NewListing(t.arch)
		}
		l := listings[f.file]
		g := &generator{target: t, Listing: l, Machine: t.machine(l), declarations: &tab.declarations}
		entries.WriteString(f.write(g))
	}

	if rowTypes[pkg] == "Set" && entries.Len() > 0 {
		fmt.Fprintf(&tab.rows, "{\nName: %q, Needs: %s, Lanes: %d,\n%s},\n", t.name, t.needs, t.lanes, &entries)
	} else {
		tab.rows.WriteString(entries.String())
	}

	for file, l := range listings {
		text, err := l.Finish()
		if err != nil {
			return err
		}
		files[fmt.Sprintf("%s_%s_%s.s", file, t.name, t.arch)] = header + text
	}
	return nil
}

func (t *table) source(pkg string) (string, error) {
	const isa, module = "internal/cpu/kernel/isa", "github.com/anylane/anylane/"
	imports := ""
	switch {
	case t.rows.Len() == 0:
	case pkg == "pointwise":
		imports = fmt.Sprintf("import (\n%q\n%q\n%q\n)", module+isa, module+"internal/ir", module+"tensor")
	default:
		imports = fmt.Sprintf("import %q", module+isa)
	}
	source, err := format.Source(fmt.Appendf(nil, "%spackage %s\n\n%s\n\nvar accelerated = []%s{\n%s}\n\n%s",
		header, pkg, imports, rowTypes[pkg], &t.rows, &t.declarations))
	return string(source), err
}

func main() {
	files, err := generate(targets)
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
