// Quantises the two ends of a colour ramp.
#include "include/colour.hlsli"

struct RampBlock
{
    float3 darkEnd;
    float3 lightEnd;
    uint droppedBits;
};

StructuredBuffer<RampBlock> rampBlocks : register(t0);
RWStructuredBuffer<uint> packedRamps : register(u1);

void Quantise(inout int2x3 ends, uint droppedBits)
{
    for (uint side = 0; side < 2; ++side)
        ends[side] = clamp(ends[side], 0, 1023);
    if (droppedBits > 9)
        ends = droppedBits;
    else
        ends = ends << 1;
}

[numthreads(32, 1, 1)]
void PackRamps(uint3 thread : SV_DispatchThreadID)
{
    RampBlock block = rampBlocks[thread.x];
    int2x3 ends;
    ends[0] = (int3)(Tonemap(block.darkEnd, 4.0) * 1023.0);
    ends[1] = (int3)(Tonemap(block.lightEnd, 4.0) * 1023.0);
    Quantise(ends, block.droppedBits);
    packedRamps[thread.x] = ends[0].x ^ ends[1].y << 10;
}
