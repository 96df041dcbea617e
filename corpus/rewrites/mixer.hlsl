// Every workaround's rewrite applies here, beside code that a careless one would change.
struct Sample { float2 level; uint tag; };
struct Bank { RWBuffer<float4> sink; };

StructuredBuffer<float4> inputs : register(t0);
StructuredBuffer<Sample> samples : register(t1);
RWStructuredBuffer<float4> outputs : register(u2);
RWStructuredBuffer<Sample> copies : register(u3);
RWByteAddressBuffer words : register(u4);
RWBuffer<float4> spare : register(u5);
RWBuffer<float4> other : register(u6);
RWStructuredBuffer<float> forgotten;

static uint calls;
static float gain = 2.0;

uint Next() { calls += 1; return calls; }
float Unused(float x) { return x * 3.0; }
float Twice(float x) { return x + x; }
int Whole(float x) { return x; }
float Bumped(float x) { x += 1.0; gain *= 0.5; return x * gain; }
void Swap(inout float a, inout float b) { float kept = a; a = b; b = kept; }
void Split(float x, out float low, out float high) { low = x - 1.0; high = x + low; }
float Clipped(float x) { if (x > 1.0) return 1.0; return x; }
void Emit(RWBuffer<float4> target, uint at, float4 value) { at += 1; target[at] = value; }

[numthreads(2, 1, 1)]
void main(uint lane : SV_GroupIndex)
{
    uint base = lane * 32;
    float4 v = frac(inputs[lane]) + 0.25;
    float4 w = frac(inputs[lane + 2].wzyx) + 0.5;
    uint pick = samples[lane].tag % 2;
    float idle = v.x;
    float edge = w.z;

    float2x2 spread = edge;
    int3 wide = pick + 1;
    float3 listed = { v.x, w.yz };
    outputs[base + 0] = float4(spread[1], wide.z, listed.z);
    outputs[base + 1] = lerp(v, w, 0.25) + pow(v, 3) + pow(w, v) + saturate(v - w) + mad(v, w, v);
    outputs[base + 2] = float4(dot(v, w), length(v.xyz), distance(v.xy, w.xy), all(v > w) + 2 * any(v > w));
    outputs[base + 3] = float4(cross(v.xyz, w.xyz) + reflect(v.xyz, normalize(w.xyz)), step(v.x, w.x));
    outputs[base + 4] = exp(v) + log(w) + rsqrt(v) + rcp(w) + ceil(v * 3.3) + degrees(v) + clamp(v, 0.4, 0.9);
    half narrow = (half)0.5;
    outputs[base + 5] = float4(sqrt(narrow * narrow), min(wide.x, 1), abs(wide.y - 5), Whole(v.x * 7.3));

    // Effects and their order.
    float first = Next() * 10.0;
    float second = Bumped(first) + 1.0;
    outputs[base + 6] = float4(first, second, gain, Twice(Next()));
    uint count = 0;
    float guarded = pick > 0 ? v.x : w.x;
    outputs[base + 7 + count++] = guarded + Twice(v.y + w.y) + Clipped(v.z + w.z);
    outputs[base + 7 + count] = pick;

    // Parts that depend on each other.
    float4 turned = v;
    turned = turned.yzwx;
    turned.xy = turned.yx * w.xy;
    Swap(turned.z, turned.w);
    Split(turned.x, turned.x, turned.y);
    float2 pair;
    sincos(v.xy, pair, turned.zw);
    outputs[base + 9] = turned + pair.xyxy;
    uint2 indices = uint2(1, 0);
    float a, b;
    a = b = indices.x + v.x;
    a -= b - w.x;
    a /= w.y * w.z;
    outputs[base + 10] = float4(a, b, indices);

    Sample sample_ = samples[lane];
    sample_.level = v.xy;
    copies[lane] = sample_;
    words.Store3(lane * 32, asuint(v.xyz));
    words.Store2(lane * 32 + 16, words.Load2(lane * 32 + 4) >> 9);

    // Varying indices, branches and loops.
    float2x3 rows;
    rows[0] = v.xyz;
    rows[1] = w.xyz;
    rows[pick] = rows[1 - pick] * 2.0;
    float table[2] = { v.w, w.w };
    table[pick] += 1.0;
    outputs[base + 11] = float4(rows[0] + rows[1], table[1 - pick] + v[pick]);
    float chosen;
    if (pick == 0) chosen = 1; else chosen = w.y;
    outputs[base + 12] = chosen;
    if (pick == 0) { pick = 1; chosen = 5.0; } else { chosen = 7.0; }
    outputs[base + 13] = chosen + pick;
    [unroll] for (uint i = 0; i < 3; i++) { float gain = i * v.x; outputs[base + 14 + i] = gain; }
    for (int j = 0; j < 4; j++) { if (j == 2) break; outputs[base + 18 + j] = j - 1; }

    // Aliases of resources.
    RWBuffer<float4> target = other;
    target[base + 22] = v;
    target = spare;
    target[base] = w;
    Bank bank;
    bank.sink = spare;
    bank.sink[base + 1] = v * w;
    Emit(spare, base + 1, v - w);
    spare[base + 3] = base;
}
