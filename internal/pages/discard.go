package pages

import (
	"os"
	"sync"
)

// A weight that is most of a model must not be resident whole beside the copy that is being made of it. The code that
// counts references marks such a block with MarkLastRead, and its last reader then frees it piece by piece with
// Discard.

// lastRead holds the marked blocks of all loads by address, so that a reader need not know which load it serves.
var lastRead = struct {
	sync.Mutex
	blocks map[uintptr][]byte
}{blocks: map[uintptr][]byte{}}

// MarkLastRead says that only one more reader needs the block that starts with data. Other memory is left unmarked.
func (s *Scratch) MarkLastRead(data []byte) {
	if s == nil || s.blocks[address(data)] == nil {
		return
	}
	lastRead.Lock()
	defer lastRead.Unlock()
	lastRead.blocks[address(data)] = s.blocks[address(data)]
}

func unmarkLastRead(block []byte) {
	lastRead.Lock()
	defer lastRead.Unlock()
	delete(lastRead.blocks, address(block))
}

// IsLastRead reports whether data lies in a block that MarkLastRead has marked. Its reader may then also overwrite it.
func IsLastRead(data []byte) bool {
	lastRead.Lock()
	defer lastRead.Unlock()
	for start, block := range lastRead.blocks {
		if address(data)-start < uintptr(len(block)) {
			return true
		}
	}
	return false
}

// Discard frees the whole pages within data if IsLastRead holds, and otherwise does nothing. A later read of them
// faults, and so cannot pass for zeros.
func Discard(data []byte) {
	if !IsLastRead(data) {
		return
	}
	page := uintptr(os.Getpagesize())
	skipped := int(-address(data) % page)
	if skipped < len(data) {
		whole := data[skipped:]
		revoke(whole[:len(whole)-len(whole)%int(page)])
	}
}
