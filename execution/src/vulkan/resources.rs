//! A job's buffers, images and samplers on the device, and the one descriptor set that holds them.

use ash::vk;

use super::objects::{Mapped, Objects};
use super::{Result, failed};
use crate::inputs::Buffers;
use crate::interface::{Kind, Shape};
use crate::job::{Binding, Job};
use crate::numeric::Class;
use crate::slot::Slot;

/// The one layout of every image, so that none needs a transition but its first.
pub(super) const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

#[derive(Default)]
pub(super) struct Resources {
    pub set_layout: vk::DescriptorSetLayout,
    pub set: vk::DescriptorSet,
    pub targets: Vec<Target>,
    outputs: Vec<(Slot, Mapped)>,
    /// The images among the outputs, and the buffers that they are copied to.
    copies: Vec<(vk::Image, vk::BufferImageCopy, vk::Buffer)>,
}

pub(super) struct Target {
    pub location: u32,
    pub view: vk::ImageView,
    pub format: vk::Format,
    pub channels: u32,
}

/// What one descriptor refers to. Its type chooses one of the three fields.
#[derive(Clone, Copy, Default)]
struct Descriptor {
    buffer: vk::DescriptorBufferInfo,
    image: vk::DescriptorImageInfo,
    texels: vk::BufferView,
}

pub(super) fn descriptor_type(binding: &Binding) -> Option<vk::DescriptorType> {
    use vk::DescriptorType as Type;
    Some(match (binding.kind, binding.is_writable) {
        (Kind::ConstantBuffer, _) => Type::UNIFORM_BUFFER,
        (Kind::StorageBuffer, _) => Type::STORAGE_BUFFER,
        (Kind::TypedBuffer, true) => Type::STORAGE_TEXEL_BUFFER,
        (Kind::TypedBuffer, false) => Type::UNIFORM_TEXEL_BUFFER,
        (Kind::Texture(_), true) => Type::STORAGE_IMAGE,
        (Kind::Texture(_), false) => Type::SAMPLED_IMAGE,
        (Kind::SampledTexture(_), _) => Type::COMBINED_IMAGE_SAMPLER,
        (Kind::Sampler, _) => Type::SAMPLER,
        (Kind::PushConstants | Kind::Input | Kind::Target, _) => return None,
    })
}

fn format(binding: &Binding) -> vk::Format {
    use vk::Format as F;
    let formats = match binding.channels.0.class {
        _ if binding.compares => return F::D32_SFLOAT,
        Class::Float => [F::R32_SFLOAT, F::R32G32_SFLOAT, F::R32G32B32A32_SFLOAT],
        Class::Signed => [F::R32_SINT, F::R32G32_SINT, F::R32G32B32A32_SINT],
        Class::Unsigned | Class::Bool => [F::R32_UINT, F::R32G32_UINT, F::R32G32B32A32_UINT],
    };
    formats[if binding.kind == Kind::Target { 2 } else { binding.channels.1 as usize / 2 }]
}

impl Resources {
    /// Records the commands that fill the images.
    pub fn new(job: &Job, objects: &mut Objects, commands: vk::CommandBuffer) -> Result<Resources> {
        let (mut resources, mut bound) = (Resources::default(), Vec::new());
        for (binding, number) in job.bindings.iter().zip(0..) {
            let mut descriptors = Vec::new();
            for &slot in binding
                .slots
                .iter()
                .filter(|_| !matches!(binding.kind, Kind::PushConstants | Kind::Input))
            {
                descriptors.push(resources.create(
                    binding,
                    slot,
                    &job.buffers[&slot],
                    objects,
                    commands,
                )?);
            }
            if matches!(binding.kind, Kind::Sampler | Kind::SampledTexture(_)) {
                let sampler = sampler(binding, objects)?;
                descriptors.resize(descriptors.len().max(1), Descriptor::default());
                descriptors.iter_mut().for_each(|it| it.image.sampler = sampler);
            }
            if let Some(ty) = descriptor_type(binding) {
                let layout =
                    vk::DescriptorSetLayoutBinding::default().binding(number).descriptor_type(ty);
                bound.push((
                    layout.descriptor_count(binding.count).stage_flags(super::pipeline::stage(job)),
                    descriptors,
                ));
            }
        }
        resources.describe(&bound, objects)?;
        Ok(resources)
    }

    fn create(
        &mut self,
        binding: &Binding,
        slot: Slot,
        contents: &[u8],
        objects: &mut Objects,
        commands: vk::CommandBuffer,
    ) -> Result<Descriptor> {
        use vk::BufferUsageFlags as Usage;
        let usage = match binding.kind {
            Kind::ConstantBuffer => Usage::UNIFORM_BUFFER,
            Kind::StorageBuffer => Usage::STORAGE_BUFFER,
            Kind::TypedBuffer if binding.is_writable => Usage::STORAGE_TEXEL_BUFFER,
            Kind::TypedBuffer => Usage::UNIFORM_TEXEL_BUFFER,
            _ => Usage::TRANSFER_SRC | Usage::TRANSFER_DST,
        };
        let mapped = objects.buffer(contents, usage)?;
        self.outputs.extend(binding.is_writable.then_some((slot, mapped)));
        let mut descriptor = Descriptor::default();
        descriptor.buffer = descriptor.buffer.buffer(mapped.buffer).range(vk::WHOLE_SIZE);
        match (binding.kind, slot) {
            (Kind::TypedBuffer, _) => {
                let info = vk::BufferViewCreateInfo::default()
                    .buffer(mapped.buffer)
                    .format(format(binding))
                    .range(vk::WHOLE_SIZE);
                // SAFETY: the buffer has memory, and was made for texels.
                let view = unsafe { objects.device.create_buffer_view(&info, None) };
                descriptor.texels =
                    objects.keep("vkCreateBufferView", view, ash::Device::destroy_buffer_view)?;
            }
            (Kind::Texture(shape) | Kind::SampledTexture(shape), _) => {
                let view = self.image(binding, shape, mapped.buffer, objects, commands)?;
                descriptor.image = descriptor.image.image_view(view).image_layout(LAYOUT);
            }
            (_, Slot::Target(location)) => {
                let view = self.image(binding, Shape::Plane, mapped.buffer, objects, commands)?;
                self.targets.push(Target {
                    location,
                    view,
                    format: format(binding),
                    channels: binding.channels.1,
                });
            }
            _ => {}
        }
        Ok(descriptor)
    }

    /// An image that starts with the texels in `staging`.
    fn image(
        &mut self,
        binding: &Binding,
        shape: Shape,
        staging: vk::Buffer,
        objects: &mut Objects,
        commands: vk::CommandBuffer,
    ) -> Result<vk::ImageView> {
        use vk::{ImageType as Type, ImageUsageFlags as Usage, ImageViewType as View};
        let ([width, height, depth, layers], device) = (shape.extent(), objects.device);
        let (ty, view_type) = match shape {
            Shape::Line => (Type::TYPE_1D, View::TYPE_1D),
            Shape::Lines => (Type::TYPE_1D, View::TYPE_1D_ARRAY),
            Shape::Plane => (Type::TYPE_2D, View::TYPE_2D),
            Shape::Planes => (Type::TYPE_2D, View::TYPE_2D_ARRAY),
            Shape::Volume => (Type::TYPE_3D, View::TYPE_3D),
            Shape::Cube => (Type::TYPE_2D, View::CUBE),
            Shape::Cubes => (Type::TYPE_2D, View::CUBE_ARRAY),
        };
        let usage = match binding.kind {
            Kind::Target => Usage::COLOR_ATTACHMENT,
            _ if binding.is_writable => Usage::STORAGE,
            _ => Usage::SAMPLED,
        };
        let is_cube = matches!(shape, Shape::Cube | Shape::Cubes);
        let extent = vk::Extent3D { width, height, depth };
        let info = vk::ImageCreateInfo::default()
            .flags(if is_cube { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { Default::default() })
            .image_type(ty)
            .format(format(binding))
            .extent(extent)
            .mip_levels(1)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        objects.owner.admit_image(&info, &binding.slots[0].to_string())?;
        let aspect = if binding.compares {
            vk::ImageAspectFlags::DEPTH
        } else {
            vk::ImageAspectFlags::COLOR
        };
        let whole = vk::ImageSubresourceRange::default()
            .aspect_mask(aspect)
            .level_count(1)
            .layer_count(layers);
        let level = vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(layers);
        let copy = vk::BufferImageCopy::default().image_subresource(level).image_extent(extent);
        // SAFETY: each call gets valid structures, and a texture's buffer has room for any shape.
        unsafe {
            let image = objects.keep(
                "vkCreateImage",
                device.create_image(&info, None),
                ash::Device::destroy_image,
            )?;
            let memory =
                objects.memory(device.get_image_memory_requirements(image), Default::default())?;
            device.bind_image_memory(image, memory, 0).map_err(failed("vkBindImageMemory"))?;
            let transition = vk::ImageMemoryBarrier::default()
                .image(image)
                .subresource_range(whole)
                .new_layout(LAYOUT)
                .dst_access_mask(vk::AccessFlags::TRANSFER_WRITE);
            let (from, to) =
                (vk::PipelineStageFlags::TOP_OF_PIPE, vk::PipelineStageFlags::TRANSFER);
            device.cmd_pipeline_barrier(
                commands,
                from,
                to,
                Default::default(),
                &[],
                &[],
                &[transition],
            );
            device.cmd_copy_buffer_to_image(commands, staging, image, LAYOUT, &[copy]);
            self.copies.extend(binding.is_writable.then_some((image, copy, staging)));
            let info = vk::ImageViewCreateInfo::default()
                .image(image)
                .view_type(view_type)
                .format(format(binding))
                .subresource_range(whole);
            objects.keep(
                "vkCreateImageView",
                device.create_image_view(&info, None),
                ash::Device::destroy_image_view,
            )
        }
    }

    /// Makes the descriptor set. The descriptors of a binding repeat until its array is full.
    fn describe(
        &mut self,
        bound: &[(vk::DescriptorSetLayoutBinding, Vec<Descriptor>)],
        objects: &mut Objects,
    ) -> Result<()> {
        let (device, bindings) = (objects.device, bound.iter().map(|it| it.0).collect::<Vec<_>>());
        let size = |it: &vk::DescriptorSetLayoutBinding| vk::DescriptorPoolSize {
            ty: it.descriptor_type,
            descriptor_count: it.descriptor_count,
        };
        // A pool may not be empty.
        let spare = vk::DescriptorPoolSize::default().descriptor_count(1);
        let sizes: Vec<_> = bindings.iter().map(size).chain([spare]).collect();
        // SAFETY: each call gets valid structures and handles of this device.
        unsafe {
            let layout = device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                None,
            );
            self.set_layout = objects.keep(
                "vkCreateDescriptorSetLayout",
                layout,
                ash::Device::destroy_descriptor_set_layout,
            )?;
            let pool = device.create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
                None,
            );
            let pool = objects.keep(
                "vkCreateDescriptorPool",
                pool,
                ash::Device::destroy_descriptor_pool,
            )?;
            let layouts = [self.set_layout];
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(pool)
                .set_layouts(&layouts);
            self.set = device
                .allocate_descriptor_sets(&info)
                .map_err(failed("vkAllocateDescriptorSets"))?[0];
            for (binding, descriptors) in bound {
                for (element, it) in (0..binding.descriptor_count).zip(descriptors.iter().cycle()) {
                    let write = vk::WriteDescriptorSet::default()
                        .dst_set(self.set)
                        .dst_binding(binding.binding)
                        .dst_array_element(element)
                        .descriptor_type(binding.descriptor_type)
                        .buffer_info(std::slice::from_ref(&it.buffer))
                        .image_info(std::slice::from_ref(&it.image))
                        .texel_buffer_view(std::slice::from_ref(&it.texels));
                    device.update_descriptor_sets(&[write], &[]);
                }
            }
        }
        Ok(())
    }

    pub fn copy_back(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        for &(image, copy, buffer) in &self.copies {
            // SAFETY: the same region was copied the other way.
            unsafe { device.cmd_copy_image_to_buffer(commands, image, LAYOUT, buffer, &[copy]) };
        }
    }

    /// The writable buffers' contents. Call it once the device is idle, and before the objects go.
    pub fn outputs(&self) -> Buffers {
        // SAFETY: the memory is still mapped, and nothing writes to it.
        let read =
            |(slot, mapped): &(Slot, Mapped)| (*slot, unsafe { &*mapped.bytes }.to_vec().into());
        self.outputs.iter().map(read).collect()
    }
}

/// A sampler that takes the nearest texel and repeats, as Vulkan's defaults have it.
fn sampler(binding: &Binding, objects: &mut Objects) -> Result<vk::Sampler> {
    let info = vk::SamplerCreateInfo::default()
        .compare_enable(binding.compares)
        .compare_op(vk::CompareOp::LESS_OR_EQUAL);
    // SAFETY: the structure is valid.
    let sampler = unsafe { objects.device.create_sampler(&info, None) };
    objects.keep("vkCreateSampler", sampler, ash::Device::destroy_sampler)
}
