package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// A listing is one assembly file in the making.
type listing struct {
	lines        []string
	foreign      map[int]string // instructions for llvm-mc, by line
	data         []uint32
	labels       int
	architecture architecture
}

func (l *listing) raw(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func (l *listing) emit(format string, args ...any) { l.raw("\t"+format, args...) }

// encode emits an instruction in LLVM's syntax.
func (l *listing) encode(format string, args ...any) {
	if l.foreign == nil {
		l.foreign = map[int]string{}
	}
	l.foreign[len(l.lines)] = fmt.Sprintf(format, args...)
	l.raw("")
}

// name returns a label that is new in the function.
func (l *listing) name(stem string) string {
	l.labels++
	return fmt.Sprintf("%s%d", stem, l.labels)
}

func (l *listing) label(name string) { l.raw("%s:", name) }

// pool returns the offset of some words among the file's constants.
func (l *listing) pool(words ...uint32) int {
	for at := 0; at+len(words) <= len(l.data); at += len(words) {
		if slices.Equal(l.data[at:at+len(words)], words) {
			return 4 * at
		}
	}
	l.data = append(l.data, words...)
	return 4 * (len(l.data) - len(words))
}

const assembler = "llvm-mc-19"

func (l *listing) finish() (string, error) {
	if err := l.assemble(); err != nil {
		return "", err
	}
	for i, word := range l.data {
		l.raw("DATA constants<>+%d(SB)/4, $0x%08x", 4*i, word)
	}
	l.raw("GLOBL constants<>(SB), RODATA|NOPTR, $%d", max(4, 4*len(l.data)))
	return "#include \"go_asm.h\"\n#include \"textflag.h\"\n\n" + strings.Join(l.lines, "\n") + "\n", nil
}

var encoding = regexp.MustCompile(`encoding: \[(.*)\]`)

func (l *listing) assemble() error {
	var lines []int
	var source, complaints strings.Builder
	for i := range l.lines {
		if text, ok := l.foreign[i]; ok {
			lines = append(lines, i)
			source.WriteString(text + "\n")
		}
	}
	if lines == nil {
		return nil
	}
	command := exec.Command(assembler, append([]string{"-show-encoding"}, l.architecture.llvmFlags...)...)
	command.Stdin, command.Stderr = strings.NewReader(source.String()), &complaints
	output, err := command.Output()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", assembler, err, &complaints)
	}
	words := encoding.FindAllStringSubmatch(string(output), -1)
	if len(words) != len(lines) {
		return fmt.Errorf("%s encoded %d of %d instructions", assembler, len(words), len(lines))
	}
	for i, w := range words {
		bytes := strings.Split(w[1], ",")
		text := "BYTE $" + strings.Join(bytes, "; BYTE $")
		if l.architecture.usesWords {
			slices.Reverse(bytes)
			text = "WORD $0x" + strings.ReplaceAll(strings.Join(bytes, ""), "0x", "")
		}
		l.lines[lines[i]] = fmt.Sprintf("\t%s // %s", text, l.foreign[lines[i]])
	}
	return nil
}
