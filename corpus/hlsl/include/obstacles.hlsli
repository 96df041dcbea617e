// Embers bounce off rounded boxes.
#pragma once
#include "ember_data.hlsli"

static const float RestingSpeed = 0.045;

float DistanceTo(Obstacle box, float3 place)
{
    float3 outside = abs(place - box.centre) - box.halfExtent;
    float deepest = max(outside.x, max(outside.y, outside.z));
    return length(max(outside, 0.0)) + min(deepest, 0.0) - box.rounding;
}

float3 SurfaceNormal(Obstacle box, float3 place)
{
    float2 nudge = float2(0.004, 0.0);
    return normalize(float3(DistanceTo(box, place + nudge.xyy) - DistanceTo(box, place - nudge.xyy),
                            DistanceTo(box, place + nudge.yxy) - DistanceTo(box, place - nudge.yxy),
                            DistanceTo(box, place + nudge.yyx) - DistanceTo(box, place - nudge.yyx)));
}

void Collide(inout Ember ember)
{
    uint count = min(obstacleCount, (uint)MAX_OBSTACLES);
    [loop]
    for (uint which = 0; which < count; ++which)
    {
        Obstacle box = obstacles[which];
        float gap = DistanceTo(box, ember.worldPosition) - ember.radius;
        if (gap >= 0.0)
            continue;
        float3 away = SurfaceNormal(box, ember.worldPosition);
        float approach = min(dot(ember.velocity, away), 0.0);
        ember.worldPosition -= away * gap;
        ember.velocity -= away * approach * (1.0 + box.bounciness);
        ember.kelvin = lerp(ember.kelvin, ambientKelvin, 0.18);
        if (length(ember.velocity) < RestingSpeed && away.y > 0.7)
        {
            ember.stateFlags |= EMBER_RESTING;
            break;
        }
    }
}
