// Decides how many blades each tuft of grass gets, and packs the tufts of a wave into one range of
// the blade buffer.

struct Tuft {
    float2 root;
    float height;
    uint species;
};

struct BladeRange {
    uint first;
    uint count;
};

cbuffer Meadow : register(b0) {
    float2 cameraGround;
    float fadeDistance;
    uint mostBlades;
};

StructuredBuffer<Tuft> Tufts : register(t1);
StructuredBuffer<uint> SpeciesDensity : register(t2);
RWStructuredBuffer<BladeRange> Ranges : register(u3);
RWStructuredBuffer<uint> BladesOfWave : register(u4);

static const uint TuftsOfGroup = 32;

uint DetailLevel(Tuft tuft) {
    float2 away = abs(tuft.root - cameraGround);
    float distance = max(away.x, away.y);
    uint level = 0;
    for (float edge = fadeDistance; level < 3 && distance > edge; edge *= 2) {
        level++;
    }
    return level;
}

uint BladeCount(Tuft tuft) {
    if (tuft.height <= 0) {
        return 0;
    }
    uint dense = SpeciesDensity[tuft.species & 15];
    return min(dense >> DetailLevel(tuft), mostBlades);
}

[numthreads(TuftsOfGroup, 1, 1)]
void PackBlades(uint3 thread : SV_DispatchThreadID) {
    uint count = BladeCount(Tufts[thread.x]);
    uint before = WavePrefixSum(count);
    uint total = WaveActiveSum(count);
    uint wave = thread.x / WaveGetLaneCount();

    BladeRange range;
    range.first = wave * WaveGetLaneCount() * mostBlades + before;
    range.count = count;
    Ranges[thread.x] = range;
    if (WaveIsFirstLane()) {
        BladesOfWave[wave] = total;
    }
}
