//! A wrong result as a test of llvm/offload-test-suite: the shader, its pipeline in YAML, and the
//! reference's results as what is expected.

mod bindings;
mod pipeline;

use std::collections::BTreeSet;

use execution::{Budget, Class, Kind, Numeric, Program, Resource, Slot, Stage, interpret};
use oracles::command::{Command, Purpose};

use self::bindings::Bound;
use self::pipeline::Pipeline;
use super::buffers;
use super::wrong::WrongResult;
use crate::case::{Case, Format, Layout};

/// The shader model for commands that name none which the test could use.
const SHADER_MODEL: &str = "6_5";
/// The flags that change what a shader means, or where its data lies.
const KEPT: [Purpose; 3] = [Purpose::LanguageVersion, Purpose::SixteenBitTypes, Purpose::Layout];
const SIXTEEN_BITS: &str = "-enable-16bit-types";
/// The wave sizes of the devices that the suite runs on.
const WAVE_SIZES: [u32; 6] = [4, 8, 16, 32, 64, 128];

/// The test's shader, and the rest. `None` if the suite cannot express the case: it takes one HLSL
/// file and two-dimensional textures, needs the strides that translated DXIL has lost, and cannot
/// leave a value out of a comparison that is undefined or depends on the device.
pub(super) fn write(
    case: &Case,
    reference: Option<&Command>,
    wrong: &WrongResult,
    tolerance: f64,
) -> Option<(String, String)> {
    let is_one_file = case.format == Format::Hlsl && case.layout == Layout::Expanded;
    if !is_one_file
        || !wrong.hazards.is_empty()
        || wrong.tested.is_translated()
        || depends_on_wave_size(wrong)
    {
        return None;
    }
    let is_own = |resource: &&Resource| wrong.reference.resource(resource.slot).is_none();
    let resources = Vec::from_iter(
        wrong.reference.resources.iter().chain(wrong.tested.resources.iter().filter(is_own)),
    );
    let (source, bound) = bindings::assign(case, &resources, wrong)?;
    let entry = case.command.entry().unwrap_or("main");
    let pipeline = Pipeline::new(entry, &resources, &bound, wrong, tolerance)?;
    let yaml = serde_saphyr::to_string(&pipeline).ok()?;

    let mut requires = types_required(&wrong.reference);
    let flags = flags(
        case,
        reference,
        wrong,
        requires.iter().any(|feature| ["Half", "Int16"].contains(feature)),
    );
    let mut runs = vec![
        "split-file %s %t".to_owned(),
        format!("%dxc_target {} -Fo %t.o %t/source.hlsl", flags.join(" ")),
    ];
    let (mut rest, mut objects) = (String::new(), "%t.o");
    let is_pixel = wrong.tested.stage() == Stage::Pixel;
    if is_pixel {
        (rest, objects) = (vertex_shader(wrong), "%t-vertex.o %t.o");
        runs.push("%dxc_target -T vs_6_0 -Fo %t-vertex.o %t/vertex.hlsl".into());
    }
    runs.push(format!("%offloader %t/pipeline.yaml {objects}"));
    let pushes = resources.iter().any(|resource| resource.kind == Kind::PushConstants);
    requires.extend((is_pixel || pushes || bound.iter().any(is_padded)).then_some("Vulkan"));
    rest += &format!("#--- pipeline.yaml\n---\n{yaml}...\n#--- end\n\n");
    if !requires.is_empty() {
        rest += &format!("# REQUIRES: {}\n\n", Vec::from_iter(requires).join(", "));
    }
    rest.extend(runs.iter().map(|run| format!("# RUN: {run}\n")));
    Some((format!("#--- source.hlsl\n{}\n\n", source.trim_end()), rest))
}

fn depends_on_wave_size(wrong: &WrongResult) -> bool {
    let program = &wrong.reference;
    let outputs = |lanes| {
        interpret(program, &wrong.buffers, wrong.inputs.groups, lanes, Budget::DEFAULT)
            .outputs(program)
    };
    program.uses_waves() && WAVE_SIZES.map(outputs).windows(2).any(|pair| pair[0] != pair[1])
}

/// The suite's names for the types that not every device has.
fn types_required(program: &Program) -> BTreeSet<&'static str> {
    let feature = |numeric: Numeric| match (numeric.class, numeric.width) {
        (Class::Float, 16) => Some("Half"),
        (Class::Float, 64) => Some("Double"),
        (_, 16) => Some("Int16"),
        (_, 64) => Some("Int64"),
        _ => None,
    };
    program.scalar_types().filter_map(feature).collect()
}

/// Whether a structured buffer's elements have gaps, which they would lack in Direct3D.
fn is_padded(bound: &Bound) -> bool {
    let layout = &bound.resource.layout;
    let bytes: usize = layout.fields(layout.stride).map(|field| field.numeric.bytes()).sum();
    bound.kind.contains("Structured") && bytes < layout.stride
}

/// DXC's flags for the shader, from whatever the two commands have of them.
fn flags(
    case: &Case,
    reference: Option<&Command>,
    wrong: &WrongResult,
    has_16_bits: bool,
) -> Vec<String> {
    let commands = || [&case.command].into_iter().chain(reference);
    let stage = if wrong.tested.stage() == Stage::Compute { "cs_" } else { "ps_" };
    let least = format!("{stage}6_{}", if has_16_bits { 2 } else { 0 });
    let profile = (commands().filter_map(Command::profile))
        .find(|profile| profile.starts_with(stage) && **profile >= *least)
        .map_or(format!("{stage}{SHADER_MODEL}"), str::to_owned);
    let mut flags =
        ["-T", &profile, "-E", case.command.entry().unwrap_or("main")].map(String::from).to_vec();
    let is_kept = |arg: &&oracles::command::Arg| KEPT.iter().any(|purpose| arg.is_for(*purpose));
    for arg in commands().flat_map(Command::args).filter(is_kept) {
        if !flags.contains(&arg.words()[0]) {
            flags.extend_from_slice(arg.words());
        }
    }
    if has_16_bits && !flags.iter().any(|flag| flag.ends_with(&SIXTEEN_BITS[1..])) {
        flags.push(SIXTEEN_BITS.into());
    }
    flags
}

/// The triangle that `--execute` draws. Its outputs meet the pixel shader's inputs by location,
/// which only Vulkan does. The suite turns Vulkan's viewport upside down.
fn vertex_shader(wrong: &WrongResult) -> String {
    let (mut parameters, mut body) = (String::new(), String::new());
    for resource in &wrong.reference.resources {
        let Slot::Input(location) = resource.slot else { continue };
        let (numeric, count) = resource.channels;
        let values: Vec<String> = buffers::values(resource, &wrong.buffers[&resource.slot])
            .map(|(_, bits)| numeric.spell(bits))
            .collect();
        let corners: Vec<String> =
            values.chunks(4).map(|corner| corner[..count as usize].join(", ")).collect();
        parameters += &format!(
            ",\n          [[vk::location({location})]] out {numeric}{count} v{location} : TEXCOORD{location}"
        );
        body += &format!(
            "  {numeric}{count} c{location}[3] = {{{}}};\n  v{location} = c{location}[corner];\n",
            corners.join(", ")
        );
    }
    format!(
        "#--- vertex.hlsl\nvoid main(uint corner : SV_VertexID, out float4 position : SV_Position{parameters}) {{\n  \
         position = float4(corner == 1 ? 3 : -1, corner == 2 ? -3 : 1, 0.5, 1);\n{body}}}\n\n"
    )
}
