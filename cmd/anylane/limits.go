package main

import (
	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/spf13/cobra"
)

// addLimitFlags adds a flag for each field of limits.
func addLimitFlags(cmd *cobra.Command, limits *anylane.Limits) {
	flags, usual := cmd.Flags(), ir.Limits{}.Filled()
	flags.Int64Var(&limits.FileBytes, "max-file-bytes", usual.FileBytes, "refuse a model whose files are larger")
	flags.IntVar(&limits.Nodes, "max-nodes", usual.Nodes, "refuse a model with more nodes")
	flags.IntVar(&limits.Nesting, "max-nesting", usual.Nesting, "refuse a model whose graphs are nested deeper")
	flags.IntVar(&limits.Rank, "max-rank", usual.Rank, "refuse a value with more dimensions")
	flags.Int64Var(&limits.RunBytes, "max-run-bytes", usual.RunBytes, "refuse a run that needs more memory")
	flags.Int64Var(&limits.LoopTurns, "max-loop-turns", usual.LoopTurns, "stop a run whose loops make more turns")
}
