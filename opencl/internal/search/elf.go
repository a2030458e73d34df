package search

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// architectures is keyed by GOARCH.
var architectures = map[string]struct {
	machine elf.Machine
	bits    int
	triplet string // Debian's name for the library folder
	abi     string // Android's name
}{
	"386":     {elf.EM_386, 32, "i386-linux-gnu", "x86"},
	"amd64":   {elf.EM_X86_64, 64, "x86_64-linux-gnu", "x86_64"},
	"arm":     {elf.EM_ARM, 32, "arm-linux-gnueabihf", "armeabi-v7a"},
	"arm64":   {elf.EM_AARCH64, 64, "aarch64-linux-gnu", "arm64-v8a"},
	"loong64": {elf.EM_LOONGARCH, 64, "loongarch64-linux-gnu", "loongarch64"},
	"riscv64": {elf.EM_RISCV, 64, "riscv64-linux-gnu", "riscv64"},
}

// Bits returns the width of the system's pointers.
func (s System) Bits() int { return architectures[s.Architecture].bits }

// architectureOf needs only the first bytes of a file. It returns nothing for one that is not ELF.
func (s System) architectureOf(name string) string {
	file, err := s.open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	var header [20]byte
	if _, err := io.ReadFull(file, header[:]); err != nil || string(header[:4]) != elf.ELFMAG {
		return ""
	}

	machine := elf.Machine(binary.LittleEndian.Uint16(header[18:])) // e_machine
	bits := 32 * int(header[elf.EI_CLASS])
	for name, known := range architectures {
		if known.machine == machine && known.bits == bits {
			return name
		}
	}
	return fmt.Sprintf("%d-bit %v", bits, machine)
}

// Fault is a reason, seen in a file, why it cannot be loaded.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	Unreadable
	Damaged
	Foreign
)

// Finding is the result of Examine.
type Finding struct {
	Fault  Fault
	Detail string
}

// Examine checks what must hold before a file is given to the linker. glibc maps a truncated library without complaint,
// and the process dies of SIGBUS at the first missing page.
func (s System) Examine(name string) Finding {
	if s.OS == "windows" || s.OS == "darwin" {
		return Finding{}
	}
	if finding := s.examineFile(name); finding.Fault != NoFault {
		return finding
	}
	for _, needed := range s.Dependencies(name) {
		if needed.Path != "" && s.examineFile(needed.Path) == truncated {
			return Finding{Damaged, "it needs " + needed.Path + ", which is truncated"}
		}
	}
	return Finding{}
}

var truncated = Finding{Damaged, "the file is truncated"}

func (s System) examineFile(name string) Finding {
	if architecture := s.architectureOf(name); architecture != "" && architecture != s.Architecture {
		return Finding{Foreign, fmt.Sprintf("it is built for %s, not %s", architecture, s.Architecture)}
	}
	err := s.withELF(name, func(library *elf.File, size uint64) error {
		for _, segment := range library.Progs {
			if segment.Type == elf.PT_LOAD && (segment.Off > size || segment.Filesz > size-segment.Off) {
				return io.ErrUnexpectedEOF
			}
		}
		if library.Type != elf.ET_DYN {
			return errors.New("no code to load")
		}
		return nil
	})
	switch {
	case err == nil:
		return Finding{}
	case errors.Is(err, fs.ErrPermission):
		return Finding{Unreadable, "this user may not read it"}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return truncated
	}
	return Finding{Damaged, "it is not a shared library: " + err.Error()}
}

func (s System) withELF(name string, use func(library *elf.File, size uint64) error) (err error) {
	defer func() {
		// debug/elf does not promise to survive every malformed file.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v", fault)
		}
	}()
	file, err := s.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	library, err := elf.NewFile(file)
	if err != nil {
		return err
	}
	return use(library, uint64(info.Size()))
}

// LacksSymbols says whether a library is known to export none of the symbols.
func (s System) LacksSymbols(name string, symbols []string) bool {
	lacks := false
	_ = s.withELF(name, func(library *elf.File, _ uint64) error {
		exports, err := library.DynamicSymbols()
		lacks = err == nil && !slices.ContainsFunc(exports, func(export elf.Symbol) bool {
			return export.Section != elf.SHN_UNDEF && slices.Contains(symbols, export.Name)
		})
		return err
	})
	return lacks
}

// androidProvides lists libraries that every Android has. They live in mounted packages, which a copy seldom includes.
var androidProvides = []string{
	"libc.so", "libm.so", "libdl.so", "libdl_android.so", "ld-android.so", "liblog.so", "libz.so", "libstdc++.so",
	"libandroid.so", "libnativewindow.so", "libsync.so", "libvndksupport.so", "libbinder_ndk.so", "libEGL.so",
	"libGLESv1_CM.so", "libGLESv2.so", "libGLESv3.so", "libvulkan.so",
}

// Dependency is a library that another needs.
type Dependency struct {
	Name, NeededBy string
	// Path is empty if it is missing.
	Path string
}

// Dependencies returns what a library's ELF header asks for, and what those libraries ask for in turn.
func (s System) Dependencies(name string) []Dependency {
	folders := s.folders()
	seen := map[string]bool{path.Base(name): true}
	if s.OS == "android" {
		lib, _ := s.androidLib()
		folders = slices.Concat(folders, []string{path.Dir(name)}, s.glob("/system/"+lib+"/vndk*"),
			s.glob("/apex/*/"+lib), s.glob("/system/apex/*/"+lib))
		for _, provided := range androidProvides {
			seen[provided] = true
		}
	}

	var all []Dependency
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		needed, own := s.needs(queue[0])
		for _, wanted := range needed {
			if seen[wanted] {
				continue
			}
			seen[wanted] = true
			found := s.locate(wanted, slices.Concat(own, folders))
			if path.IsAbs(wanted) {
				found = s.locate(wanted, []string{"/"})
			}
			if architecture := s.architectureOf(found); architecture != "" && architecture != s.Architecture {
				found = ""
			}
			if found != "" {
				queue = append(queue, found)
			}
			all = append(all, Dependency{wanted, path.Base(queue[0]), found})
		}
	}
	return all
}

// needs returns the libraries that one asks for, and its own folders for them.
func (s System) needs(name string) (libraries, folders []string) {
	_ = s.withELF(name, func(library *elf.File, _ uint64) error {
		libraries = dynamicStrings(library, elf.DT_NEEDED)
		origin := strings.NewReplacer("$ORIGIN", path.Dir(name), "${ORIGIN}", path.Dir(name))
		for _, tag := range []elf.DynTag{elf.DT_RUNPATH, elf.DT_RPATH} {
			lists := dynamicStrings(library, tag)
			folders = append(folders, strings.Split(origin.Replace(strings.Join(lists, ":")), ":")...)
		}
		return nil
	})
	return libraries, slices.DeleteFunc(folders, func(folder string) bool { return !path.IsAbs(folder) })
}

// dynamicStrings is elf.File.DynString without reading the whole string table, which in LLVM has megabytes.
func dynamicStrings(library *elf.File, tag elf.DynTag) []string {
	table := library.Section(".dynstr")
	if table == nil {
		return nil
	}
	offsets, _ := library.DynValue(tag)
	var texts []string
	var buffer [4096]byte // PATH_MAX
	for _, offset := range offsets {
		count, _ := table.ReadAt(buffer[:], int64(offset))
		if text, _, whole := bytes.Cut(buffer[:count], []byte{0}); whole {
			texts = append(texts, string(text))
		}
	}
	return texts
}
