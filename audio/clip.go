package audio

import (
	"fmt"
	"time"
)

// A Clip is a sound in memory.
type Clip struct {
	Samples  []float32 // interleaved by channel; full scale is ±1
	Rate     int       // samples a second in each channel
	Channels int
}

// Duration returns how long the clip plays. It is 0 for a clip without a rate or channels.
func (c Clip) Duration() time.Duration {
	if c.Rate < 1 || c.Channels < 1 {
		return 0
	}
	frames, rate := time.Duration(len(c.Samples)/c.Channels), time.Duration(c.Rate)
	return frames/rate*time.Second + frames%rate*time.Second/rate
}

func (c Clip) check() error {
	switch {
	case c.Rate < 1:
		return fmt.Errorf("the clip's rate is %d Hz, expected at least 1", c.Rate)
	case c.Channels < 1:
		return fmt.Errorf("the clip has %d channels, expected at least 1", c.Channels)
	case len(c.Samples)%c.Channels != 0:
		return fmt.Errorf("the clip has %d samples, expected a multiple of its %d channels", len(c.Samples), c.Channels)
	}
	return nil
}
