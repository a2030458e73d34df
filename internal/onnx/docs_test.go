package onnx_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/onnx/lowering"
	"github.com/anylane/anylane/internal/testing/golden"
	"github.com/anylane/anylane/internal/testing/testenv"
)

func TestOperatorsPageIsCurrent(t *testing.T) {
	var families, notes strings.Builder
	rows := lowering.OperatorRows()
	for rest := rows; len(rest) > 0; {
		var standard, microsoft []string
		family := rest[0].Family
		for ; len(rest) > 0 && rest[0].Family == family; rest = rest[1:] {
			if name, ok := strings.CutPrefix(rest[0].Name, "com.microsoft."); ok {
				microsoft = append(microsoft, name)
			} else {
				standard = append(standard, strings.TrimPrefix(name, "ai.onnx.ml."))
			}
		}
		fmt.Fprintf(&families, "| %s | %s | %s |\n",
			family, strings.Join(standard, ", "), strings.Join(microsoft, ", "))
	}
	for i, row := range rows {
		same := func(r lowering.OperatorRow) bool { return r.Note == row.Note }
		if row.Note != "" && slices.IndexFunc(rows, same) == i {
			var names []string
			for _, other := range rows {
				if same(other) {
					names = append(names, other.Name)
				}
			}
			fmt.Fprintf(&notes, "| %s | %s |\n", strings.Join(names, ", "), row.Note)
		}
	}
	var failing, refused, differ int
	var differing strings.Builder
	var lastReason string
	for line := range strings.Lines(string(read(t, filepath.Join("testdata", "not_passing.tsv")))) {
		name, reason, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if name, ok := strings.CutPrefix(name, "node/"); ok {
			failing++
			if strings.HasPrefix(reason, "refused") {
				refused++
			} else if reason, ok := strings.CutPrefix(reason, "differs: "); ok {
				differ++
				if reason != lastReason {
					fmt.Fprintf(&differing, "| `%s` | %s%s. |\n", name, strings.ToUpper(reason[:1]), reason[1:])
				}
				lastReason = reason
			}
		}
	}
	golden.Check(t, filepath.Join(testenv.Root(), "docs", "operators.md"), fmt.Sprintf(
		string(read(t, filepath.Join("testdata", "operators.md.in"))), len(rows), &families, &notes,
		nodeCases-failing, refused, failing-refused-differ, differ, &differing))
}
