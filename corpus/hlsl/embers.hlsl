// Sparks from a fire: one pass launches, moves, cools and projects them.
#include "include/colour.hlsli"
#include "include/ember_data.hlsli"
#include "include/noise.hlsli"
#include "include/obstacles.hlsli"

#ifndef BIN_INTO_TILES
#define BIN_INTO_TILES 1
#endif

static const float3 Gravity = float3(0.0, -9.81, 0.0);
static const float DimmestKelvin = 790.0;
static const float Emissivity = 3.1e-10;

groupshared float groupGlow[EMBER_GROUP_SIZE];

void Launch(inout Ember ember)
{
    Hearth hearth = hearths[ember.hearthIndex];
    if (UnitRandom(ember.randomSeed) > hearth.sparkChance * stepSeconds)
        return;
    float vigour = 0.6 + 0.8 * UnitRandom(ember.randomSeed);
    ember.worldPosition = hearth.mouth;
    ember.velocity = RandomInCone(ember.randomSeed, hearth.openness) * hearth.launchSpeed * vigour;
    ember.kelvin = hearth.flameKelvin;
    ember.radius = 0.0021 / vigour;
    ember.secondsLeft = hearth.meanLifetime * vigour;
    ember.stateFlags = vigour > 1.3 ? EMBER_ALIVE | EMBER_CASTS_LIGHT : EMBER_ALIVE;
}

float3 Acceleration(Ember ember)
{
    float3 air = windVelocity;
#if NOISE_OCTAVES > 0
    air += Swirl(ember.worldPosition * 0.8 + elapsedSeconds * 0.21) * swirlStrength;
#endif
    float3 slip = air - ember.velocity;
    float lift = saturate((ember.kelvin - ambientKelvin) / 1450.0);
    return Gravity * (1.0 - 1.15 * lift) + slip * length(slip) * 0.0009 / ember.radius;
}

// A midpoint step, since drag makes a plain one overshoot.
void Move(inout Ember ember)
{
    Ember halfway = ember;
    halfway.velocity += Acceleration(ember) * stepSeconds * 0.5;
    halfway.worldPosition += ember.velocity * stepSeconds * 0.5;
    ember.velocity += Acceleration(halfway) * stepSeconds;
    ember.worldPosition += halfway.velocity * stepSeconds;
}

void Cool(inout Ember ember)
{
    float radiated = Emissivity * pow(ember.kelvin, 4);
    float carriedOff = 0.37 * length(ember.velocity - windVelocity) * (ember.kelvin - ambientKelvin);
    ember.kelvin = max(ambientKelvin, ember.kelvin - (radiated + carriedOff) * stepSeconds);
    ember.secondsLeft -= stepSeconds;
    if (ember.secondsLeft <= 0.0 || ember.kelvin < DimmestKelvin)
        ember.stateFlags = 0;
}

float3 GlowOf(float kelvin)
{
    float heat = saturate((kelvin - DimmestKelvin) / 1700.0);
    float3 tint;
    switch ((uint)(heat * 2.99))
    {
    case 0:
        tint = float3(0.83, 0.09, 0.0);
        break;
    case 1:
        tint = float3(1.0, 0.41, 0.03);
        break;
    default:
        tint = float3(1.0, 0.78, 0.37);
        break;
    }
    return tint * SQUARED(heat) * 23.0;
}

float3 ToView(float3 place)
{
    float4 whole = float4(place, 1.0);
    return float3(dot(viewRows[0], whole), dot(viewRows[1], whole), dot(viewRows[2], whole));
}

bool Project(Ember ember, float exposure, out GlowSprite sprite)
{
    float3 seen = ToView(ember.worldPosition);
    float scale = focalLength / max(seen.z, 0.05);
    sprite.screenCentre = seen.xy * scale + screenExtent * 0.5;
    sprite.screenRadius = max(ember.radius * scale, 0.7);
    sprite.packedGlow = PackColour(Tonemap(GlowOf(ember.kelvin) * exposure, 9.5));
    return seen.z > 0.05 && all(abs(seen.xy * scale) < screenExtent * 0.55);
}

#if BIN_INTO_TILES
// The first and the last tile that a sprite touches, a byte for each coordinate.
uint TileSpan(GlowSprite sprite, bool isVisible, uint hiddenTile)
{
    int2x2 corners;
    corners[0] = (int2)((sprite.screenCentre - sprite.screenRadius) / TILE_SIDE);
    corners[1] = (int2)((sprite.screenCentre + sprite.screenRadius) / TILE_SIDE);
    if (!isVisible)
        corners = hiddenTile;
    uint2 first = (uint2)clamp(corners[0], 0, 255);
    uint2 last = (uint2)clamp(corners[1], 0, 255);
    return first.x | first.y << 8 | last.x << 16 | last.y << 24;
}
#endif

// A crowd of sparks is dimmed as a whole, so that it does not wash out.
float GroupExposure(uint lane, float ownGlow)
{
    groupGlow[lane] = ownGlow;
    GroupMemoryBarrierWithGroupSync();
    for (uint stride = EMBER_GROUP_SIZE / 2; stride > 0; stride >>= 1)
    {
        if (lane < stride)
            groupGlow[lane] += groupGlow[lane + stride];
        GroupMemoryBarrierWithGroupSync();
    }
    return rsqrt(1.0 + groupGlow[0] / 310.0);
}

[numthreads(EMBER_GROUP_SIZE, 1, 1)]
void StepEmbers(uint3 thread : SV_DispatchThreadID, uint lane : SV_GroupIndex)
{
    uint slot = min(thread.x, emberCount - 1);
    Ember ember = embers[slot];
    if (!HAS_FLAG(ember, EMBER_ALIVE))
    {
        Launch(ember);
    }
    else
    {
        if (!HAS_FLAG(ember, EMBER_RESTING))
        {
            Move(ember);
            Collide(ember);
        }
        Cool(ember);
    }

    float ownGlow = HAS_FLAG(ember, EMBER_CASTS_LIGHT) ? Luminance(GlowOf(ember.kelvin)) : 0.0;
    float exposure = GroupExposure(lane, ownGlow);
    if (thread.x >= emberCount)
        return;

    GlowSprite sprite;
    bool isVisible = Project(ember, exposure, sprite) && HAS_FLAG(ember, EMBER_ALIVE);
    embers[slot] = ember;
    glowSprites[slot] = sprite;
#if BIN_INTO_TILES
    tileSpans[slot] = TileSpan(sprite, isVisible, emberCount);
#endif
}
