package asm

import "strings"

// A Tile is one of AMX's eight registers, counted from 0. Each has 16 rows of 64 bytes.
type Tile int

// The shape of a Tile.
const TileRows, TileRowBytes = 16, 64

var llvmRegisters = strings.NewReplacer("BX", "rbx", "CX", "rcx", "DX", "rdx", "SI", "rsi", "DI", "rdi", "R", "r")

func (x AVX512) llvm(r Reg) string { return "%" + llvmRegisters.Replace(x.s(r)) }

// ConfigureTiles gives every tile its full shape, for the calling thread. It overwrites a register.
func (x AVX512) ConfigureTiles(spare Reg) {
	const palette, rowBytesAt, rowsAt = 1, 4, 12 // the places are in words
	config := [16]uint32{palette}
	for i := range 4 {
		config[rowBytesAt+i] = TileRowBytes * 0x00010001
	}
	config[rowsAt], config[rowsAt+1] = TileRows*0x01010101, TileRows*0x01010101

	x.Emit("LEAQ constants<>+%d(SB), %s", x.pool(config[:]...), x.s(spare))
	x.Encode("ldtilecfg (%s)", x.llvm(spare))
}

// ReleaseTiles undoes that, so that the system need not save them.
func (x AVX512) ReleaseTiles() { x.Encode("tilerelease") }

// LoadTile takes the index of the address for the pitch of the rows, as StreamTile and StoreTile do.
func (x AVX512) LoadTile(d Tile, a Address) {
	x.Encode("tileloadd %d(%s,%s), %%tmm%d", a.Offset, x.llvm(a.Base), x.llvm(a.Index), d)
}

// StreamTile is LoadTile for rows that should displace little in L1.
func (x AVX512) StreamTile(d Tile, a Address) {
	x.Encode("tileloaddt1 %d(%s,%s), %%tmm%d", a.Offset, x.llvm(a.Base), x.llvm(a.Index), d)
}

// StoreTile stores every row.
func (x AVX512) StoreTile(a Address, s Tile) {
	x.Encode("tilestored %%tmm%d, %d(%s,%s)", s, a.Offset, x.llvm(a.Base), x.llvm(a.Index))
}

// MultiplyPairTiles adds to float32 sums a product of bfloat16. A row of b has two rows of the matrix, with those of a column side
// by side.
func (x AVX512) MultiplyPairTiles(sums, a, b Tile) {
	x.Encode("tdpbf16ps %%tmm%d, %%tmm%d, %%tmm%d", b, a, sums)
}

// MultiplyByteTiles adds to int32 sums the product of unsigned and of signed bytes. A row of the latter has four rows of the
// matrix, with those of a column side by side.
func (x AVX512) MultiplyByteTiles(sums, unsigned, signed Tile) {
	x.Encode("tdpbusd %%tmm%d, %%tmm%d, %%tmm%d", signed, unsigned, sums)
}
