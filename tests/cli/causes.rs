//! One failure that several causes reach. A stated pattern of the output stands for the crash site.

use serde_json::{Value, json};

use crate::common::Scratch;

const NIGHT: &str =
    "shaderbug triage shaders --db h.db --output-has 'OpBranchConditional|OpTypeArray'";
const COMMAND: &str = "-- shaderbug compile {} -T cs_6_0 -Od -Fo a.spv";

fn write_shader(scratch: &Scratch, name: &str, globals: &str, body: &str) {
    let main = format!("[numthreads(4, 1, 1)] void main(uint lane : SV_GroupIndex) {{ {body} }}");
    scratch.write(format!("shaders/{name}.hlsl"), format!("{globals}\n{main}\n"));
}

fn shaders() -> Scratch {
    let scratch = Scratch::new();
    let (one, several) =
        ("RWBuffer<uint> o : register(u0);", "RWBuffer<uint> o[3] : register(u0);");
    write_shader(&scratch, "Gate", one, "if (lane) o[0] = 1;");
    write_shader(&scratch, "Sluice", one, "o[1] = sign(o[2]); if (o[lane] > 3) o[0] = o[4] * 2;");
    write_shader(&scratch, "Racks", several, "o[1][lane] = o[2][lane] + o[0][lane] * 7;");
    scratch
}

fn night(scratch: &Scratch, flags: &str, status: i32) -> (String, Value) {
    let ran = scratch.sh(format!("{NIGHT} {flags} {COMMAND}")).exits(status);
    let groups = scratch.json("shaderbug-out/result.json")["groups"].clone();
    assert_eq!(groups.as_array().unwrap().len(), 1, "{groups}");
    (ran.stdout, groups[0].clone())
}

fn members(group: &Value) -> Value {
    group["causes"].as_array().unwrap().iter().map(|cause| cause["members"].clone()).collect()
}

#[test]
fn each_cause_gets_its_own_reproducer() {
    let scratch = shaders();
    let (said, group) = night(&scratch, "", 1);
    assert_eq!(
        members(&group),
        json!([["shaders/Gate.hlsl", "shaders/Sluice.hlsl"], ["shaders/Racks.hlsl"]])
    );
    assert_eq!(group["causes"][0]["reproducer"], group["reproducer"]);
    let second = &group["causes"][1];
    assert_eq!(second["ingredients"], json!(["array of resources"]));
    let share = format!("{}/share", second["folder"].as_str().unwrap());
    assert_eq!(scratch.read(format!("shaderbug-out/{share}/repro.hlsl")), second["reproducer"]);
    assert!(said.contains("cause 2 (array of resources), shaders/Racks.hlsl"), "{said}");
    assert!(said.contains(&share), "{said}");
    assert_eq!(scratch.read("shaderbug-out/index.html").matches("Copy bug report").count(), 2);
    assert_eq!(scratch.read("shaderbug-out/summary.md").matches("## Reproducer").count(), 2);
}

#[test]
fn members_that_the_budget_leaves_out_are_checked_on_a_later_night() {
    let scratch = shaders();
    let (said, first) = night(&scratch, "--causes-limit 0", 1);
    assert_eq!(members(&first), json!([["shaders/Gate.hlsl"]]));
    assert_eq!(first["unchecked_members"], json!(["shaders/Racks.hlsl", "shaders/Sluice.hlsl"]));
    assert!(said.contains("2 of its shaders were not checked"), "{said}");

    let (_, second) = night(&scratch, "", 0);
    assert_eq!((&second["id"], &second["unchecked_members"]), (&first["id"], &json!([])));
    assert_eq!(members(&second)[1], json!(["shaders/Racks.hlsl"]));

    // What has been checked is remembered, and a cause outlives its shaders.
    scratch.sh("rm shaders/Racks.hlsl").exits(0);
    let (_, third) = night(&scratch, "--causes-limit 0", 0);
    assert_eq!(members(&third), json!([["shaders/Gate.hlsl", "shaders/Sluice.hlsl"], []]));
}
