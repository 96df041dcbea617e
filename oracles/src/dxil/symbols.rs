//! Takes the symbols of resources out of DXIL's metadata.
//!
//! clang names a global variable in each resource's record, where DXC has `undef`. Both are valid,
//! but dxil-spirv takes such a resource for one of a library, finds no use of it, and crashes.

use super::bitstream::{self, Entry};

/// LLVM's numbers for a record of the module, for its block of metadata, and for a record of that.
const GLOBAL_VARIABLE: u64 = 7;
const METADATA: u64 = 15;
const VALUE: u64 = 2;

/// The bitcode with a function in place of each global variable that its metadata names. The code
/// stays as it is. `None` if there is no such variable, or the bitcode cannot be read.
pub(super) fn remove(bitcode: &[u8]) -> Option<Vec<u8>> {
    let (id, mut module) = bitstream::read(bitcode)?;
    let is_variable =
        |entry: &&Entry| matches!(entry, Entry::Record(numbers) if numbers[0] == GLOBAL_VARIABLE);
    // Values are numbered from the variables on, and the functions come next.
    let first_function = module.iter().filter(is_variable).count() as u64;
    let mut has_changed = false;
    for entry in &mut module {
        let Entry::Block(METADATA, records) = entry else { continue };
        for record in records {
            if let Entry::Record(numbers) = record
                && let [VALUE, _, value] = &mut numbers[..]
                && *value < first_function
            {
                (*value, has_changed) = (first_function, true);
            }
        }
    }
    has_changed.then(|| bitstream::write(id, &module))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A module with two global variables, whose metadata has these values.
    fn module(values: &[u64]) -> Vec<u8> {
        let variable = || Entry::Record(vec![GLOBAL_VARIABLE, u64::MAX, 1]);
        let metadata = values.iter().map(|value| Entry::Record(vec![VALUE, 0, *value]));
        bitstream::write(8, &[variable(), variable(), Entry::Block(METADATA, metadata.collect())])
    }

    #[test]
    fn only_the_variables_of_the_metadata_change() {
        assert_eq!(remove(&module(&[1, 40, 0, 2])), Some(module(&[2, 40, 2, 2])));
        assert_eq!(remove(&module(&[2, 40])), None);
    }

    /// `clang.dxil` is clang 21's of `RWStructuredBuffer<float> o : register(u0);` and `o[0] = sin(o[1]);`.
    #[test]
    fn clangs_module_changes_in_the_one_record_of_its_resource() {
        let container = crate::dxil::Container::new(include_bytes!("clang.dxil")).unwrap();
        let lines = |bitcode| format!("{:#?}", bitstream::read(bitcode).unwrap());
        let repaired = remove(container.bitcode).unwrap();
        let (before, after) = (lines(container.bitcode), lines(&repaired));
        assert_eq!(before.lines().count(), after.lines().count());
        assert_eq!(before.lines().zip(after.lines()).filter(|(old, new)| old != new).count(), 1);
    }

    #[test]
    fn damaged_bitcode_is_left_alone_or_stays_readable() {
        let sound = module(&[1, 40, 0, 2]);
        assert!((0..sound.len() - 4).all(|length| remove(&sound[..length]).is_none()));
        for bit in 0..8 * sound.len() {
            let mut damaged = sound.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(remove(&damaged).is_none_or(|bitcode| bitstream::read(&bitcode).is_some()));
        }
    }
}
