package onnx

import (
	"maps"
	"slices"
	"strings"
)

// An OperatorRow describes a supported operator.
type OperatorRow struct {
	Family, Name, Note string
	Attributes         []string
}

// OperatorRows lists the operators by family, then by name.
func OperatorRows() (rows []OperatorRow) {
	for _, f := range families() {
		for _, name := range slices.Sorted(maps.Keys(f.table)) {
			op := f.table[name]
			rows = append(rows, OperatorRow{f.title, name, op.note, strings.Fields(op.attributes)})
		}
	}
	return rows
}
