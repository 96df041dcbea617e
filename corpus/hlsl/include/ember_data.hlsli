// What the ember passes share with the engine.
#pragma once

#define EMBER_GROUP_SIZE 64
#define TILE_SIDE 32
#define MAX_OBSTACLES 12

#define EMBER_ALIVE (1u << 0)
#define EMBER_RESTING (1u << 1)
#define EMBER_CASTS_LIGHT (1u << 2)
#define HAS_FLAG(ember, flag) (((ember).stateFlags & (flag)) != 0)

#define READ_ONLY(Element, name, slot) StructuredBuffer<Element> name : register(t##slot)
#define READ_WRITE(Element, name, slot) RWStructuredBuffer<Element> name : register(u##slot)

struct Ember
{
    float3 worldPosition;
    float kelvin;
    float3 velocity;
    float radius;
    float secondsLeft;
    uint randomSeed;
    uint stateFlags;
    uint hearthIndex;
};

struct Hearth
{
    float3 mouth;
    float openness;
    float launchSpeed;
    float flameKelvin;
    float meanLifetime;
    float sparkChance;
};

struct Obstacle
{
    float3 centre;
    float rounding;
    float3 halfExtent;
    float bounciness;
};

struct GlowSprite
{
    float2 screenCentre;
    float screenRadius;
    uint packedGlow;
};

cbuffer EmberFrame : register(b0)
{
    float4 viewRows[3];
    float3 windVelocity;
    float stepSeconds;
    float2 screenExtent;
    float focalLength;
    float elapsedSeconds;
    float ambientKelvin;
    float swirlStrength;
    uint emberCount;
    uint obstacleCount;
};

READ_ONLY(Hearth, hearths, 1);
READ_ONLY(Obstacle, obstacles, 2);
READ_WRITE(Ember, embers, 3);
READ_WRITE(GlowSprite, glowSprites, 4);
READ_WRITE(uint, tileSpans, 5);
