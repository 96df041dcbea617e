//! Gives the new names to the arguments that name something in the code, such as `-E` and
//! `-rootsig-define`.

use std::collections::HashMap;

use oracles::command::{Arg, Command, Purpose, Role};
use reducers::anonymise::{self, Namer, Renamed};

/// New names for the aliases that `-exports` makes up, which the code does not have.
pub(super) fn aliases(command: &Command, namer: &mut Namer) -> HashMap<String, String> {
    let lists = command.args_for(Purpose::Exports).map(Arg::value);
    let exports = lists.flat_map(|list| list.split(';')).filter_map(|it| it.split_once('='));
    let aliases = exports.flat_map(|(aliases, _)| aliases.split(','));
    aliases.map(|alias| (alias.to_owned(), namer.fresh(anonymise::Role::Function))).collect()
}

pub(super) fn rename(command: &mut Command, names: &[Renamed], aliases: &HashMap<String, String>) {
    use anonymise::Role::{Function, Global, Macro, Semantic, Text};
    let outer = names.iter().filter(|name| matches!(name.role, Function | Macro | Global | Text));
    let mut new: HashMap<&str, &str> = aliases.iter().map(|(old, new)| (&**old, &**new)).collect();
    new.extend(outer.rev().map(|name| (&*name.old, &*name.new)));

    // `-stage compute` does not name a function `compute`.
    let choices = &command.compiler().kept_flags;
    let may_name = |arg: &&mut Arg| {
        matches!(arg.role, Role::Entry | Role::Other)
            && !arg.value().starts_with('-')
            && !choices.iter().any(|flag| flag == arg.flag())
    };
    for arg in command.args_mut().filter(may_name) {
        let value = arg.value().to_owned();
        if arg.is_for(Purpose::NamesSemantic) {
            let name = value.trim_end_matches(|c: char| c.is_ascii_digit());
            let is_it = |it: &&Renamed| it.role == Semantic && it.old.eq_ignore_ascii_case(name);
            if let Some(semantic) = names.iter().find(is_it) {
                arg.set_value(&format!("{}{}", semantic.new, &value[name.len()..]));
            }
            continue;
        }
        if arg.is_for(Purpose::NamesTypes) {
            arg.set_value(&with_new_types(&value, names));
            continue;
        }
        let separators = if arg.is_for(Purpose::Exports) { &[';', ',', '='][..] } else { &[';'] };
        let parts = value.split_inclusive(separators).map(|part| {
            let (name, separator) = part.split_at(part.trim_end_matches(separators).len());
            format!("{}{separator}", new.get(name).unwrap_or(&name))
        });
        arg.set_value(&parts.collect::<String>());
    }
}

fn with_new_types(value: &str, names: &[Renamed]) -> String {
    use anonymise::Role::{Global, Namespace, Type};
    let is_sign = |c: char| !c.is_alphanumeric() && c != '_';
    let parts = value.split_inclusive(is_sign).map(|part| {
        let (word, sign) = part.split_at(part.trim_end_matches(is_sign).len());
        let is_it = |it: &&Renamed| matches!(it.role, Type | Namespace | Global) && it.old == word;
        format!("{}{sign}", names.iter().find(is_it).map_or(word, |it| &it.new))
    });
    parts.collect()
}
