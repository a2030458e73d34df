package plan

import (
	"sync"
	"sync/atomic"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// maxCachedPlans bounds the plans that a stage keeps. A service sees a few shapes often; a decoder without a generic plan
// sees each once, and relies on planning being cheap instead.
const maxCachedPlans = 64

// A planAllowance is the bytes that the loops of a model may still spend on plans beyond maxCachedPlans. A body that slices by
// the iteration number has a plan for each iteration, and meets them all again in the next run.
type planAllowance struct{ bytes atomic.Int64 }

func newPlanAllowance(limits ir.Limits) *planAllowance {
	const most = 64 << 20 // enough for tens of thousands of iterations of a small body
	a := new(planAllowance)
	a.bytes.Store(min(most, limits.RunBytes/8))
	return a
}

// take spends some bytes, if they are there.
func (a *planAllowance) take(bytes int64) bool {
	if a.bytes.Add(-bytes) >= 0 {
		return true
	}
	a.bytes.Add(bytes)
	return false
}

// approximateBytes is about what a plan takes, with the operands that its steps hold.
func (p *plan) approximateBytes() int64 {
	return int64(p.ownBytes) + int64(2*len(p.key)) + int64(1+len(p.Steps))*ir.NodeBytes
}

// A planCache is a static stage's plans by key, with the least recently used evicted first outside a loop. Sessions share it.
type planCache struct {
	mutex     sync.Mutex
	plans     map[string]*plan
	clock     uint64         // counts lookups
	allowance *planAllowance // nil outside a loop
}

// A planUse records when a plan was last run, by any session, so that an idle plan can be freed.
type planUse struct {
	needed  atomic.Bool // since the last sweep
	lastUse uint64      // the sweep that last found it so
}

// mark records a run. It reads before it writes, so that runs on several cores do not contend for the cache line.
func (u *planUse) mark() {
	if !u.needed.Load() {
		u.needed.Store(true)
	}
}

// sweep drops the plans that no run has needed for idleSweeps, and returns how many are left.
func (c *planCache) sweep(now uint64) int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, p := range c.plans {
		if p.use.needed.Swap(false) {
			p.use.lastUse = now
		}
		if now-p.use.lastUse >= idleSweeps {
			c.drop(p)
			pages.ScavengeAfter(scavengeDelay, p.ownBytes)
		}
	}
	return len(c.plans)
}

func (c *planCache) get(key []byte) *plan {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	p := c.plans[string(key)]
	c.clock++
	if p != nil {
		p.lastLookup = c.clock
	}
	return p
}

func (c *planCache) put(p *plan) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.plans == nil {
		c.plans = map[string]*plan{}
	}

	if old := c.plans[string(p.key)]; old != nil {
		c.drop(old)
	}
	if len(c.plans) >= maxCachedPlans {
		c.makeRoom(p)
	}

	p.use.mark()
	p.lastLookup = c.clock
	c.plans[string(p.key)] = p
}

// makeRoom pays for a plan from the allowance, or else evicts another.
func (c *planCache) makeRoom(p *plan) {
	if c.allowance == nil {
		var oldest *plan
		for _, q := range c.plans {
			if oldest == nil || q.lastLookup < oldest.lastLookup {
				oldest = q
			}
		}
		c.drop(oldest)
		return
	}

	// A loop goes round its plans, so that the least recently used is the next that it needs. Any other is a better choice.
	bytes := p.approximateBytes()
	for _, q := range c.plans {
		if c.allowance.take(bytes) {
			p.allowedBytes = bytes
			return
		}
		c.drop(q)
		if q.allowedBytes == 0 {
			return
		}
	}
}

func (c *planCache) drop(p *plan) {
	delete(c.plans, string(p.key))
	if p.allowedBytes > 0 {
		c.allowance.bytes.Add(p.allowedBytes)
	}
}
