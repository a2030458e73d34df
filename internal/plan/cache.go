package plan

import "sync"

// cachedPlans bounds the plans that a segment keeps. A service sees a few shapes often; a decoder sees each once, and
// relies on planning being cheap instead.
const cachedPlans = 64

// A cache keeps the plans that were asked for most recently.
type cache struct {
	mutex sync.Mutex
	plans map[string]*plan
	clock uint64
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
	p.used, c.plans[string(p.key)] = c.clock, p
}
