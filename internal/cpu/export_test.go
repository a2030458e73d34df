package cpu

import "testing"

// JoinEverything makes even small images run in cascades of short chunks, until the test ends.
func JoinEverything(t *testing.T) {
	usual := banding
	t.Cleanup(func() { banding = usual })
	banding.leastJoined, banding.chunk, banding.leastPixels, banding.mostShared, banding.mostRepeated = 0, 0, 0, 9, 9
}
