// Lights a row of lanterns. It uses most of what Slang adds to HLSL, across three files.
import optics.thin_lens;

[__AttributeUsage(_AttributeTargets.Var)]
struct TweakableAttribute { float ceiling; };

enum Weather { Drizzle, Gale, None }

namespace quay.fittings {
  struct Wick : IGlow {
    typealias Sheen = float;
    float soot;
    __init(float burnt) { soot = burnt; }
    Sheen glimmer() { return 1 - soot; }
    property dimness : float { get { return soot * 2; } set { soot = newValue / 2; } }
    __subscript(int strand) -> float { get { return soot + strand; } }
  }
}
using namespace quay.fittings;

extension quay.fittings.Wick : IComparable {
  bool equals(This rival) { return soot == rival.soot; }
  bool lessThan(This rival) { return soot < rival.soot; }
  bool lessThanOrEquals(This rival) { return soot <= rival.soot; }
}

func brightest<Flame, let Tally : int>(flames : Flame[Tally]) -> Flame.Sheen where Flame : IGlow {
  return flames[Tally - 1].glimmer();
}

Optional<float> gust(Weather forecast) {
  if (forecast == Weather.None) return none;
  return 4.0;
}

[Differentiable]
float compute(float draught) { return draught * draught; }

[Tweakable(8.0)] uniform float oilLevel;
RWStructuredBuffer<float> lanterns;

[shader("compute")]
[numthreads(4, 1, 1)]
void kindle(uint3 post : SV_DispatchThreadID) {
  var taper = Wick(oilLevel);
  taper.dimness = taper[1];
  Wick pair[2] = { taper, Wick(0.5) };
  let tally : uint = spirv_asm { %doubled : $$uint = OpIAdd $(post.x) $(post.x); OpCopyObject $$uint result %doubled };
  let fade = (float ember) => ember * 0.25;
  rounds: for (uint lap = 0; lap < tally; lap++) {
    if (let squall = gust(Weather.Gale)) lanterns[lap] = fade(squall);
    if (pair[0] < pair[1]) break rounds;
  }
  defer lanterns[1] = fwd_diff(compute)(diffPair(oilLevel, 1.0)).d;
  lanterns[post.x] = focalPower(brightest(pair));
}
