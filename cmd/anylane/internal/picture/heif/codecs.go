//go:build nodynamic || (linux && !android && !noopencl && (amd64 || arm64))

package heif

// Without the tag nodynamic, these two modules import purego and look for a system library as the program starts. That
// would make a noopencl build dynamic, does not compile everywhere, and on macOS and Windows searches the current
// folder. Such builds therefore go without them.

import (
	_ "unsafe" // for linkname

	_ "github.com/gen2brain/avif"
	_ "github.com/gen2brain/heic"
)

// Only the modules' WebAssembly is used. Their own Decode functions prefer a system library to it, put no bound on its
// memory, and return pixels that they have freed, so that the allocator overwrites the first few.
var (
	//go:linkname avifCode github.com/gen2brain/avif.decodeWasm
	avifCode []byte
	//go:linkname heicCode github.com/gen2brain/heic.heifWasm
	heicCode []byte
)

func libavif() []byte { return avifCode }
func libheif() []byte { return heicCode }
