package main

// This file cuts loops out of the committed assembly, and has llvm-mca estimate them.

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
)

// A dialect is an architecture as LLVM takes it.
type dialect struct {
	arch   string
	flags  []string
	fromGo [][2]string // its own part of the translation, which comes before commonFromGo
}

// commonFromGo translates the few instructions that the loops have in Go's syntax.
var commonFromGo = [][2]string{
	{`WORD \S+ // `, ""}, {`(?m)^\w+:$`, ""},
	{`ADD (\S+), (\w+), (\w+)\n`, "add $3, $2, $1\n"},
	{`ADD (\S+), (\w+)\n`, "add $2, $2, $1\n"}, {`CMP (\S+), (\w+)`, "cmp $2, $1"}, {`\$`, "#"},
}

var (
	arm32 = dialect{"arm", []string{"-mtriple=armv7a", "-mattr=+neon"}, [][2]string{{`\bB(LT|GE|EQ|NE) \w+`, "b$1 ."}}}
	arm64 = dialect{"arm64", []string{"-mtriple=aarch64"}, [][2]string{
		{`\bB(LT|GE|EQ|NE) \w+`, "b.$1 ."}, {`MOVD \w+\(R0\), (R\d+)`, "ldr $1, [x0]"},
		{`MOVD (R\d+), (R\d+)`, "mov $2, $1"}, {`MOVD (\d+)\((R\d+)\), (R\d+)`, "ldr $3, [$2, #$1]"}, {`\bR(\d+)`, "x$1"},
	}}
)

// innerLoop returns the first loop of a kernel whose label has the given stem.
func (d dialect) innerLoop(t *testing.T, target, family, kernel, stem string) string {
	file, err := os.ReadFile(filepath.Join("..", fmt.Sprintf("%s_%s_%s.s", families[family].file, target, d.arch)))
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(file), "TEXT ·"+kernel+"_"+target+"(")
	loop := regexp.MustCompile(`(?s)\n` + stem + `\d+:.*?\tB(?:LT|NE) ` + stem + `\d+\n`).FindString(text)
	if loop == "" {
		t.Fatalf("%s_%s has no loop %q", kernel, target, stem)
	}

	for _, rule := range slices.Concat(d.fromGo, commonFromGo) {
		loop = regexp.MustCompile(rule[0]).ReplaceAllString(loop, rule[1])
	}
	return loop
}

// estimate returns the cycles for a turn of a loop by llvm-mca's model of a core, with every load a hit, and those for
// which its busiest pipes are in use.
func (d dialect) estimate(t *testing.T, core, loop string) (cycles, busy float64) {
	const turns = 200
	mca := testenv.Program(t, "llvm-mca-19", "llvm-19")
	command := exec.Command(mca, append([]string{"-mcpu=" + core, "-iterations=" + strconv.Itoa(turns)}, d.flags...)...)
	command.Stdin, command.Stderr = strings.NewReader(loop), t.Output()
	report, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}

	figure := func(name string) float64 {
		value, err := strconv.ParseFloat(regexp.MustCompile(name + `: *(\S+)`).FindStringSubmatch(string(report))[1], 64)
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	return figure("Total Cycles") / turns, figure("Block RThroughput")
}

var multiplyAddLine = regexp.MustCompile(`(?m)^\s*(vmla\.f32|smlal2?|sdot|usmmla|vmlal\.s16)\s.*\n`)

// onlyMultiplyAdds returns the multiply-adds of an int8 or a 32-bit loop, and nothing else.
func onlyMultiplyAdds(loop string) string {
	return strings.Join(multiplyAddLine.FindAllString(loop, -1), "")
}

// shareOfOwnMultiplyAdds returns the speed of a loop, as a share of that of its multiply-adds alone.
func (d dialect) shareOfOwnMultiplyAdds(t *testing.T, core, loop string) float64 {
	cycles, _ := d.estimate(t, core, loop)
	bare, _ := d.estimate(t, core, onlyMultiplyAdds(loop))
	return bare / cycles
}
