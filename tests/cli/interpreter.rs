//! The builds that only advise on a wrong result are interpreted without being validated.

use execution::{Budget, Inputs, Program, interpret};

use crate::common::Scratch;

const ROUNDS: u64 = 2_000;
const BUDGET: Budget = Budget { of_a_thread: 2_000, in_all: 10_000 };

#[test]
fn a_damaged_module_is_refused_or_interpreted_to_an_end() {
    let scratch = Scratch::new();
    scratch.copy_corpus();
    scratch
        .sh("shaderbug compile corpus/hlsl/meadow.hlsl -T cs_6_0 -E PackBlades -fcgl -Fo a.spv")
        .exits(0);
    let sound = std::fs::read(scratch.path("a.spv")).unwrap();
    let inputs = Inputs::default();
    let mut interpreted = 0;
    for seed in 0..ROUNDS {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), sound.clone());
        for _ in 0..random.usize(1..4) {
            // Small numbers are ids, widths and counts.
            bytes[4 * random.usize(5..sound.len() / 4)] = random.u8(..);
        }
        let Ok(program) = Program::new(&bytes) else { continue };
        let Ok(buffers) = inputs.buffers(&[&program]) else { continue };
        let trace = interpret(&program, &buffers, inputs.groups, 8, BUDGET);
        assert!(trace.most_steps <= BUDGET.in_all, "seed {seed}");
        trace.hazards.iter().for_each(|it| assert!(!program.describe(*it).is_empty()));
        assert!(trace.outputs(&program).keys().all(|slot| buffers.contains_key(slot)));
        interpreted += 1;
    }
    assert!(interpreted > ROUNDS / 2, "{interpreted}");
}
