package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/anylane/anylane/internal/need"
)

func TestCommittedAssemblyIsCurrent(t *testing.T) {
	for _, target := range targets {
		t.Run(target.name, func(t *testing.T) {
			if target.arch == "arm64" || target.name == "avxvnni" {
				need.Program(t, assembler, "llvm-19")
			}
			files, err := target.files()
			if err != nil {
				t.Fatal(err)
			}
			for name, want := range files {
				if got, err := os.ReadFile(filepath.Join("..", "kernel", name)); err != nil || string(got) != want {
					t.Errorf("%s is stale (%v): run go generate ./internal/cpu/kernel", name, err)
				}
			}
		})
	}
}
