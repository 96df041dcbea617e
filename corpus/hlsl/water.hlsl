// Shades water. The sample has to stay outside the branch, since it needs its neighbours.
#include "include/colour.hlsli"

Texture2D<float4> foamTexture : register(t0);
SamplerState foamSampler : register(s1);

float4 ShadeWater(float2 surface : TEXCOORD0, float depth : TEXCOORD1) : SV_Target
{
    float2 drift = surface * 3.5 + float2(0.13, 0.07) * depth;
    float4 foam = foamTexture.Sample(foamSampler, drift);
    float4 colour = float4(0.02, 0.11, 0.19, 1.0) * saturate(depth);
    if (depth < 0.35)
        colour += foam * Luminance(foam.rgb);
    return colour;
}
