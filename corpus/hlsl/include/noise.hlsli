// Hashes, random numbers and the noise that stirs the embers.
#ifndef EMBERS_NOISE_HLSLI
#define EMBERS_NOISE_HLSLI

#ifndef NOISE_OCTAVES
#define NOISE_OCTAVES 3
#endif

#define FULL_TURN 6.2831853
#define EASE(part) ((part) * (part) * (3.0 - 2.0 * (part)))

uint Scramble(uint seed)
{
    seed = (seed ^ (seed >> 15)) * 739982445u;
    seed = (seed ^ (seed >> 12)) * 695872825u;
    return seed ^ (seed >> 15);
}

float UnitRandom(inout uint seed)
{
    seed = Scramble(seed + 40503u);
    return (seed >> 8) / 16777216.0;
}

float3 RandomInCone(inout uint seed, float openness)
{
    float around = UnitRandom(seed) * FULL_TURN;
    float height = 1.0 - UnitRandom(seed) * openness;
    float ring = sqrt(saturate(1.0 - height * height));
    return float3(cos(around) * ring, height, sin(around) * ring);
}

float LatticeValue(int3 corner)
{
    uint mixed = Scramble(corner.x * 7919 + corner.y * 104729 + corner.z * 1299709);
    return (mixed & 65535) / 32767.5 - 1.0;
}

float SmoothNoise(float3 place)
{
    int3 cell = (int3)floor(place);
    float3 blend = EASE(frac(place));
    float total = 0.0;
    for (int corner = 0; corner < 8; ++corner)
    {
        int3 side = int3(corner & 1, (corner >> 1) & 1, corner >> 2);
        float3 nearness = lerp(1.0 - blend, blend, (float3)side);
        total += LatticeValue(cell + side) * nearness.x * nearness.y * nearness.z;
    }
    return total;
}

float LayeredNoise(float3 place)
{
    float total = 0.0;
    float strength = 0.57;
    [unroll]
    for (int octave = 0; octave < NOISE_OCTAVES; ++octave)
    {
        total += SmoothNoise(place) * strength;
        place = place * 2.03 + 17.1;
        strength *= 0.47;
    }
    return total;
}

// The curl of a noise field has no sinks, so embers swirl without clumping.
float3 Swirl(float3 place)
{
    const float nudge = 0.035;
    float centre = LayeredNoise(place);
    float3 slope = float3(LayeredNoise(place + float3(nudge, 0, 0)),
                          LayeredNoise(place + float3(0, nudge, 0)),
                          LayeredNoise(place + float3(0, 0, nudge))) - centre;
    return cross(slope / nudge, float3(0.31, 0.89, 0.33));
}

#endif
