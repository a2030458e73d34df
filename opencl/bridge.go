package opencl

import "github.com/anylane/anylane/internal/clbridge"

func init() {
	clbridge.Registered = clbridge.Functions[Device, Context, Queue, Kernel, Buffer]{
		NewContext:          (*Device).newContext,
		NewLowPriorityQueue: (*Context).newLowPriorityQueue,
		DescribeBuffer:      (*Context).describeBuffer,
		HasCommandBuffers:   (*Device).hasCommandBuffers,
		Record:              (*Queue).recordLaunch,
		Finalise:            (*Queue).finalise,
		Replay:              (*Queue).replay,
		Release:             (*Queue).releaseCommandBuffer,
	}
}
