//! Where the scalars of a buffer lie.

use std::collections::BTreeSet;

use rspirv::spirv::Decoration;

use crate::module::{Module, Type};
use crate::numeric::Numeric;
use crate::{Result, unsupported};

/// A block with more scalars than this, not counting a runtime array's, is refused.
const MOST_FIELDS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// The offset from the buffer's start, in bytes.
    pub offset: usize,
    pub numeric: Numeric,
}

/// A buffer's layout: some fixed fields, and then elements up to the buffer's end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub(crate) fixed: Vec<Field>,
    /// The fields of the first element.
    pub(crate) element: Vec<Field>,
    /// The matrices among both.
    pub(crate) matrices: Vec<Matrix>,
    start: usize,
    /// The bytes from one element to the next, or 0 if there are no elements.
    pub stride: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Matrix {
    offset: usize,
    /// The order as SPIR-V names it, which is the opposite of HLSL's name for it.
    is_row_major: bool,
    /// Each scalar, and whether it is on the diagonal.
    pub cells: Vec<(Field, bool)>,
}

/// A value in a buffer. Its type alone does not say how a matrix lies.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Placed {
    pub ty: u32,
    pub offset: usize,
    matrix_stride: usize,
    is_row_major: bool,
}

impl Placed {
    pub fn new(ty: u32) -> Placed {
        Placed { ty, ..Placed::default() }
    }

    #[must_use]
    pub fn at(self, offset: usize) -> Placed {
        Placed { offset, ..self }
    }

    /// The member or element at `index`. `None` if out of range, which a runtime array never is.
    pub fn part(self, module: &Module, index: u32) -> Option<Placed> {
        let ty = module.part(self.ty, index)?.0;
        let scalar = module.numeric(ty).bytes();
        let stride = match module.ty(self.ty) {
            Type::Struct(_) => {
                let given = |which| module.member_decoration(self.ty, index, which);
                return Some(Placed {
                    ty,
                    offset: self.offset + given(Decoration::Offset).unwrap_or(0) as usize,
                    matrix_stride: given(Decoration::MatrixStride).unwrap_or(0) as usize,
                    is_row_major: given(Decoration::RowMajor).is_some(),
                });
            }
            Type::Array { .. } => module.decoration(self.ty, Decoration::ArrayStride)? as usize,
            Type::Matrix { .. } if !self.is_row_major => self.matrix_stride,
            Type::Vector { .. } if self.is_row_major && self.matrix_stride > 0 => {
                self.matrix_stride
            }
            _ => scalar,
        };
        Some(Placed { ty, offset: self.offset.saturating_add(stride * index as usize), ..self })
    }

    /// Appends the value's scalars in the order of its type, without those of a runtime array.
    pub fn fields(self, module: &Module, fields: &mut Vec<Field>) {
        match module.ty(self.ty) {
            Type::Scalar(numeric) => fields.push(Field { offset: self.offset, numeric: *numeric }),
            Type::Array { count: None, .. } => {}
            _ => (0..)
                .map_while(|index| self.part(module, index))
                .for_each(|part| part.fields(module, fields)),
        }
    }

    /// Appends the value's matrices, with those of one element of a runtime array.
    fn matrices(self, module: &Module, matrices: &mut Vec<Matrix>) {
        // slangc wraps an array of vectors in a struct whose name gives HLSL's order.
        let wrapper = || module.name(self.ty).filter(|name| name.starts_with("_MatrixStorage_"));
        let (vectors, is_row_major) = match module.ty(self.ty) {
            Type::Scalar(_) | Type::Vector { .. } => return,
            Type::Matrix { .. } => (self, self.is_row_major),
            Type::Struct(_) if let Some((name, array)) = wrapper().zip(self.part(module, 0)) => {
                (array, name.contains("ColMajor"))
            }
            ty => {
                let count =
                    if matches!(ty, Type::Array { count: None, .. }) { 1 } else { u32::MAX };
                let parts = (0..count).map_while(|index| self.part(module, index));
                return parts.for_each(|part| part.matrices(module, matrices));
            }
        };
        let mut fields = Vec::new();
        vectors.fields(module, &mut fields);
        let rows = vectors.part(module, 0).map_or(1, |vector| module.size(vector.ty).max(1));
        let cells =
            fields.into_iter().enumerate().map(|(at, field)| (field, at / rows == at % rows));
        matrices.push(Matrix { offset: self.offset, is_row_major, cells: cells.collect() });
    }

    /// The value's base alignment, as Vulkan defines it.
    fn alignment(self, module: &Module) -> usize {
        let of_part = |index| Some(self.part(module, index)?.alignment(module));
        let of_vector =
            |count: u32| module.numeric(self.ty).bytes() * count.next_power_of_two() as usize;
        match *module.ty(self.ty) {
            Type::Scalar(numeric) => numeric.bytes(),
            Type::Vector { count, .. } => of_vector(count),
            Type::Matrix { count, .. } if self.is_row_major => of_vector(count),
            Type::Struct(_) => (0..).map_while(of_part).max().unwrap_or(1),
            _ => of_part(0).unwrap_or(1),
        }
    }

    /// Whether the value is packed more tightly than a device without `scalarBlockLayout` allows.
    pub fn needs_scalar_layout(self, module: &Module) -> bool {
        let is_aligned = |bytes: usize| bytes.is_multiple_of(self.alignment(module));
        let mut parts = (0..).map_while(|index| self.part(module, index));
        let is_tight = |part: Placed| part.needs_scalar_layout(module);
        match *module.ty(self.ty) {
            Type::Vector { count, .. } => {
                let size = module.numeric(self.ty).bytes() * count as usize;
                self.offset % 16 + size.min(16) > 16
            }
            Type::Matrix { .. } => !is_aligned(self.offset | self.matrix_stride),
            Type::Struct(_) => !is_aligned(self.offset) || parts.any(is_tight),
            Type::Array { .. } => {
                let stride = module.decoration(self.ty, Decoration::ArrayStride).unwrap_or(0);
                !is_aligned(self.offset | stride as usize) || parts.take(1).any(is_tight)
            }
            _ => false,
        }
    }

    /// The runtime array that a block ends with.
    pub fn tail(self, module: &Module) -> Option<Placed> {
        match module.ty(self.ty) {
            Type::Array { count: None, .. } => Some(self),
            Type::Struct(members) => {
                self.part(module, members.len().checked_sub(1)? as u32)?.tail(module)
            }
            _ => None,
        }
    }
}

impl Layout {
    pub(crate) fn of_block(module: &Module, ty: u32) -> Result<Layout> {
        let (block, mut layout) = (Placed::new(ty), Layout::default());
        let elements = block.tail(module).and_then(|it| it.part(module, 0).zip(it.part(module, 1)));
        if module.size(ty).max(elements.map_or(0, |(it, _)| module.size(it.ty))) > MOST_FIELDS {
            return unsupported(format!("a buffer's type has more than {MOST_FIELDS} scalars"));
        }
        block.fields(module, &mut layout.fixed);
        block.matrices(module, &mut layout.matrices);
        if let Some((first, second)) = elements {
            first.fields(module, &mut layout.element);
            (layout.start, layout.stride) = (first.offset, second.offset - first.offset);
        }
        Ok(layout)
    }

    pub(crate) fn of_texels(numeric: Numeric, channels: u32) -> Layout {
        let field = |channel| Field { offset: channel * numeric.bytes(), numeric };
        let element: Vec<Field> = (0..channels as usize).map(field).collect();
        Layout { stride: element.len() * numeric.bytes(), element, ..Layout::default() }
    }

    /// The layout with these fixed fields, and then elements that have no gaps.
    pub(crate) fn of_fields(fixed: Vec<Field>, element: Vec<Field>) -> Layout {
        let start = element.first().map_or(0, |field| field.offset);
        let stride = element.iter().map(|field| field.numeric.bytes()).sum();
        Layout { fixed, element, start, stride, ..Layout::default() }
    }

    /// The bytes that so many elements need.
    pub fn length(&self, elements: usize) -> usize {
        let ends = self.fixed.iter().map(|field| field.offset + field.numeric.bytes());
        ends.max().unwrap_or(0).max(self.start + elements * self.stride).next_multiple_of(4).max(4)
    }

    /// How many elements reach up to this length.
    pub fn elements(&self, length: usize) -> usize {
        length.saturating_sub(self.start).div_ceil(self.stride.max(1))
    }

    /// The offset of a field's like in the first element. `None` for a fixed field.
    pub(crate) fn in_first_element(&self, offset: usize) -> Option<usize> {
        Some(self.start + offset.checked_sub(self.start)?.checked_rem(self.stride)?)
    }

    /// The fields that fit in a buffer of this length.
    pub fn fields(&self, length: usize) -> impl Iterator<Item = Field> {
        let count = if self.stride == 0 { 0 } else { self.elements(length) };
        let repeated = (0..count).flat_map(move |index| {
            let shift = index * self.stride;
            self.element.iter().map(move |it| Field { offset: it.offset + shift, ..*it })
        });
        (self.fixed.iter().copied().chain(repeated))
            .filter(move |field| field.offset + field.numeric.bytes() <= length)
    }

    /// The type of the layout's scalars, if they all have the same.
    pub fn numeric(&self) -> Option<Numeric> {
        let mut numerics = self.fixed.iter().chain(&self.element).map(|field| field.numeric);
        numerics.next().filter(|&first| numerics.all(|other| other == first))
    }

    /// How two compilers' layouts of a buffer differ, such as `elements of 12 bytes against 16`.
    /// Either may have added padding, or dropped what the shader does not use.
    pub(crate) fn conflict(&self, other: &Layout) -> Option<String> {
        if self.stride != other.stride && self.stride.min(other.stride) > 0 {
            return Some(format!("elements of {} bytes against {}", self.stride, other.stride));
        }
        let is_turned = |own: &&Matrix| {
            other.matrices.iter().any(|theirs| {
                theirs.offset == own.offset && theirs.is_row_major != own.is_row_major
            })
        };
        if let Some(Matrix { offset, .. }) = self.matrices.iter().find(is_turned) {
            return Some(format!(
                "the matrix at byte {offset} is row-major in one and column-major in the other"
            ));
        }
        let offsets = |layout: &Layout| -> BTreeSet<usize> {
            layout.fixed.iter().chain(&layout.element).map(|field| field.offset).collect()
        };
        let (ours, theirs) = (offsets(self), offsets(other));
        let (here, there) = ours.difference(&theirs).next().zip(theirs.difference(&ours).next())?;
        Some(format!("a member at byte {here} against {there}"))
    }
}
