package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
)

// toLLVM translates the few instructions that the loops have in Go's syntax.
var toLLVM = [][2]string{
	{`WORD \S+ // `, ""}, {`(?m)^\w+:$`, ""}, {`\bB(LT|GE|EQ|NE) \w+`, "b.$1 ."},
	{`MOVD \w+\(R0\), (R\d+)`, "ldr $1, [x0]"}, {`MOVD (R\d+), (R\d+)`, "mov $2, $1"},
	{`ADD (\S+), (R\d+)\n`, "add $2, $2, $1\n"}, {`CMP (\S+), (R\d+)`, "cmp $2, $1"}, {`\bR(\d+)`, "x$1"}, {`\$`, "#"},
}

// innerLoop returns the first loop of a NEON kernel whose label has the given stem.
func innerLoop(t *testing.T, family, kernel, stem string) string {
	file, err := os.ReadFile(filepath.Join("..", families[family].file+"_neon_arm64.s"))
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(file), "TEXT ·"+kernel+"_neon(")
	loop := regexp.MustCompile(`(?s)\n` + stem + `\d+:.*?BLT ` + stem + `\d+\n`).FindString(text)
	for _, rule := range toLLVM {
		loop = regexp.MustCompile(rule[0]).ReplaceAllString(loop, rule[1])
	}
	return loop
}

// By llvm-mca's model of a Neoverse N1, with every load a hit, the inner loops are bound by a pipe and not by latency.
func TestNEONLoopsDoNotStall(t *testing.T) {
	mca := testenv.Program(t, "llvm-mca-19", "llvm-19")
	for _, c := range []struct{ family, kernel, stem string }{
		{"float32", "gemm_f32_6x16", "depth"}, {"depthwise", "depthwise_3s1_2", "interior"}, {"depthwise", "depthwise_3s2_2", "interior"},
		{"depthwise", "depthwise_5s1_2", "window"}, {"depthwise", "depthwise_7s1_1", "window"},
	} {
		const turns = 200
		loop := innerLoop(t, c.family, c.kernel, c.stem)
		command := exec.Command(mca, "-mtriple=aarch64", "-mcpu=neoverse-n1", "-iterations="+strconv.Itoa(turns))
		command.Stdin, command.Stderr = strings.NewReader(loop), t.Output()
		report, err := command.Output()
		if err != nil {
			t.Fatal(err)
		}
		figure := func(name string) float64 {
			value, _ := strconv.ParseFloat(regexp.MustCompile(name + `: *(\S+)`).FindStringSubmatch(string(report))[1], 64)
			return value
		}
		cycles := figure("Total Cycles") / turns
		busy := figure("Block RThroughput") / cycles
		t.Logf("%s: the busiest pipes at %.0f%%, multiply-adds at %.0f%% of the peak",
			c.kernel, 100*busy, 100*float64(strings.Count(loop, "fmla"))/2/cycles)
		if busy < 0.85 {
			t.Errorf("%s stalls", c.kernel)
		}
	}
}
