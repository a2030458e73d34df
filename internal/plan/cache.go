package plan

import (
	"sync"
	"sync/atomic"

	"github.com/anylane/anylane/internal/pages"
)

// cachedPlans bounds the plans that a segment keeps. A service sees a few shapes often; a decoder sees each once, and
// relies on planning being cheap instead.
const cachedPlans = 64

// A cache keeps the plans that were asked for most recently.
type cache struct {
	mutex sync.Mutex
	plans map[string]*plan
	clock uint64
}

// A planUse follows the need for a plan, which the runs of many sessions share.
type planUse struct {
	needed  atomic.Bool // since the last sweep
	lastUse uint64      // the sweep that last found it so
}

// note reads before it writes, so that runs on several cores do not contend for the cache line.
func (u *planUse) note() {
	if !u.needed.Load() {
		u.needed.Store(true)
	}
}

// sweep drops the plans that no run has needed for idleSweeps, and returns how many are left.
func (c *cache) sweep(now uint64) int {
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

func (c *cache) get(key []byte) *plan {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	p := c.plans[string(key)]
	if c.clock++; p != nil {
		p.used = c.clock
	}
	return p
}

func (c *cache) put(p *plan) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.plans == nil {
		c.plans = map[string]*plan{}
	}
	if len(c.plans) >= cachedPlans {
		var oldest *plan
		for _, q := range c.plans {
			if oldest == nil || q.used < oldest.used {
				oldest = q
			}
		}
		delete(c.plans, string(oldest.key))
	}
	p.use.note()
	p.used, c.plans[string(p.key)] = c.clock, p
}
