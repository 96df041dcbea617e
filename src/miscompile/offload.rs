//! A wrong result as a test of llvm/offload-test-suite: the shader, its pipeline in YAML, and the
//! reference's results as what is expected.

use super::wrong::WrongResult;
use execution::{Buffers, Class, Kind, Numeric, Resource, SIDE, Shape, Slot, Stage};
use oracles::command::{Command, Purpose};

use super::buffers;
use crate::case::{Case, Format, Layout};

/// The shader model for commands that name only a stage.
const SHADER_MODEL: &str = "6_5";
/// The flags that change what a shader means, or where its data lies.
const KEPT: [Purpose; 3] = [Purpose::LanguageVersion, Purpose::SixteenBitTypes, Purpose::Layout];

/// The test's shaders, and the rest. `None` if the suite cannot express the case: it takes one HLSL
/// file and two-dimensional textures, and cannot leave an undefined value out of a comparison.
pub(super) fn write(
    case: &Case,
    reference: Option<&Command>,
    wrong: &WrongResult,
    tolerance: f64,
) -> Option<(String, String)> {
    if case.format != Format::Hlsl || case.layout != Layout::Expanded || !wrong.hazards.is_empty() {
        return None;
    }
    let mut pipeline = Pipeline::default();
    let others =
        wrong.tested.resources.iter().filter(|it| wrong.reference.resource(it.slot).is_none());
    for resource in wrong.reference.resources.iter().chain(others) {
        pipeline.add(resource, case.text(), wrong, tolerance)?;
    }
    let (entry, stage) = (case.command.entry().unwrap_or("main"), wrong.tested.stage());
    let commands = || [&case.command].into_iter().chain(reference);
    let start = if stage == Stage::Compute { "cs_" } else { "ps_" };
    let profile = commands().filter_map(Command::profile).find(|it| it.starts_with(start));
    let mut flags = vec![
        "-T".to_owned(),
        profile.map_or(format!("{start}{SHADER_MODEL}"), str::to_owned),
        "-E".into(),
        entry.into(),
    ];
    for arg in
        commands().flat_map(Command::args).filter(|arg| KEPT.iter().any(|it| arg.is_for(*it)))
    {
        if !flags.contains(&arg.words()[0]) {
            flags.extend_from_slice(arg.words());
        }
    }
    if case.text().contains("16_t") && !flags.iter().any(|it| it.ends_with("16bit-types")) {
        flags.push("-enable-16bit-types".into());
    }
    let (mut shaders, mut stages) =
        (format!("#--- source.hlsl\n{}\n", case.text().trim_end()), String::new());
    let mut runs = vec![
        "split-file %s %t".to_owned(),
        format!("%dxc_target {} -Fo %t.o %t/source.hlsl", flags.join(" ")),
    ];
    let mut rest = String::new();
    if stage == Stage::Pixel {
        rest += &vertex_shader(wrong);
        stages += "  - Stage: Vertex\n    Entry: main\n";
        runs.push("%dxc_target -T vs_6_0 -Fo %t-vertex.o %t/vertex.hlsl".into());
    }
    runs.push(format!(
        "%offloader %t/pipeline.yaml {}%t.o",
        if stage == Stage::Pixel { "%t-vertex.o " } else { "" }
    ));
    shaders += "\n";
    rest += &format!(
        "#--- pipeline.yaml\n---\nShaders:\n{stages}  - Stage: {stage:?}\n    Entry: {entry}\n"
    );
    rest += &match stage {
        Stage::Compute => {
            format!("DispatchParameters:\n  DispatchGroupCount: {:?}\n", wrong.inputs.groups)
        }
        Stage::Pixel => "DispatchParameters:\n  VertexCount: 3\n".into(),
    };
    rest += &pipeline.finish();
    rest += if stage == Stage::Pixel {
        "...\n#--- end\n\n# REQUIRES: Vulkan\n\n"
    } else {
        "...\n#--- end\n\n"
    };
    rest.extend(runs.iter().map(|run| format!("# RUN: {run}\n")));
    Some((shaders, rest))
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
            values.chunks(4).map(|it| it[..count as usize].join(", ")).collect();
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

/// The entries of each list of the YAML.
#[derive(Default)]
struct Pipeline {
    buffers: String,
    samplers: String,
    results: String,
    /// `Bindings` and `PushConstants`, whole.
    others: String,
    /// By the number of the set.
    sets: Vec<String>,
}

/// The suite's name for a type.
fn format(numeric: Option<Numeric>) -> String {
    match numeric.filter(|it| it.width > 8) {
        Some(Numeric { class: Class::Float, width: width @ (32 | 64) }) => format!("Float{width}"),
        Some(Numeric { class: Class::Signed, width }) => format!("Int{width}"),
        Some(Numeric { class: Class::Unsigned, width }) => format!("UInt{width}"),
        _ => "Hex32".into(),
    }
}

fn list(resource: &Resource, bytes: &[u8]) -> String {
    let own = resource.layout.numeric().filter(|_| format(resource.layout.numeric()) != "Hex32");
    let numeric = own.unwrap_or(Numeric::UINT);
    let length = if resource.has_fixed_length() && resource.layout.stride > 0 {
        (SIDE * SIDE) as usize * resource.layout.stride
    } else {
        bytes.len()
    };
    let values = (0..length).step_by(numeric.bytes()).filter_map(|at| numeric.read(bytes, at));
    let words: Vec<String> = values
        .map(|bits| if own.is_some() { numeric.spell(bits) } else { format!("{bits:#x}") })
        .collect();
    let lines: Vec<String> = words.chunks(16).map(|line| line.join(", ")).collect();
    format!("[ {} ]", lines.join(",\n            "))
}

impl Pipeline {
    fn add(
        &mut self,
        resource: &Resource,
        source: &str,
        wrong: &WrongResult,
        tolerance: f64,
    ) -> Option<()> {
        let writable = if resource.is_writable { "RW" } else { "" };
        let (name, kind) = match (resource.slot, resource.kind) {
            (_, Kind::Input) => return Some(()),
            (slot, Kind::PushConstants) => {
                let (stage, data) = (wrong.tested.stage(), list(resource, &wrong.buffers[&slot]));
                let format = format(resource.layout.numeric());
                self.others += &format!(
                    "PushConstants:\n  - Stage: {stage:?}\n    Values:\n    - Format: {format}\n      Offset: 0\n      Data: {data}\n"
                );
                return Some(());
            }
            (Slot::Target(0), _) => {
                self.others += "Bindings:\n  RenderTarget: Target\n";
                ("Target".to_owned(), String::new())
            }
            (Slot::Binding { set, binding, register: Some(register), .. }, kind) => {
                let place = format!("{}{binding}", register.letter());
                let is_raw = source.split(';').any(|it| {
                    it.contains("ByteAddressBuffer")
                        && it.split(|c: char| !c.is_alphanumeric()).any(|it| it == place)
                });
                let kind = match kind {
                    Kind::ConstantBuffer => "ConstantBuffer".to_owned(),
                    Kind::StorageBuffer if is_raw => format!("{writable}ByteAddressBuffer"),
                    Kind::StorageBuffer if resource.layout.stride > 0 => {
                        format!("{writable}StructuredBuffer")
                    }
                    Kind::TypedBuffer => format!("{writable}Buffer"),
                    Kind::Texture(Shape::Plane) if !resource.compares => {
                        format!("{writable}Texture2D")
                    }
                    Kind::Sampler => "Sampler".to_owned(),
                    _ => return None,
                };
                (if set == 0 { place } else { format!("{place}_{set}") }, kind)
            }
            _ => return None,
        };
        if let Slot::Binding { set, binding, .. } = resource.slot {
            // The suite numbers its sets by their order.
            self.sets.resize(
                self.sets.len().max(usize::from(u8::try_from(set).ok()?) + 1),
                String::new(),
            );
            self.sets[set as usize] += &format!(
                "    - Name: {name}\n      Kind: {kind}\n      DirectXBinding:\n        Register: {binding}\n        Space: {set}\n      \
                 VulkanBinding:\n        Binding: {binding}\n"
            );
        }
        if resource.kind == Kind::Sampler {
            self.samplers += &format!(
                "  - Name: {name}\n    Address: Repeat\n    MinFilter: Nearest\n    MagFilter: Nearest\n"
            );
            return Some(());
        }
        self.buffer(&name, resource, &wrong.buffers, kind.contains("Structured"))?;
        if resource.is_writable {
            self.buffer(
                &format!("Expected_{name}"),
                resource,
                &wrong.expected,
                kind.contains("Structured"),
            )?;
            let largest = resource
                .slots()
                .flat_map(|it| buffers::values(resource, &wrong.expected[&it]))
                .map(|(field, bits)| field.numeric.value(bits).abs());
            let rule =
                match format(resource.layout.numeric()).starts_with("Float") && tolerance > 0.0 {
                    true => format!(
                        "BufferFloatEpsilon\n    Epsilon: {}",
                        (tolerance * largest.fold(1.0, f64::max)) as f32
                    ),
                    false => "BufferExact".to_owned(),
                };
            self.results += &format!(
                "  - Result: {name}\n    Rule: {rule}\n    Actual: {name}\n    Expected: Expected_{name}\n"
            );
        }
        Some(())
    }

    fn buffer(
        &mut self,
        name: &str,
        resource: &Resource,
        contents: &Buffers,
        has_stride: bool,
    ) -> Option<()> {
        self.buffers +=
            &format!("  - Name: {name}\n    Format: {}\n", format(resource.layout.numeric()));
        if has_stride {
            self.buffers += &format!("    Stride: {}\n", resource.layout.stride);
        }
        if resource.channels.1 > 0 {
            self.buffers += &format!("    Channels: {}\n", resource.layout.stride / 4);
        }
        if matches!(resource.kind, Kind::Texture(_) | Kind::Target) {
            self.buffers += &format!(
                "    OutputProps:\n      Height: {SIDE}\n      Width: {SIDE}\n      Depth: 1\n"
            );
        }
        // The suite wants the buffers of an array to be equally long, and as many as it declares.
        let mut all: Vec<Vec<u8>> = resource
            .slots()
            .map(|slot| Some(contents.get(&slot)?.to_vec()))
            .collect::<Option<_>>()?;
        let longest =
            all.iter().map(Vec::len).max().filter(|_| all.len() == resource.count as usize)?;
        all.iter_mut().for_each(|bytes| bytes.resize(longest, 0));
        self.buffers += &match &all[..] {
            [only] => format!("    Data: {}\n", list(resource, only)),
            _ => format!(
                "    ArraySize: {}\n    Data:\n{}",
                all.len(),
                all.iter()
                    .map(|it| format!("      - {}\n", list(resource, it)))
                    .collect::<String>()
            ),
        };
        Some(())
    }

    fn finish(self) -> String {
        let section = |name: &str, entries: &str| {
            format!("{name}:{}\n{entries}", if entries.is_empty() { " []" } else { "" })
        };
        let sets: String = self.sets.iter().map(|set| section("  - Resources", set)).collect();
        let samplers = if self.samplers.is_empty() {
            String::new()
        } else {
            section("Samplers", &self.samplers)
        };
        [
            section("Buffers", &self.buffers),
            samplers,
            section("Results", &self.results),
            self.others,
            section("DescriptorSets", &sets),
        ]
        .concat()
    }
}
