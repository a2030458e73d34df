package tflite

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// The numbers that are passed to a table's methods here are those of the fields in TFLite's schema.

const (
	identifier    = "TFL3" // the second four bytes of a file
	schemaVersion = 3
	absent        = -1 // in place of an optional input's tensor
)

// Sparse weights and variables may come to growthFactor times the size of the file, and growthAllowance bytes besides.
// So may what is folded.
const (
	growthFactor    = 16
	growthAllowance = 64 << 20
)

// Recognise reports whether data starts as a TFLite file does.
func Recognise(data []byte) bool { return len(data) >= 8 && string(data[4:8]) == identifier }

// A file is a model whose indices have been checked.
type file struct {
	*reader
	description    string
	graphs         []*fileGraph // the first or a signature's is the one that runs, and may call the others
	signatures     []signature
	namedBuffers   []namedBuffer
	limits         ir.Limits
	constantBudget int64 // the bytes of constants that may still be made
}

type fileGraph struct {
	tensors         []fileTensor
	inputs, outputs []int
	operators       []fileOperator
	unrankedInput   *fileTensor // one whose rank the converter did not know, which counts as a scalar
}

type fileTensor struct {
	name      string
	element   elementType
	shape     ir.Shape
	signature ir.Shape // the shape, with Unknown where a run may choose
	hasRank   bool     // only newer converters say so
	data      []byte   // empty unless the tensor is a constant
	external  bool     // its data is in another file
	variable  bool     // it is the state of a recurrent operator
	sparsity  table

	scales            []float32
	zeroPoints        []int64
	axis              int        // along which there are several scales
	blocks            *blockwise // in place of those three
	otherQuantisation bool       // it is quantised in yet another way

	packed *packedMatrix // made once for all its readers
}

type fileOperator struct {
	kind                        string
	inputIndices, outputIndices []int
	intermediateIndices         []int // tensors that only carry the scales of an integer LSTM
	options                     table
	customOptions               []byte
	unsupported                 refusal // why no lowering may try it, if that is so
}

func readFile(load ir.Load, data []byte, limits ir.Limits) (*file, error) {
	if !Recognise(data) {
		return nil, errors.New("the file is not a TFLite model")
	}
	f := &file{reader: newReader(data), constantBudget: growthAllowance + growthFactor*int64(len(data))}
	f.load = load
	f.limits = limits.WithDefaults()
	f.maxNodes = f.limits.Nodes
	root := f.tableAt(f.follow(0))
	if version := root.integer(0, 0); f.err == nil && version != schemaVersion {
		return nil, fmt.Errorf("the TFLite file has version %d of the schema, expected %d", version, schemaVersion)
	}

	f.description = root.text(3)
	kinds := tables(root, 1, "operator code", readOperatorName)
	buffers := tables(root, 4, "buffer", readBuffer)
	f.graphs = tables(root, 2, "graph", func(t table) *fileGraph {
		g := &fileGraph{tensors: tables(t, 0, "tensor", func(t table) fileTensor { return readTensor(t, buffers) })}
		g.inputs, g.outputs = g.indices(t, 1, 0), g.indices(t, 2, 0)
		g.operators = tables(t, 3, "operator", func(t table) fileOperator { return g.readOperator(t, kinds) })
		g.unrankedInput = g.findUnrankedInput()
		return g
	})
	f.namedBuffers = tables(root, 6, "named buffer", func(t table) namedBuffer { return readNamedBuffer(t, buffers) })
	f.signatures = tables(root, 7, "signature", readSignature)

	if len(f.graphs) == 0 {
		f.corruptf("there is no graph")
	}
	return f, f.err
}

// readOperatorName returns an operator's name. Codes outgrew their first field, and a file may fill either or both.
func readOperatorName(t table) string {
	switch code := max(t.enum(0), t.integer(3, 0)); {
	case code >= len(builtins):
		return fmt.Sprint("BUILTIN_", code)
	case builtins[code] == "CUSTOM":
		return t.text(1)
	default:
		return builtins[code]
	}
}

// readBuffer returns a constant's bytes.
func readBuffer(t table) []byte { return readBytes(t, 0, 1) }

// readBytes returns the list in a field. A model of over 2 GB has it after the FlatBuffer, and then has its offset in
// another field, and its size in the next.
func readBytes(t table, field, offsetField int) []byte {
	if offset := t.scalar(offsetField, 8, 0); offset != 0 && offset != 1 { // 1 is a converter's placeholder
		return t.span(offset, t.scalar(offsetField+1, 8, 0))
	}
	return t.bytes(field)
}

func readTensor(t table, buffers [][]byte) fileTensor {
	quantisation := t.table(4)
	f := fileTensor{
		name: t.text(3), element: elementType(t.enum(1)), shape: t.integers(0), signature: t.integers(7),
		external: t.integer(10, 0) != 0, variable: t.flag(5), sparsity: t.table(6),
		scales:     quantisation.floats(2),
		zeroPoints: quantisation.longIntegers(3), axis: quantisation.integer(6, 0), hasRank: t.flag(8),
	}
	const blockwiseDetails = 2
	if details := quantisation.enum(4); details == blockwiseDetails {
		f.blocks, f.scales = readBlockwise(quantisation.table(5), len(f.shape)), nil
	} else {
		f.otherQuantisation = details != 0
	}

	if buffer := t.integer(2, 0); buffer > 0 && buffer < len(buffers) {
		f.data = buffers[buffer]
	} else if buffer != 0 {
		t.corruptf("it uses buffer %d of %d", uint32(buffer), len(buffers))
	}

	if len(f.signature) != len(f.shape) {
		f.signature = f.shape
	}
	if slices.ContainsFunc(slices.Concat(f.shape, f.signature), func(d int) bool { return d < ir.Unknown }) {
		t.corruptf("its shape %d or %d has a negative dimension", f.shape, f.signature)
	}
	return f
}

func (g *fileGraph) readOperator(t table, kinds []string) fileOperator {
	o := fileOperator{
		inputIndices:        g.indices(t, 1, absent),
		outputIndices:       g.indices(t, 2, absent),
		customOptions:       readBytes(t, 5, 9),
		intermediateIndices: g.indices(t, 8, absent),
	}
	if slices.Contains(o.outputIndices, absent) {
		o.outputIndices = slices.DeleteFunc(o.outputIndices, func(index int) bool { return index == absent })
		o.unsupported = "an output that is left out is not supported"
	}

	// The options are in either of two unions. Each has a field for their kind, and then one for their table.
	for union, field := range []int{3, 11} {
		kind := t.enum(field)
		if kind == 0 {
			continue
		}
		o.options = t.table(field + 1)
		known := 0
		if kind < len(optionFields[union]) {
			known = optionFields[union][kind]
		}
		if o.options.hasFieldFrom(known) {
			o.unsupported = "it has an option from a newer version of the schema, which is not supported"
		}
	}

	if index := t.integer(0, 0); index >= 0 && index < len(kinds) {
		o.kind = kinds[index]
	} else {
		t.corruptf("it uses operator code %d of %d", uint32(index), len(kinds))
	}
	t.charge(len(o.customOptions))
	return o
}

// findUnrankedInput trusts hasRank only in a graph that uses it.
func (g *fileGraph) findUnrankedInput() *fileTensor {
	usesRanks := slices.ContainsFunc(g.tensors, func(t fileTensor) bool { return t.hasRank })
	for _, index := range g.inputs {
		if usesRanks && index >= 0 && index < len(g.tensors) && len(g.tensors[index].shape) == 0 && !g.tensors[index].hasRank {
			return &g.tensors[index]
		}
	}
	return nil
}

// indices reads a list of tensors.
func (g *fileGraph) indices(t table, field, least int) []int {
	all := t.integers(field)
	for _, index := range all {
		if index < least || index >= len(g.tensors) {
			t.corruptf("it uses tensor %d of %d", index, len(g.tensors))
		}
	}
	return all
}
