//! The results of instructions, stored so that a step seldom allocates.

use super::scalar::Scalar;
use super::tape::NodeId;
use crate::hazard::Hazard;
use crate::layout::Placed;

#[derive(Clone)]
pub(super) enum Value {
    /// A composite is its scalars in order.
    Data(Vec<Scalar>),
    Pointer(Pointer),
}

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub space: Space,
    /// The type and offset pointed at. Offsets count bytes in a buffer, and scalars elsewhere.
    pub placed: Placed,
    /// The hazard, if any, that lets the pointer point anywhere in its space.
    pub hazard: Option<Hazard>,
    /// The tape's node for the indices that led here.
    pub index: NodeId,
}

impl Pointer {
    pub fn new(space: Space, ty: u32) -> Pointer {
        Pointer { space, placed: Placed::new(ty), hazard: None, index: 0 }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Space {
    /// A thread's own variable, by its id.
    Own(u32),
    /// A group's shared variable. This and the spaces below hold the index of their region.
    Shared(usize),
    Buffer(usize),
    /// An image or a sampler. Loading it gives the index.
    Handle(usize),
    /// An array of descriptors: its first region, and how many regions it has.
    Descriptors(usize, usize),
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Unset,
    /// A range of the scalars.
    Data(u32, u32),
    Pointer(u32),
}

/// The latest result of each instruction, by a number that is dense from 0.
#[derive(Clone, Default)]
pub(super) struct Values {
    places: Vec<Place>,
    scalars: Vec<Scalar>,
    pointers: Vec<Pointer>,
}

impl Values {
    pub fn data(&self, number: usize) -> Option<&[Scalar]> {
        match *self.places.get(number)? {
            Place::Data(start, end) => Some(&self.scalars[start as usize..end as usize]),
            _ => None,
        }
    }

    pub fn pointer(&self, number: usize) -> Option<Pointer> {
        match *self.places.get(number)? {
            Place::Pointer(at) => Some(self.pointers[at as usize]),
            _ => None,
        }
    }

    fn place(&mut self, number: usize) -> Place {
        if self.places.len() <= number {
            self.places.resize(number + 64, Place::Unset);
        }
        self.places[number]
    }

    pub fn set_data(&mut self, number: usize, data: &[Scalar]) {
        match self.place(number) {
            Place::Data(start, end) if (end - start) as usize == data.len() => {
                self.scalars[start as usize..end as usize].copy_from_slice(data);
            }
            _ => {
                let start = self.scalars.len() as u32;
                self.scalars.extend_from_slice(data);
                self.places[number] = Place::Data(start, self.scalars.len() as u32);
            }
        }
    }

    pub fn set(&mut self, number: usize, value: &Value) {
        match (value, self.place(number)) {
            (Value::Data(data), _) => self.set_data(number, data),
            (Value::Pointer(pointer), Place::Pointer(at)) => self.pointers[at as usize] = *pointer,
            (Value::Pointer(pointer), _) => {
                self.places[number] = Place::Pointer(self.pointers.len() as u32);
                self.pointers.push(*pointer);
            }
        }
    }

    /// Forgets the values, and keeps their memory for another thread.
    pub fn clear(&mut self) {
        self.places.clear();
        self.scalars.clear();
        self.pointers.clear();
    }
}
