//! Builds a job's pipeline, which is where a driver compiles, and records its dispatch or draw.

use std::ffi::{CStr, CString};

use ash::vk;

use super::Result;
use super::objects::Objects;
use super::resources::{LAYOUT, Resources, Target};
use super::waves::Pin;
use crate::SIDE;
use crate::inputs::CORNERS;
use crate::job::Job;
use crate::slot::Slot;

const AREA: vk::Rect2D = vk::Rect2D {
    offset: vk::Offset2D { x: 0, y: 0 },
    extent: vk::Extent2D { width: SIDE, height: SIDE },
};

pub(super) fn stage(job: &Job) -> vk::ShaderStageFlags {
    if job.vertex_code.is_some() {
        vk::ShaderStageFlags::FRAGMENT
    } else {
        vk::ShaderStageFlags::COMPUTE
    }
}

fn shader<'a>(
    code: &[u32],
    entry: &'a CStr,
    stage: vk::ShaderStageFlags,
    objects: &mut Objects,
) -> Result<vk::PipelineShaderStageCreateInfo<'a>> {
    // SAFETY: the module has passed the validator.
    let module = unsafe {
        objects.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)
    };
    let module =
        objects.keep("vkCreateShaderModule", module, ash::Device::destroy_shader_module)?;
    Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(entry))
}

pub(super) fn record(
    job: &Job,
    pin: Option<Pin>,
    resources: &Resources,
    objects: &mut Objects,
    commands: vk::CommandBuffer,
) -> Result<()> {
    let (device, entry) = (objects.device, CString::new(&*job.entry).unwrap_or_default());
    let mut own = shader(&job.code, &entry, stage(job), objects)?;
    let mut wave = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
    if let Some(Pin { size, is_full }) = pin {
        wave.required_subgroup_size = size;
        own = own.push_next(&mut wave);
        if is_full {
            own = own.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        }
    }
    let pushed = job.buffers.get(&Slot::PushConstants);
    let range = pushed.map(|it| vk::PushConstantRange {
        stage_flags: stage(job),
        offset: 0,
        size: it.len() as u32,
    });
    let set_layouts = [resources.set_layout];
    let info = vk::PipelineLayoutCreateInfo::default()
        .set_layouts(&set_layouts)
        .push_constant_ranges(range.as_slice());
    // SAFETY: each call gets valid structures and handles of this device, and the layout has every
    // resource that the shader uses.
    unsafe {
        let layout = device.create_pipeline_layout(&info, None);
        let layout =
            objects.keep("vkCreatePipelineLayout", layout, ash::Device::destroy_pipeline_layout)?;
        let bind = |point, pipeline| {
            device.cmd_bind_pipeline(commands, point, pipeline);
            device.cmd_bind_descriptor_sets(commands, point, layout, 0, &[resources.set], &[]);
            pushed
                .inspect(|bytes| device.cmd_push_constants(commands, layout, stage(job), 0, bytes));
        };
        let Some(vertex_code) = &job.vertex_code else {
            let info = vk::ComputePipelineCreateInfo::default().stage(own).layout(layout);
            let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            let made = made.map(|all| all[0]).map_err(|(_, result)| result);
            bind(
                vk::PipelineBindPoint::COMPUTE,
                objects.keep("vkCreateComputePipelines", made, ash::Device::destroy_pipeline)?,
            );
            device.cmd_dispatch(commands, job.groups[0], job.groups[1], job.groups[2]);
            return Ok(());
        };
        let stages = [shader(vertex_code, c"main", vk::ShaderStageFlags::VERTEX, objects)?, own];
        let begin = render_pass(&resources.targets, objects)?;
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .layout(layout)
            .render_pass(begin.render_pass);
        let pipeline = graphics_pipeline(info, &resources.targets, objects)?;
        device.cmd_begin_render_pass(commands, &begin, vk::SubpassContents::INLINE);
        bind(vk::PipelineBindPoint::GRAPHICS, pipeline);
        device.cmd_draw(commands, CORNERS as u32, job.groups[0].min(1), 0, 0);
        device.cmd_end_render_pass(commands);
    }
    Ok(())
}

/// For each location up to the last, the index of its target if it has one.
fn by_location(targets: &[Target]) -> impl Iterator<Item = Option<usize>> {
    let count = targets.iter().map(|it| it.location + 1).max().unwrap_or(0);
    (0..count).map(|location| targets.iter().position(|it| it.location == location))
}

fn render_pass(
    targets: &[Target],
    objects: &mut Objects,
) -> Result<vk::RenderPassBeginInfo<'static>> {
    let attachment = |target: &Target| {
        vk::AttachmentDescription::default()
            .format(target.format)
            .samples(vk::SampleCountFlags::TYPE_1)
            .initial_layout(LAYOUT)
            .final_layout(LAYOUT)
    };
    let reference = |index: Option<usize>| vk::AttachmentReference {
        attachment: index.map_or(vk::ATTACHMENT_UNUSED, |it| it as u32),
        layout: LAYOUT,
    };
    let attachments: Vec<_> = targets.iter().map(attachment).collect();
    let references: Vec<_> = by_location(targets).map(reference).collect();
    let views: Vec<_> = targets.iter().map(|it| it.view).collect();
    let subpasses = [vk::SubpassDescription::default().color_attachments(&references)];
    let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
    // SAFETY: the views are of this device, and as large as the area.
    unsafe {
        let pass = objects.device.create_render_pass(&info, None);
        let pass = objects.keep("vkCreateRenderPass", pass, ash::Device::destroy_render_pass)?;
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(pass)
            .attachments(&views)
            .width(SIDE)
            .height(SIDE)
            .layers(1);
        let framebuffer = objects.device.create_framebuffer(&info, None);
        let framebuffer =
            objects.keep("vkCreateFramebuffer", framebuffer, ash::Device::destroy_framebuffer)?;
        Ok(vk::RenderPassBeginInfo::default()
            .render_pass(pass)
            .framebuffer(framebuffer)
            .render_area(AREA))
    }
}

/// Builds a pipeline with no depth, blending or culling, which writes only the shader's channels.
fn graphics_pipeline(
    info: vk::GraphicsPipelineCreateInfo,
    targets: &[Target],
    objects: &mut Objects,
) -> Result<vk::Pipeline> {
    let blend = |index: Option<usize>| {
        let mask = vk::ColorComponentFlags::from_raw(
            (1 << index.map_or(0, |it| targets[it].channels)) - 1,
        );
        vk::PipelineColorBlendAttachmentState::default().color_write_mask(mask)
    };
    let blends: Vec<_> = by_location(targets).map(blend).collect();
    let blending = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
    let viewports = [vk::Viewport::default().width(SIDE as f32).height(SIDE as f32).max_depth(1.0)];
    let viewport =
        vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&[AREA]);
    let vertices = vk::PipelineVertexInputStateCreateInfo::default();
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let rasteriser = vk::PipelineRasterizationStateCreateInfo::default()
        .front_face(vk::FrontFace::CLOCKWISE)
        .line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let info = info
        .vertex_input_state(&vertices)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .rasterization_state(&rasteriser)
        .multisample_state(&samples)
        .color_blend_state(&blending);
    // SAFETY: every state that the structure points to is alive.
    let made = unsafe {
        objects.device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None)
    };
    let made = made.map(|all| all[0]).map_err(|(_, result)| result);
    objects.keep("vkCreateGraphicsPipelines", made, ash::Device::destroy_pipeline)
}
