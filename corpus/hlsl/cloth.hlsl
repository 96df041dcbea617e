// One step of a cloth simulation.
#include "include/colour.hlsli"

cbuffer ClothSettings : register(b0)
{
    float springStiffness;
    float restLength;
    uint rowLength;
};

StructuredBuffer<float4> knotPositions : register(t1);
RWStructuredBuffer<float4> knotForces : register(u2);

float SpringTension(float stretch)
{
    return springStiffness * pow(stretch / restLength, 3);
}

[numthreads(64, 1, 1)]
void RelaxCloth(uint3 thread : SV_DispatchThreadID)
{
    float4 here = knotPositions[thread.x];
    float4 force = 0;
    for (uint step = 1; step < 3; ++step)
    {
        float4 offset = knotPositions[thread.x + step * rowLength] - here;
        force += offset * SpringTension(dot(offset, offset));
    }
    knotForces[thread.x] = force;
}
