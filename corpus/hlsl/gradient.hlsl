// Compiles everywhere.
#include "include/colour.hlsli"

RWStructuredBuffer<float> shades : register(u0);

[numthreads(8, 1, 1)]
void main(uint3 thread : SV_DispatchThreadID)
{
    shades[thread.x] = SQUARED(thread.x / 7.0);
}
