package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/spf13/cobra"
)

// addLimitFlags adds a flag for each field of limits.
func addLimitFlags(cmd *cobra.Command, limits *anylane.Limits) {
	flags := cmd.Flags()
	defaults := ir.Limits{}.WithDefaults()
	limits.FileBytes, limits.RunBytes = defaults.FileBytes, defaults.RunBytes
	flags.Var((*byteCount)(&limits.FileBytes), "max-file-bytes", "refuse a model whose files are larger")
	flags.IntVar(&limits.Nodes, "max-nodes", defaults.Nodes, "refuse a model with more nodes")
	flags.IntVar(&limits.Nesting, "max-nesting", defaults.Nesting, "refuse a model whose graphs are nested deeper")
	flags.IntVar(&limits.Rank, "max-rank", defaults.Rank, "refuse a value with more dimensions")
	flags.Var((*byteCount)(&limits.RunBytes), "max-run-bytes", "refuse a run that needs more memory")
	flags.Int64Var(&limits.LoopTurns, "max-loop-turns", defaults.LoopTurns, "stop a run whose loops make more turns")
}

// limitFlags are by the field of anylane.Limits that they set.
var limitFlags = map[string]string{
	"FileBytes": "--max-file-bytes", "Nodes": "--max-nodes", "Nesting": "--max-nesting", "Rank": "--max-rank",
	"RunBytes": "--max-run-bytes", "LoopTurns": "--max-loop-turns",
}

// withLimitFlag adds the remedy to an error for a limit, in which the library names only the field.
func withLimitFlag(err error) error {
	for field, flag := range limitFlags {
		if errors.Is(err, anylane.ErrLimit) && strings.Contains(err.Error(), fmt.Sprint(anylane.ErrLimit, " ", field)) {
			return fmt.Errorf("%w; %s changes that", err, flag)
		}
	}
	return err
}
