package asm

import (
	"strings"
	"testing"
)

// rewritten returns what becomes of some instructions when their kernel is complete.
func rewritten(body func(n NEON32)) string {
	n := NewNEON32(&Listing{}).(NEON32)
	n.raw("TEXT ·test(SB)")
	body(n)
	n.Leave()

	var lines []string
	for i := 1; i < len(n.lines)-1; i++ {
		lines = append(lines, strings.TrimSpace(n.lines[i]+n.foreign[i]))
	}
	return strings.Join(lines, "; ")
}

func TestNEON32Addressing(t *testing.T) {
	at := func(offset int) Address { return Address{Base: 1, Offset: offset} }
	for want, body := range map[string]func(n NEON32){
		"vld1.32 {d0, d1, d2, d3}, [r1]!": func(n NEON32) {
			n.Load(0, at(0))
			n.Load(1, at(16))
			n.Add(1, 32)
		},
		"vld1.32 {d0, d1}, [r1]!; vld1.32 {d4, d5}, [r1]!; SUB $28, R1, R1": func(n NEON32) {
			n.Load(0, at(0))
			n.Load(2, at(16))
			n.Add(1, 4)
		},
		"vst1.32 {d0, d1}, [r1], r2": func(n NEON32) {
			n.Store(at(0), 0)
			n.Add(1, Reg(2))
		},
		"vst1.32 {d0, d1}, [r1]; ADD $4, R2; ADD R2, R1": func(n NEON32) { // the step changes in between
			n.Store(at(0), 0)
			n.Add(2, 4)
			n.Add(1, Reg(2))
		},
		"vld1.32 {d0, d1}, [r1]; MOVW R1, R2; ADD $16, R1": func(n NEON32) { // the base is read in between
			n.Load(0, at(0))
			n.Set(2, Reg(1))
			n.Add(1, 16)
		},
		"ADD $16, R1, R11; vld1.32 {d0, d1}, [r11]!; vld1.32 {d4, d5}, [r11]": func(n NEON32) {
			n.Load(0, at(16))
			n.Load(2, at(32))
		},
		"ADD $16, R1, R11; vld1.32 {d0, d1}, [r11]; next:; ADD $32, R1, R11; vld1.32 {d2, d3}, [r11]": func(n NEON32) {
			n.Load(0, at(16))
			n.Label("next")
			n.Load(1, at(32))
		},
	} {
		if got := rewritten(body); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestNEON32SchedulingKeepsDependencies(t *testing.T) {
	got := rewritten(func(n NEON32) {
		n.Apply(Mul, 0, 1, 2)
		n.Apply(Add, 3, 0, 4) // waits
		n.Apply(Sub, 4, 1, 2) // must not overwrite its operand
		n.Apply(Sub, 5, 1, 2) // is free to fill the wait
		n.ForgetFlushes()
		n.Apply(Sub, 6, 1, 2) // must not pass the change of flags
	})
	want := "vmul.f32 q0, q1, q2; vsub.f32 q5, q1, q2; vadd.f32 q3, q0, q4; vsub.f32 q4, q1, q2; " +
		"vmrs r11, fpscr; BIC $0x88, R11; vmsr fpscr, r11; vsub.f32 q6, q1, q2"
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
