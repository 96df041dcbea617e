//! Keeps the start and the end of a stream, however much a program writes.

/// A failure is reported last, so this much of the end always survives.
const TAIL: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Capture {
    head: Vec<u8>,
    tail: Vec<u8>,
    is_cut: bool,
}

impl Capture {
    /// `room` is how much of the start to keep.
    pub(super) fn push(&mut self, bytes: &[u8], room: usize) {
        let (head, tail) = bytes.split_at(bytes.len().min(room - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        if self.tail.len() > 2 * TAIL {
            self.tail.drain(..self.tail.len() - TAIL);
            self.is_cut = true;
        }
    }

    /// Whether `text` ends within the last `count` bytes.
    pub(super) fn just_had(&self, text: &str, count: usize) -> bool {
        let recent = &self.head[self.head.len().saturating_sub(count + text.len())..];
        String::from_utf8_lossy(recent).contains(text)
    }

    /// The stream's last `count` bytes, or all if there are fewer.
    pub(super) fn end(&self, count: usize) -> Vec<u8> {
        let mut end: Vec<u8> =
            self.head.iter().chain(&self.tail).rev().take(count).copied().collect();
        end.reverse();
        end
    }

    pub(super) fn into_bytes(mut self) -> Vec<u8> {
        if self.is_cut {
            self.head.extend_from_slice(b"\n[output left out]\n");
        }
        self.head.append(&mut self.tail);
        self.head
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_two_ends() {
        let mut capture = Capture::default();
        capture.push(b"first", 100);
        (0..100).for_each(|_| capture.push(&[b'.'; 1 << 16], 100));
        capture.push(b"last", 100);
        let bytes = capture.into_bytes();
        assert!(bytes.starts_with(b"first") && bytes.ends_with(b"last"));
        assert!(bytes.len() < 2 * TAIL + 200);
    }
}
