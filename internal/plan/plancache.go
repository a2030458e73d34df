package plan

import (
	"sync"
	"sync/atomic"

	"github.com/anylane/anylane/internal/pages"
)

// maxCachedPlans bounds the plans that a stage keeps. A service sees a few shapes often; a decoder without a generic plan
// sees each once, and relies on planning being cheap instead.
const maxCachedPlans = 64

// A planCache is a static stage's plans by key, with the least recently used evicted first. Sessions share it.
type planCache struct {
	mutex sync.Mutex
	plans map[string]*plan
	clock uint64 // counts lookups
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
	for key, p := range c.plans {
		if p.use.needed.Swap(false) {
			p.use.lastUse = now
		}
		if now-p.use.lastUse >= idleSweeps {
			delete(c.plans, key)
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

	if len(c.plans) >= maxCachedPlans {
		var oldest *plan
		for _, q := range c.plans {
			if oldest == nil || q.lastLookup < oldest.lastLookup {
				oldest = q
			}
		}
		delete(c.plans, string(oldest.key))
	}

	p.use.mark()
	p.lastLookup = c.clock
	c.plans[string(p.key)] = p
}
