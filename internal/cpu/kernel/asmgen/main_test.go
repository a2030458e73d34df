package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
	"github.com/anylane/anylane/internal/testing/testenv"
)

func TestCommittedAssemblyIsCurrent(t *testing.T) {
	testenv.Program(t, asm.Assembler, "llvm-19")
	files, err := generate(targets)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join("..", name)); err != nil || string(got) != want {
			t.Errorf("%s is stale (%v): run go generate ./internal/cpu/kernel", name, err)
		}
	}
}

func TestATargetStatesItsOwnSizes(t *testing.T) {
	small := avx2Target
	small.pointerSize, small.registers, small.gemmTile, small.families = 4, 10, tileShape{4, 2}, []string{"float32", "int8"}
	files, err := generate([]target{small})
	if err != nil {
		t.Fatal(err)
	}

	table, assembly := files["matrix/kernels_amd64.go"], files["matrix/float32_avx2_amd64.s"]
	if !strings.Contains(table, "MR: 4, NR: 16") || strings.Contains(table, "gemm_f32_5x") {
		t.Errorf("the tiles are not the target's:\n%s", table)
	}
	if !strings.Contains(assembly, "NOSPLIT, $0-4") || !strings.Contains(assembly, "MOVQ 12(BX)") {
		t.Error("the argument or the list of rows has not the target's pointer size")
	}
	if strings.Contains(table, "requantisers") || strings.Contains(files["vector/kernels_amd64.go"], "func") {
		t.Error("a family that the target leaves to Go has kernels")
	}
}

func TestATileMustFitTheRegisters(t *testing.T) {
	defer func() {
		if complaint := fmt.Sprint(recover()); !strings.Contains(complaint, "general registers") {
			t.Errorf("got %q", complaint)
		}
	}()
	cramped := avx2Target
	cramped.registers, cramped.families = 10, []string{"float32"}
	_, _ = generate([]target{cramped})
}
