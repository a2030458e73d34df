// small_steps.cl as a launch of its own, with one work-group.

DECLARE_PACK(SMALL_STEPS_LIST)
kernel void combined_steps(PARAMETERS(SMALL_STEPS_LIST)) {
    local float4 scratch[GROUP];
    RUN_SMALL_STEPS(scratch)
}
