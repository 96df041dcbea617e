#version 460 core
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : enable

// Moors a boat. harbour.frag paints it.
layout(buffer_reference) buffer Bollard;
layout(buffer_reference, std430) readonly buffer Bollard { vec4 anchorage; Bollard nextBollard; };
layout(push_constant) uniform Berth { Bollard firstBollard; mat3x4 heave; };
layout(constant_id = 3) const int ropeCount = 2;

layout(location = 0) in vec3 keel;
layout(location = 0) out Livery { vec2 stripe; flat int line; } livery;
out gl_PerVertex { vec4 gl_Position; };
invariant gl_Position;

void main() {
  Bollard cleat = firstBollard;
  [[unroll]] for (int rope = 0; rope < ropeCount; rope++) cleat = cleat.nextBollard;
  float[2] half2 = float[](0.25, 0.5);
  gl_Position = heave * keel + cleat.anchorage;
  livery.stripe = keel.st * half2[half2.length() - 1];
  livery.line = gl_VertexIndex;
}
