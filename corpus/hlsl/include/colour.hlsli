// Colour helpers for the corpus shaders.
#pragma once

#define LUMA_WEIGHTS float3(0.2126, 0.7152, 0.0722)
#define SQUARED(value) ((value) * (value))

float Luminance(float3 colour)
{
    return dot(colour, LUMA_WEIGHTS);
}

float3 Tonemap(float3 colour, float whitePoint)
{
    float3 lifted = colour * (1.0 + colour / SQUARED(whitePoint));
    return lifted / (1.0 + colour);
}

uint PackColour(float3 colour)
{
    uint3 bytes = (uint3)(saturate(colour) * 255.0);
    return bytes.x | bytes.y << 8 | bytes.z << 16;
}
