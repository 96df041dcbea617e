//! Reads the JSON files that users keep between releases, and brings old ones up to date.

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Reads JSON whose `format` is `known` or older.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8], known: u32) -> Result<T> {
    let mut json: Value = parse_as_written(bytes, known)?;
    if json["format"] == 1 {
        commands_to_words(&mut json);
    }
    Ok(serde_json::from_value(json)?)
}

/// Reads like [`parse`] a kind of file that has held commands as words from its first format on.
pub(crate) fn parse_as_written<T: DeserializeOwned>(bytes: &[u8], known: u32) -> Result<T> {
    let json: Value = serde_json::from_str(&oracles::text::decode(bytes))?;
    let format = json["format"].as_u64().context("it has no `format`")?;
    ensure!(
        format <= u64::from(known),
        "a newer shaderbug wrote it (format {format}; this one reads {known})"
    );
    Ok(serde_json::from_value(json)?)
}

/// Format 1 held each command as it had been parsed. Later ones hold its words.
fn commands_to_words(json: &mut Value) {
    match json {
        Value::Object(fields) if fields.contains_key("stages") => {
            let stages = || list(&json["stages"]);
            let args: Vec<&Value> = stages().flat_map(|stage| list(&stage["args"])).collect();
            let input = args.iter().find(|arg| arg["role"] == "input").and_then(|arg| {
                list(&arg["words"]).last()?.as_str()?.get(arg["value_at"].as_u64()? as usize..)
            });
            let words: Vec<Vec<Value>> = stages().map(stage_words).collect();
            *json = json!({ "stages": words, "folder": json["folder"], "input": input });
        }
        Value::Object(fields) => fields.values_mut().for_each(commands_to_words),
        Value::Array(items) => items.iter_mut().for_each(commands_to_words),
        _ => {}
    }
}

fn stage_words(stage: &Value) -> Vec<Value> {
    let assignment = |pair: &Value| Some(format!("{}={}", pair[0].as_str()?, pair[1].as_str()?));
    let variables = list(&stage["env"]).map(|pair| assignment(pair).into());
    let args = list(&stage["args"]).flat_map(|arg| list(&arg["words"])).cloned();
    variables.chain([stage["program"].clone()]).chain(args).collect()
}

fn list(json: &Value) -> impl Iterator<Item = &Value> {
    json.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use oracles::command::Command;

    #[test]
    fn a_parsed_command_becomes_its_words() {
        #[derive(serde::Deserialize)]
        struct File {
            command: Command,
        }
        let first = r#"{"format": 1, "command": {"folder": "/shaders", "stages": [
            {"env": [["A", "b c"]], "program": "cc", "tool": "unknown", "args": [
                {"role": "other", "words": ["-x", "y.hlsl"], "value_at": 0},
                {"role": "input", "words": ["--source=a.odd"], "value_at": 9},
                {"role": "output", "words": ["-o", "a.spv"], "value_at": 0}]},
            {"env": [], "program": "spirv-val", "tool": "spirv_val", "args": [
                {"role": "intermediate", "words": ["a.spv"], "value_at": 0}]}]}}"#;
        let File { command } = super::parse(first.as_bytes(), 2).unwrap();
        let words = "A='b c' cc -x y.hlsl --source=a.odd -o a.spv && spirv-val a.spv";
        assert_eq!((&*command.to_string(), command.input()), (words, Some("a.odd")));
    }
}
