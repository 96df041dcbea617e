use serde_json::Value;

use crate::common::{Ran, Scratch, clang_dxc, repository, with_corpus};

/// Two shaders for each of two bugs, and one that compiles.
fn nightly() -> Scratch {
    let scratch = with_corpus(Scratch::with_compilers());
    let lines = [
        "cloth.hlsl -E RelaxCloth",
        "cloth.hlsl -E RelaxCloth -O2",
        "embers.hlsl -E StepEmbers -DBIN_INTO_TILES=0",
        "embers.hlsl -E StepEmbers -DBIN_INTO_TILES=0 -DNOISE_OCTAVES=1",
        "gradient.hlsl -E main",
    ];
    scratch.write(
        "list",
        lines.map(|it| format!("clang-dxc -T cs_6_2 -spirv corpus/hlsl/{it}\n")).concat(),
    );
    scratch
}

fn night(scratch: &Scratch, version: u32, call: &str) -> Ran {
    scratch.sh(format!("PATH={}:$PATH {call}", clang_dxc(version).trim_end_matches("/clang-dxc")))
}

fn statuses(scratch: &Scratch) -> Vec<(String, String)> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let groups = scratch.json("shaderbug-out/result.json")["groups"].as_array().unwrap().clone();
    let mut all: Vec<_> = groups
        .iter()
        .map(|it| (text(&it["members"][0]), text(&it["status"]) + " " + &text(&it["id"])))
        .collect();
    all.sort();
    all
}

#[test]
fn a_group_keeps_its_id_across_releases() {
    let scratch = nightly();
    let call = "shaderbug triage --commands list --db h.db --no-reduce";
    night(&scratch, 21, call).exits(1);
    let first = statuses(&scratch);
    assert_eq!(first.len(), 2, "{first:?}");
    // Version 23 crashes on the cloth in a new way, which is a new bug. Either hides the other.
    for (version, status, cloth) in [(22, 0, "known"), (23, 1, "known"), (22, 0, "known")] {
        night(&scratch, version, call).exits(status);
        let expected = first
            .iter()
            .zip([cloth, "known"])
            .map(|((name, it), now)| (name.clone(), it.replace("new", now)));
        let now = statuses(&scratch);
        assert!(expected.clone().all(|it| now.contains(&it)), "clang {version}: {now:?}");
    }
}

#[test]
fn the_nightly_script_runs_whole_or_in_shards() {
    let scratch = nightly();
    let script = repository().join("scripts/nightly").display().to_string();
    night(&scratch, 22, &format!("{script} all list whole --no-reduce")).exits(1);
    for part in ["1/2", "2/2"] {
        night(&scratch, 22, &format!("{script} {part} list parts")).exits(0);
    }
    night(&scratch, 22, &format!("{script} merge list parts --no-reduce")).exits(1);
    let address = regex::Regex::new("0x[0-9a-f]{10,}").unwrap();
    let [whole, parts] = ["whole", "parts"].map(|it| {
        address.replace_all(&scratch.read(format!("{it}/report/junit.xml")), "").into_owned()
    });
    assert_eq!(whole, parts);
    assert!(whole.contains("Stack dump") && whole.contains("clang version 22"), "{whole}");
}

/// Added to the page, it acts as a user would and writes down what happened.
const USER: &str = r#"<script>
let copied = "";
// The browser copies only after a real click, so this stands in for its part.
document.execCommand = (name) => {
  const clipboardData = new DataTransfer();
  document.dispatchEvent(new ClipboardEvent(name, { clipboardData }));
  return copied = clipboardData.getData("text/plain");
};
const filter = document.getElementById("filter");
filter.value = "cloth";
filter.dispatchEvent(new Event("input"));
const shown = [...document.querySelectorAll("section")].filter((it) => it.offsetHeight > 0);
const shownRows = [...document.querySelectorAll("tbody tr")].filter((it) => it.offsetHeight > 0);
const isLinked = shownRows.length == 1 && document.querySelector(shownRows[0].querySelector("a").hash) == shown[0];
shown[0].querySelector("button").click();
setTimeout(() => { document.body.textContent = JSON.stringify({ shown: shown.length, isLinked, copied, images: document.images.length }); });
</script>"#;

#[test]
fn the_page_filters_and_copies_in_a_browser() {
    let scratch = nightly();
    scratch.sh("cd corpus/hlsl && mv cloth.hlsl 'cloth<img>.hlsl' && cd ../.. && sed -i \"s/cloth.hlsl/'cloth<img>.hlsl'/\" list").exits(0);
    night(&scratch, 22, "shaderbug triage --commands list").exits(1);
    scratch.write("page.html", scratch.read("shaderbug-out/index.html") + USER);
    let browser = "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                   --disable-component-update --disable-sync --user-data-dir=profile --virtual-time-budget=2000 \
                   $([ $(id -u) = 0 ] && echo --no-sandbox) --dump-dom page.html";
    let page = scratch.sh(browser).exits(0).stdout;
    let seen = page.split("<body>").nth(1).unwrap().split("</body>").next().unwrap();
    let seen: Value =
        serde_json::from_str(&seen.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
            .unwrap();
    let groups = scratch.json("shaderbug-out/result.json")["groups"].clone();
    let cloth = groups
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["members"].to_string().contains("cloth"))
        .unwrap();
    assert_eq!(
        seen,
        serde_json::json!({ "shown": 1, "isLinked": true, "copied": cloth["report"], "images": 0 })
    );
}
