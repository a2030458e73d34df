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

// neon32ToLLVM translates the few instructions that the loops have in Go's syntax.
var neon32ToLLVM = [][2]string{
	{`WORD \S+ // `, ""}, {`(?m)^\w+:$`, ""}, {`\bB(LT|GE|EQ|NE) \w+`, "b$1 ."},
	{`ADD (\S+), (R\d+)\n`, "add $2, $2, $1\n"}, {`CMP (\S+), (R\d+)`, "cmp $2, $1"}, {`\$`, "#"},
}

// neon32Loop returns the first loop of a kernel whose label has the given stem.
func neon32Loop(t *testing.T, family, kernel, stem string) string {
	file, err := os.ReadFile(filepath.Join("..", families[family].file+"_neon_arm.s"))
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(file), "TEXT ·"+kernel+"_neon(")
	loop := regexp.MustCompile(`(?s)\n` + stem + `\d+:.*?\tB\w\w ` + stem + `\d+\n`).FindString(text)
	for _, rule := range neon32ToLLVM {
		loop = regexp.MustCompile(rule[0]).ReplaceAllString(loop, rule[1])
	}
	return loop
}

// neon32Cycles returns llvm-mca's estimate for one turn of a loop.
func neon32Cycles(t *testing.T, core, loop string) float64 {
	const turns = 200
	mca := testenv.Program(t, "llvm-mca-19", "llvm-19")
	command := exec.Command(mca, "-mtriple=armv7a", "-mattr=+neon", "-mcpu="+core, "-iterations="+strconv.Itoa(turns))
	command.Stdin, command.Stderr = strings.NewReader(loop), t.Output()
	report, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	total, err := strconv.ParseFloat(regexp.MustCompile(`Total Cycles: *(\S+)`).FindStringSubmatch(string(report))[1], 64)
	if err != nil {
		t.Fatal(err)
	}
	return total / turns
}

// By llvm-mca, with every load a hit, the product's inner loop is within a fifth of a bare loop of multiply-adds. Its model of
// the Cortex-A9 charges a load only its issue slot, so that of the A57, which has a pipe for them, is asked too.
func TestNEON32ProductNearsThePeak(t *testing.T) {
	product := neon32Loop(t, "float32", "gemm_f32_4x8", "depth")
	bare := strings.Join(regexp.MustCompile(`(?m)^\tvmla.*\n`).FindAllString(product, -1), "")
	for _, core := range []string{"cortex-a9", "cortex-a57"} {
		share := neon32Cycles(t, core, bare) / neon32Cycles(t, core, product)
		t.Logf("%s: %.0f%% of the peak", core, 100*share)
		if share < 0.8 {
			t.Errorf("the product stalls on %s", core)
		}
	}
}

// rewritten returns what becomes of some instructions when their kernel is complete.
func rewritten(body func(n neon32)) string {
	n := newNEON32(&listing{}).(neon32)
	n.raw("TEXT ·test(SB)")
	body(n)
	n.leave()

	var lines []string
	for i := 1; i < len(n.lines)-1; i++ {
		lines = append(lines, strings.TrimSpace(n.lines[i]+n.foreign[i]))
	}
	return strings.Join(lines, "; ")
}

func TestNEON32Addressing(t *testing.T) {
	at := func(offset int) address { return address{base: 1, offset: offset} }
	for want, body := range map[string]func(n neon32){
		"vld1.32 {d0, d1, d2, d3}, [r1]!": func(n neon32) {
			n.load(0, at(0))
			n.load(1, at(16))
			n.add(1, 32)
		},
		"vld1.32 {d0, d1}, [r1]!; vld1.32 {d4, d5}, [r1]!; SUB $28, R1, R1": func(n neon32) {
			n.load(0, at(0))
			n.load(2, at(16))
			n.add(1, 4)
		},
		"vst1.32 {d0, d1}, [r1], r2": func(n neon32) {
			n.store(at(0), 0)
			n.add(1, reg(2))
		},
		"vst1.32 {d0, d1}, [r1]; ADD $4, R2; ADD R2, R1": func(n neon32) { // the step changes in between
			n.store(at(0), 0)
			n.add(2, 4)
			n.add(1, reg(2))
		},
		"vld1.32 {d0, d1}, [r1]; MOVW R1, R2; ADD $16, R1": func(n neon32) { // the base is read in between
			n.load(0, at(0))
			n.set(2, reg(1))
			n.add(1, 16)
		},
		"ADD $16, R1, R11; vld1.32 {d0, d1}, [r11]!; vld1.32 {d4, d5}, [r11]": func(n neon32) {
			n.load(0, at(16))
			n.load(2, at(32))
		},
		"ADD $16, R1, R11; vld1.32 {d0, d1}, [r11]; next:; ADD $32, R1, R11; vld1.32 {d2, d3}, [r11]": func(n neon32) {
			n.load(0, at(16))
			n.label("next")
			n.load(1, at(32))
		},
	} {
		if got := rewritten(body); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestNEON32SchedulingKeepsDependencies(t *testing.T) {
	got := rewritten(func(n neon32) {
		n.apply(opMul, 0, 1, 2)
		n.apply(opAdd, 3, 0, 4) // waits
		n.apply(opSub, 4, 1, 2) // must not overwrite its operand
		n.apply(opSub, 5, 1, 2) // is free to fill the wait
		n.forgetFlushes()
		n.apply(opSub, 6, 1, 2) // must not pass the change of flags
	})
	want := "vmul.f32 q0, q1, q2; vsub.f32 q5, q1, q2; vadd.f32 q3, q0, q4; vsub.f32 q4, q1, q2; " +
		"vmrs r11, fpscr; BIC $0x88, R11; vmsr fpscr, r11; vsub.f32 q6, q1, q2"
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
