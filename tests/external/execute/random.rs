//! The interpreter against lavapipe, on seeded random programs.
//!
//! The programs are GLSL without undefined behaviour in their control flow. Whatever the interpreter
//! calls defined, it must have computed as the device does. `SHADERBUG_PROGRAMS` raises their number.

use std::fmt::Write;

use crate::common::Scratch;

const PROGRAMS: u64 = 10;
const THREADS: usize = 8;
const STATEMENTS: usize = 40;

/// Each type's letter and name, and the forms of its expressions. In those, `$` and a letter stand
/// for an expression of that type. An integer is never computed from a float that may be rounded.
const TYPES: [(char, &str, &str); 9] = [
    (
        'b',
        "bool",
        "!$b; ($b && $b); ($b || $b); ($b != $b); $u < $u; $i >= $i; $i == $i; $l > $l; \
        any(lessThan($U, $U)); all(notEqual($U, $U)); ($u & 1u) == 0u; float($i >> 20) <= 2.5",
    ),
    (
        'u',
        "uint",
        "$u + $u; $u - $u; $u * $u; $u / ($u | 1u); $u % ($u | 1u); $u & $u; $u ^ $u; ~$u; \
        $u << ($u & 31u); $u >> ($u & 31u); uint($i); uint($b); uint($l >> 13); min($u, $u); clamp($u, 3u, 900u); \
        bitfieldReverse($u); bitfieldExtract($u, $i & 15, $i & 15); bitfieldInsert($u, $u, $i & 15, $i & 15); \
        $U[$u & 3u]; ($b ? $u : $u); table[$u & 3u]; pair.second[$u & 1u]; carried($u, $u); high($u, $u); \
        packHalf2x16(vec2($u & 255u, $i >> 24)); uint(uint16_t($u) * uint16_t($u)); uint(uint8_t($u) + uint8_t(200)); \
        unpackUint2x32($l).y; inputs[$u & 63u]; early($u, $u); floatBitsToUint(float($u & 0xffffu))",
    ),
    (
        'i',
        "int",
        "($i >> 2) + ($i >> 2); ($i >> 2) - ($i >> 2); ($i >> 17) * ($i >> 17); -($i >> 1); \
        $i / ($i & 255 | 1); ($i & 0xffff) % ($i & 255 | 1); $i >> ($u & 31u); $i | $i; int($u); abs($i >> 1); sign($i); \
        max($i, $i); clamp($i, -70, 9); bitCount($u); findLSB($i); findMSB($i); findMSB($u); \
        bitfieldExtract($i, $i & 15, $i & 15); int(int16_t($i) >> 3); int(int8_t($i)); pair.first; \
        int(float($i >> 12) * 0.25); int(roundEven(float($i >> 12) * 0.5)); int(int64_t($i) * int64_t($i) >> 32)",
    ),
    (
        'l',
        "uint64_t",
        "$l + $l; $l * $l; $l / ($l | 1ul); $l % ($l | 1ul); $l << ($u & 63u); $l >> ($u & 63u); \
        uint64_t($u); uint64_t(int64_t($i)); packUint2x32($U.zx); max($l, $l); ~$l",
    ),
    (
        'U',
        "uvec4",
        "$U + $U; $U * $u; $U.wzxy; uvec4($u, $U.yz, $u); $U >> ($U & 31u); max($U, $U); \
        mix($U, $U, lessThan($U, $U)); uvec4(bitCount($U)); uvec4(equal($U & 1u, uvec4(0)))",
    ),
    (
        'f',
        "float",
        "$f + $f; $f - $f; $f * $f; $f / (abs($f) + 1.0); -$f; float($i >> 24); float($u & 255u) / 16.0; \
        min($f, $f); clamp($f, -2.0, 3.0); mix($f, $f, 0.25); fma($f, $f, $f); sqrt(abs($f)); inversesqrt(abs($f) + 1.0); \
        sin($f); cos($f); atan($f); atan($f, abs($f) + 0.5); asin(clamp($f, -0.9, 0.9)); exp(min($f, 3.0)); \
        exp2(min($f, 4.0)); log(abs($f) + 0.5); pow(abs($f) + 0.5, 1.5); tanh(clamp($f, -4.0, 4.0)); floor($f); fract($f); \
        mod($f, 1.75); step($f, $f); smoothstep(-1.0, 2.0, $f); sign($f); ldexp($f, $i & 3); dot($F, $F); length($F); \
        distance($F, $F); $F[$u & 3u]; determinant($M); $M[$u & 1u][$u & 1u]; ($b ? $f : $f); float($d); \
        float(float16_t(clamp($f, -9.0, 9.0)) * float16_t(0.3)); unpackHalf2x16($u & 0x3fff3fffu).y",
    ),
    (
        'd',
        "double",
        "$d + $d; $d * $d; $d / (abs($d) + 1.0); double($f); double($i); sqrt(abs($d)); max($d, $d)",
    ),
    (
        'F',
        "vec4",
        "$F + $F; $F * $f; $F.yxwz; vec4($f, $f, $F.xw); normalize(abs($F) + 1.0); reflect($F, $F); \
        vec4(cross($F.xyz, $F.wzy), $f); vec4($M * $F.xy, $F.zw * $M); unpackUnorm4x8($u); unpackSnorm4x8($u); \
        mix($F, $F, lessThan($U, $U)); rows * $F.xyz; $F * mat4(columns); faceforward($F, $F, $F)",
    ),
    (
        'M',
        "mat2",
        "$M * $M; $M + $M; $M * $f; transpose($M); mat2($F); outerProduct($F.xy, $F.zw); \
        matrixCompMult($M, $M); mat2(rows)",
    ),
];

/// The operations on waves, which stand only where every thread runs.
const WAVES: &str = "subgroupAdd($u); subgroupExclusiveAdd($u); subgroupInclusiveMul($u); subgroupMin($u); \
    uint(subgroupMax($i)); subgroupXor($u); subgroupInclusiveOr($u); subgroupExclusiveAnd($u); subgroupBallot($b).x; \
    subgroupBroadcastFirst($u); subgroupBroadcast($u, 2u); subgroupShuffle($u, $u & 3u); subgroupShuffleXor($u, 1u); \
    subgroupQuadSwapDiagonal($u); subgroupQuadBroadcast($u, 1u); uint(subgroupAny($b)); uint(subgroupAllEqual($b)); \
    subgroupBallotExclusiveBitCount(subgroupBallot($b)); uint(subgroupElect()); subgroupClusteredAdd($u, 2u)";

const HEAD: &str = "
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer Inputs { uint inputs[64]; float floats[64]; };
layout(binding = 1) uniform Matrices { layout(row_major) mat3x4 rows; mat3 columns; };
layout(binding = 2) buffer Integers { uint total; uint integers[]; };
layout(binding = 3) buffer Reals { float reals[]; };
struct Pair { int first; uvec2 second; };
shared uint exchanged[8];
uint carried(uint x, uint y) { uint carry; return uaddCarry(x, y, carry) ^ carry; }
uint high(uint x, uint y) { uint upper, lower; umulExtended(x, y, upper, lower); return upper; }
uint early(uint x, uint y) { for (uint n = 0u; n < 3u; n++) { if ((x >> n & 1u) == 1u) return y + n; } return x; }
void swap(inout uint x, inout uint y) { uint kept = x; x = y; y = kept; }
void main() {
uint thread = gl_LocalInvocationIndex;
uint u0 = inputs[thread], u1 = inputs[thread + 8u] * 2654435761u, table[4] = uint[](u0, 5u, u1, thread);
int i0 = int(inputs[thread + 16u]), i1 = int(u1 ^ u1 << 7);
bool b0 = u0 > u1, b1 = (thread & 2u) == 0u;
uint64_t l0 = uint64_t(u1) << 20, l1 = u0;
uvec4 U0 = uvec4(u0, u1, i0, i1), U1 = U0.wzyx * 3u;
float f0 = floats[thread], f1 = floats[thread + 8u];
double d0 = f0, d1 = 0.1lf;
vec4 F0 = vec4(f0, f1, 0.5, -2.0), F1 = rows[1];
mat2 M0 = mat2(F0), M1 = mat2(columns);
Pair pair = Pair(i1, U0.xy);
";

struct Generator {
    random: fastrand::Rng,
    loops: usize,
}

impl Generator {
    fn expand(&mut self, forms: &str, depth: usize) -> String {
        let form = self.random.choice(Vec::from_iter(forms.split(';'))).unwrap();
        let mut parts = form.trim().split('$');
        let mut text = parts.next().unwrap().to_owned();
        for part in parts {
            text += &self.expression(part.chars().next().unwrap(), depth);
            text += &part[1..];
        }
        text
    }

    fn expression(&mut self, letter: char, depth: usize) -> String {
        if depth == 0 || self.random.u8(..4) == 0 {
            return format!("{letter}{}", self.random.u8(..2));
        }
        let (.., forms) = TYPES.into_iter().find(|(own, ..)| *own == letter).unwrap();
        format!("({})", self.expand(forms, depth - 1))
    }

    fn block(&mut self, depth: usize) -> String {
        (0..self.random.u8(1..3)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        match self.random.u8(..if depth == 0 { 5 } else { 9 }) {
            0 => {
                let forms = "table[$u & 3u] = $u; U0[$u & 3u] = $u; U1.zx = $U.xy; swap(u0, table[u1 & 3u]); \
                    pair = Pair($i, $U.zw); pair.second.y ^= $u; atomicAdd(total, $u)";
                self.expand(forms, 1) + ";\n"
            }
            1..5 => {
                // Floats would grow without bound, so only the top level computes them.
                let letter = self.random.choice(['b', 'u', 'u', 'i', 'i', 'l', 'U']).unwrap();
                format!("{letter}{} = {};\n", self.random.u8(..2), self.expression(letter, 2))
            }
            5 | 6 => {
                let condition = self.expression('b', 1);
                format!(
                    "if ({condition}) {{\n{}}} else {{\n{}}}\n",
                    self.block(depth - 1),
                    self.block(depth - 1)
                )
            }
            7 => {
                self.loops += 1;
                let (counter, jump) =
                    (format!("n{}", self.loops), self.expand("if ($b) break; if ($b) continue", 1));
                format!(
                    "for (uint {counter} = {} & 3u; {counter} < 4u; {counter}++) {{\n{}{jump};\nu1 += {counter};\n}}\n",
                    self.expression('u', 1),
                    self.block(depth - 1)
                )
            }
            _ => {
                let selector = self.expression('u', 1);
                let [first, second, other] = [(); 3].map(|()| self.block(depth - 1));
                format!(
                    "switch ({selector} & 3u) {{\ncase 0u: {first}case 2u: {second}break;\ndefault: {other}}}\n"
                )
            }
        }
    }

    fn program(&mut self) -> String {
        let mut text =
            "#version 460\n#extension GL_EXT_shader_explicit_arithmetic_types : require\n"
                .to_owned();
        for kind in ["arithmetic", "ballot", "vote", "shuffle", "quad", "clustered"] {
            writeln!(text, "#extension GL_KHR_shader_subgroup_{kind} : require").unwrap();
        }
        text += HEAD;
        for number in 0..STATEMENTS {
            text += &self.statement(2);
            let place = format!("{} + thread", number * THREADS);
            let integer = match self.random.u8(..8) {
                0 | 1 => self.expand(WAVES, 1),
                2 => {
                    let (value, other) = (self.expression('u', 1), self.expression('u', 0));
                    writeln!(text, "barrier(); exchanged[thread] = {value}; barrier();").unwrap();
                    format!("exchanged[{other} & 7u]")
                }
                _ => self.expression('u', 2),
            };
            writeln!(text, "integers[{place}] = {integer};").unwrap();
            writeln!(text, "reals[{place}] = {};", self.expression('f', 3)).unwrap();
            // The integers would otherwise soon be all zeros.
            text += "u0 += inputs[u1 & 63u] * 2246822519u + thread; i1 ^= int(u0);\n";
        }
        text + "}\n"
    }
}

#[test]
fn the_interpreter_agrees_with_lavapipe_on_random_programs() {
    let scratch = Scratch::with_compilers();
    let count =
        std::env::var("SHADERBUG_PROGRAMS").map_or(PROGRAMS, |count| count.parse().unwrap());
    for seed in 0..count {
        let source = Generator { random: fastrand::Rng::with_seed(seed), loops: 0 }.program();
        scratch.write("a.comp", &source);
        scratch.sh("glslang -V --target-env vulkan1.2 a.comp -o a.spv").exits(0);
        // The optimiser brings in phis, and composites in place of variables.
        if seed % 2 == 1 {
            scratch.sh("spirv-opt -O a.spv -o a.spv").exits(0);
        }
        let ran = scratch.sh(format!("shaderbug run --json a.spv --fill {}", seed / 2 % 4 + 1));
        assert_eq!(ran.status, 0, "seed {seed}: {}{}\n{source}", ran.stdout, ran.stderr);
        let json = ran.json();
        let context = format!("seed {seed}: {}\n{source}", ran.stderr);
        assert!(json["checked"] == true && json["disputed"] == 0, "{context}");
        // A thread that the interpreter abandons would leave nothing to dispute.
        let defined = json["confirmed"].as_u64().unwrap() as usize;
        assert!(defined > 2 * STATEMENTS * THREADS * 3 / 4, "{defined} values, {context}");
    }
}
