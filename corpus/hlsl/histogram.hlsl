// Counts pixels by brightness, for automatic exposure.
#include "include/colour.hlsli"

#ifndef BIN_COUNT
#define BIN_COUNT 64
#endif

cbuffer ExposureSettings : register(b0)
{
    uint2 frameExtent;
    float darkestStop;
    float stopRange;
};

Texture2D<float4> sceneColour : register(t1);
RWByteAddressBuffer brightnessBins : register(u2);
RWStructuredBuffer<uint> previewPixels : register(u3);

uint BinOf(float3 colour)
{
    float brightness = Luminance(colour);
    if (brightness < 0.0037)
        return 0;
    float position = saturate((log2(brightness) - darkestStop) / stopRange);
    return (uint)(position * (BIN_COUNT - 2)) + 1;
}

[numthreads(8, 8, 1)]
void CountPixels(uint3 pixel : SV_DispatchThreadID)
{
    if (any(pixel.xy >= frameExtent))
        return;
    float3 colour = sceneColour[pixel.xy].rgb;
    previewPixels[pixel.y * frameExtent.x + pixel.x] = PackColour(Tonemap(colour, 11.2));

    uint earlierCount;
    brightnessBins.InterlockedAdd(BinOf(colour) * 4, 1, earlierCount);
}
