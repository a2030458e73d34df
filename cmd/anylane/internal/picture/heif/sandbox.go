package heif

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"math"
	"sync"

	"github.com/anylane/anylane/internal/pages"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// A sandbox is a decoder's WebAssembly, with memory of its own and no access to files. After a failure, err is set and
// every call returns 0.
type sandbox struct {
	runtime wazero.Runtime
	module  api.Module
	err     error
}

// compiled keeps the machine code for a second image, since compiling takes half a second.
var compiled = sync.OnceValue(wazero.NewCompilationCache)

func newSandbox(gzipped []byte, memoryBytes float64) (*sandbox, error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(gzipped))
	if err != nil {
		return nil, err
	}
	code, err := io.ReadAll(unpacker)
	if err != nil {
		return nil, err
	}

	const maxBytes = min(1<<32, math.MaxInt/2) // WebAssembly's addresses have 32 bits
	memory, err := pages.Allocate[byte](int(min(memoryBytes, maxBytes)))
	if err != nil {
		return nil, err
	}
	allocator := func(_, _ uint64) experimental.LinearMemory { return fixedMemory(memory) }
	ctx := experimental.WithMemoryAllocator(context.Background(), experimental.MemoryAllocatorFunc(allocator))

	config := wazero.NewRuntimeConfig().WithCompilationCache(compiled())
	s := &sandbox{runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	if err := s.instantiate(ctx, code); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// fixedMemory grows in place, where wazero's own is copied each time. Pages that are never touched cost nothing.
type fixedMemory []byte

func (m fixedMemory) Reallocate(size uint64) []byte {
	if size > uint64(len(m)) {
		return nil
	}
	return m[:size]
}

func (fixedMemory) Free() {}

func (s *sandbox) instantiate(ctx context.Context, code []byte) error {
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, s.runtime); err != nil {
		return err
	}
	module, err := s.runtime.CompileModule(ctx, code)
	if err != nil {
		return err
	}
	s.module, err = s.runtime.InstantiateModule(ctx, module, wazero.NewModuleConfig())
	return err
}

func (s *sandbox) close() { _ = s.runtime.Close(context.Background()) }

func (s *sandbox) call(function string, arguments ...uint64) uint64 {
	if s.err != nil {
		return 0
	}
	results, err := s.module.ExportedFunction(function).Call(context.Background(), arguments...)
	if err != nil {
		s.err = err
		return 0
	}
	return uint64(api.DecodeU32(results[0]))
}

// reserve returns the address of some bytes, which last as long as the sandbox.
func (s *sandbox) reserve(size uint64) uint64 {
	address := s.call("malloc", min(size, math.MaxUint32))
	if address == 0 && s.err == nil {
		s.err = pages.ErrNoMemory
	}
	return address
}

func (s *sandbox) store(data []byte) uint64 {
	address := s.reserve(uint64(len(data)))
	if s.err == nil {
		copy(s.bytes(address, uint64(len(data))), data)
	}
	return address
}

// bytes returns a view of what reserve gave, which is valid until the next call.
func (s *sandbox) bytes(address, size uint64) []byte {
	view, _ := s.module.Memory().Read(uint32(address), uint32(size))
	return view
}

// load reads a 32-bit word.
func (s *sandbox) load(address uint64) int {
	word, _ := s.module.Memory().ReadUint32Le(uint32(address))
	return int(word)
}
