#version 450
// Ripples on a height field.
layout(local_size_x = 64) in;

layout(std430, binding = 0) buffer HeightField { float heights[]; };
layout(binding = 1) uniform RippleSettings { float dampingFactor; uint fieldWidth; } settings;

float neighbourMean(uint cell) {
    float total = 0.0;
    for (uint side = 0u; side < 2u; ++side)
        total += heights[cell + side * settings.fieldWidth];
    return total * 0.5;
}

void main() {
    uint cell = gl_GlobalInvocationID.x;
    float wave = neighbourMean(cell) * 2.0 - heights[cell];
    heights[cell] = tanh(wave * settings.dampingFactor);
}
