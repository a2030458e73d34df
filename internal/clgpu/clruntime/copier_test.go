package clruntime

import (
	"bytes"
	"crypto/rand"
	"testing"
)

func TestCopier(t *testing.T) {
	var c copier
	c.init(0)
	c.threads = 4 // whatever the machine has
	for _, size := range []int{1, 3*bytesPerWorker + 5, copyChunk, 5*bytesPerWorker - 1} {
		from, to := make([]byte, size), make([]byte, size+1)
		_, _ = rand.Read(from)
		c.start(to, from)
		c.copyUntil(size / 3)
		if !bytes.Equal(to[:size/3], from[:size/3]) {
			t.Errorf("the first third of %d bytes has not arrived", size)
		}
		c.copyUntil(size)
		c.wait()
		if !bytes.Equal(to, append(from, 0)) {
			t.Errorf("%d bytes were not copied exactly", size)
		}
		again := func() {
			c.start(to, from)
			c.copyUntil(size)
			c.wait()
		}
		if allocations := testing.AllocsPerRun(50, again); allocations > 0 && !raceDetector {
			t.Errorf("copying %d bytes allocates %v times", size, allocations)
		}
	}
}
