#version 450
// The GLSL forms of the workarounds' rewrites.
layout(local_size_x = 2) in;
struct Sample { vec2 level; uint tag; };
layout(binding = 0) readonly buffer Inputs { vec4 inputs[]; };
layout(binding = 1) buffer Outputs { vec4 outputs[]; };
layout(binding = 2) buffer Samples { Sample samples[]; };

uint calls = 0u;
uint next() { calls += 1u; return calls; }
float twice(float x) { return x + x; }
void split(float x, out float low, out float high) { low = x - 1.0; high = x + low; }

void main()
{
    uint lane = gl_LocalInvocationIndex;
    uint base = lane * 16u;
    vec4 v = fract(inputs[lane]) + 0.25;
    vec4 w = fract(inputs[lane + 2u].wzyx) + 0.5;
    uint pick = samples[lane].tag % 2u;
    float widened = pick;
    mat2 scaled = mat2(v.x);
    outputs[base] = mix(v, w, 0.25) + pow(v, w) + pow(v.x, 3.0) + clamp(v, 0.4, 0.9) + inversesqrt(w);
    outputs[base + 1u] = vec4(scaled * mat2(w) * v.xy, dot(v, w), length(v.xyz) + widened);
    outputs[base + 2u] = vec4(twice(float(next())), v == w ? 1.0 : v[pick], float(all(lessThan(v, w))), mod(-v.x, w.x));
    vec4 turned = v;
    turned = turned.yzwx;
    split(turned.x, turned.x, turned.y);
    float whole;
    turned.z = modf(w.x * 5.0, whole);
    turned.w += whole;
    outputs[base + 3u] = turned;
    Sample own = samples[lane];
    own.level = v.xy;
    samples[lane] = own;
    float chosen;
    if (pick == 0u) chosen = v.x; else chosen = w.y;
    outputs[base + 4u] = vec4(chosen);
    for (uint i = 0u; i < 3u; i++) outputs[base + 5u + i] = v * float(i);
}
