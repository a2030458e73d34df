package asm

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// An architecture has what llvm-mc needs to encode the instructions that Go's assembler lacks.
type architecture struct {
	llvmFlags []string
	usesWords bool // its instructions are 32-bit words, and not runs of bytes
}

var architectures = map[string]architecture{
	"amd64": {llvmFlags: []string{"-triple=x86_64"}},
	"arm":   {llvmFlags: []string{"-triple=armv7a", "-mattr=+neon"}, usesWords: true},
	"arm64": {llvmFlags: []string{"-triple=aarch64", "-mattr=+dotprod,+i8mm,+fullfp16,+bf16"}, usesWords: true},
}

// A Listing is one assembly file in the making.
type Listing struct {
	lines        []string
	foreign      map[int]string // instructions for llvm-mc, by line
	data         []uint32
	labels       int
	architecture architecture
}

// NewListing returns an empty file for a GOARCH.
func NewListing(arch string) *Listing { return &Listing{architecture: architectures[arch]} }

// BeginFunction opens a function whose one argument is a pointer, to the given struct.
func (l *Listing) BeginFunction(name, argument string, frameSize, pointerSize int) {
	l.labels = 0
	l.raw("// func %s(p *%s)\nTEXT ·%[1]s(SB), NOSPLIT, $%[3]d-%d", name, argument, frameSize, pointerSize)
}

// EndFunction comes after the function's last instruction.
func (l *Listing) EndFunction() { l.raw("") }

func (l *Listing) raw(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

// Emit emits an instruction in Go's syntax.
func (l *Listing) Emit(format string, args ...any) { l.raw("\t"+format, args...) }

// Encode emits an instruction in LLVM's syntax.
func (l *Listing) Encode(format string, args ...any) {
	if l.foreign == nil {
		l.foreign = map[int]string{}
	}
	l.foreign[len(l.lines)] = fmt.Sprintf(format, args...)
	l.raw("")
}

// NewLabel returns a label that is new in the function.
func (l *Listing) NewLabel(stem string) string {
	l.labels++
	return fmt.Sprintf("%s%d", stem, l.labels)
}

// Label puts a label at the next instruction.
func (l *Listing) Label(name string) { l.raw("%s:", name) }

// pool returns the offset of some words among the file's constants.
func (l *Listing) pool(words ...uint32) int {
	for at := 0; at+len(words) <= len(l.data); at += len(words) {
		if slices.Equal(l.data[at:at+len(words)], words) {
			return 4 * at
		}
	}
	l.data = append(l.data, words...)
	return 4 * (len(l.data) - len(words))
}

// Assembler is the program that encodes what Go's assembler lacks.
const Assembler = "llvm-mc-19"

// Finish returns the text of the file, with its constants.
func (l *Listing) Finish() (string, error) {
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

func (l *Listing) assemble() error {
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
	command := exec.Command(Assembler, append([]string{"-show-encoding"}, l.architecture.llvmFlags...)...)
	command.Stdin, command.Stderr = strings.NewReader(source.String()), &complaints
	output, err := command.Output()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", Assembler, err, &complaints)
	}
	words := encoding.FindAllStringSubmatch(string(output), -1)
	if len(words) != len(lines) {
		return fmt.Errorf("%s encoded %d of %d instructions", Assembler, len(words), len(lines))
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
