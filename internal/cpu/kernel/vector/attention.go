package vector

import (
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/x448/float16"
)

// A CacheProduct multiplies a few rows by keys or values as they lie in a KV cache, without packing them. The order of a
// sum's terms does not depend on which other rows or keys are in the call, nor on the type of the cache.
type CacheProduct struct {
	Factors  kernel.Matrix // the queries, or the weights of the values
	Cache    kernel.Bytes  // a row for each key or value
	IsHalves bool          // and not float32
	Out      kernel.Matrix

	Rows, Keys int    // at least one of each
	Size       int    // the elements in a row of the cache, which are whole vectors
	Next       []byte // what will be read next, to prefetch meanwhile

	args cacheArgs
}

// ScoreSlack is the columns after the last score of each row, which ScoreKeys may overwrite.
const ScoreSlack = cacheTileWidth - 1

// cacheTileWidth is the keys in a tile of scores, and the most vectors in a tile of weighted values.
const cacheTileWidth = 4

// cacheArgs is what the assembly reads and moves on, with distances in bytes.
type cacheArgs struct {
	factors, cache, out, ahead        uintptr
	factorPitch, cachePitch, outPitch int
	cacheStep, aheadStep              int // for each tile of keys, and for each turn of the inner loop
	count, vectors                    int // the tiles of keys or the values, and the length of one
}

// cacheKernels are the products with one type of cache, by rows.
type cacheKernels struct{ scoreKeys, sumValues []func(*cacheArgs) }

// ReadsHalves reports whether a CacheProduct takes halves at full speed. If not, it pays to widen them first.
func (s *Set) ReadsHalves() bool { return s.halfCache.scoreKeys != nil }

// ScoreKeys sets Out[i][j] to the dot product of Factors[i] and Cache[j].
func (s *Set) ScoreKeys(c *CacheProduct) {
	kernels := s.aimCache(c, c.Size, c.Keys+ScoreSlack).scoreKeys
	if kernels == nil {
		c.scoreKeysFallback()
		return
	}

	p, tiles, vectors := &c.args, c.Keys/cacheTileWidth, c.Size/s.Lanes
	passes := (c.Rows + len(kernels) - 1) / len(kernels)
	ahead, aheadStep := s.spreadPrefetch(c, passes*tiles*vectors)
	p.vectors, p.cacheStep = vectors, cacheTileWidth*c.Cache.Pitch
	for row := 0; passes > 0; passes-- {
		height := (c.Rows - row) / passes
		if tiles > 0 {
			c.aimTile(row, 0, 0)
			p.count, p.cachePitch, p.ahead, p.aheadStep = tiles, c.Cache.Pitch, ahead, aheadStep
			kernels[height-1](p)
			ahead += uintptr(tiles * vectors * aheadStep)
		}
		for key := tiles * cacheTileWidth; key < c.Keys; key++ { // each fills a tile with copies of itself
			c.aimTile(row, key, key)
			p.count, p.cachePitch, p.ahead, p.aheadStep = 1, 0, p.cache, 0
			kernels[height-1](p)
		}
		row += height
	}
}

// SumValues sets Out[i] to the sum of Factors[i][j] · Cache[j].
func (s *Set) SumValues(c *CacheProduct) {
	kernels := s.aimCache(c, c.Keys, c.Size).sumValues
	if kernels == nil {
		c.sumValuesFallback()
		return
	}

	p, vectors := &c.args, c.Size/s.Lanes
	passes := (c.Rows + len(kernels) - 1) / len(kernels)
	turns := c.Keys * (vectors/cacheTileWidth + vectors>>1&1 + vectors&1) // the tiles are 4, 2 and 1 vectors wide
	p.ahead, p.aheadStep = s.spreadPrefetch(c, passes*turns)
	p.count, p.cachePitch = c.Keys, c.Cache.Pitch
	for row := 0; passes > 0; passes-- {
		height := (c.Rows - row) / passes
		c.aimTile(row, 0, 0)
		p.vectors = vectors
		kernels[height-1](p)
		p.ahead += uintptr(turns * p.aheadStep)
		row += height
	}
}

func (c *CacheProduct) elementSize() int {
	if c.IsHalves {
		return 2
	}
	return 4
}

// aimCache checks the operands, and returns the kernels for their type.
func (s *Set) aimCache(c *CacheProduct, factorColumns, outColumns int) *cacheKernels {
	if c.Size != s.Padded(c.Size) {
		panic("vector: the rows of a cache are not whole vectors")
	}
	p := &c.args
	p.factors, p.factorPitch = c.Factors.Address(c.Rows, factorColumns), 4*c.Factors.Pitch
	p.out, p.outPitch = c.Out.Address(c.Rows, outColumns), 4*c.Out.Pitch
	p.cache = c.Cache.Address(c.Keys, c.Size*c.elementSize())
	if c.IsHalves {
		return &s.halfCache
	}
	return &s.floatCache
}

func (c *CacheProduct) aimTile(row, key, column int) {
	p := &c.args
	p.factors = kernel.Address(c.Factors.Data) + uintptr(row*p.factorPitch)
	p.cache = kernel.Address(c.Cache.Data) + uintptr(key*c.Cache.Pitch)
	p.out = kernel.Address(c.Out.Data) + uintptr(row*p.outPitch+4*column)
}

// spreadPrefetch returns where to prefetch from, and the step that covers Next in so many turns of a kernel's inner loop.
// Memory is then busy during all the arithmetic, and not only during that of the first rows.
func (s *Set) spreadPrefetch(c *CacheProduct, turns int) (ahead uintptr, step int) {
	if len(c.Next) == 0 || turns == 0 {
		return kernel.Address(c.Cache.Data), 0
	}
	return kernel.Address(c.Next), min(len(c.Next)/turns, cacheTileWidth*s.Lanes*c.elementSize())
}

func (c *CacheProduct) cached(key, i int) float32 {
	row := c.Cache.Data[key*c.Cache.Pitch:]
	if c.IsHalves {
		return kernel.As[float16.Float16](row)[i].Float32()
	}
	return kernel.As[float32](row)[i]
}

func (c *CacheProduct) scoreKeysFallback() {
	for row := range c.Rows {
		query, out := c.Factors.Row(row, c.Size), c.Out.Row(row, c.Keys)
		for key := range out {
			var sum float32
			for i, x := range query {
				sum += x * c.cached(key, i)
			}
			out[key] = sum
		}
	}
}

func (c *CacheProduct) sumValuesFallback() {
	for row := range c.Rows {
		out := c.Out.Row(row, c.Size)
		clear(out)
		for key, weight := range c.Factors.Row(row, c.Keys) {
			for i := range out {
				out[i] += weight * c.cached(key, i)
			}
		}
	}
}
