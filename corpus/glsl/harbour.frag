#version 460
#extension GL_EXT_nonuniform_qualifier : require
precision mediump float;

layout(early_fragment_tests) in;
layout(location = 0) in Livery { vec2 stripe; flat int line; } livery;
layout(set = 1, binding = 0) uniform sampler2D pennants[];
layout(std140, binding = 1) uniform Tide { vec4 brine; float slack; } tide;
layout(location = 0) out highp vec4 paintwork;

float saturate(float wash) { return clamp(wash, 0.0, 1.0); }

void main() {
  vec4 pennant = texture(pennants[nonuniformEXT(livery.line)], livery.stripe);
  if ((pennant.a < 0.5) ^^ (tide.slack > 1.0)) discard;
  paintwork = sinh(pennant * tide.brine) * saturate(tide.slack);
}
