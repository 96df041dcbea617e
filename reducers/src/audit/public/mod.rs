//! The closed lists: what public compilers say, accept and reserve. No prefix is public.

use std::collections::HashSet;
use std::sync::LazyLock;

type List = LazyLock<HashSet<&'static str>>;

fn read(lists: &[&'static str]) -> HashSet<&'static str> {
    let lines = lists.iter().flat_map(|list| list.lines()).filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).collect()
}

static SPIRV_EXTENSIONS: List = List::new(|| read(&[include_str!("spirv-extensions.txt")]));

pub fn is_spirv_extension(name: &str) -> bool {
    SPIRV_EXTENSIONS.contains(name)
}
