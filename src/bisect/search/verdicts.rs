//! Weighs weak matches. The search first goes as far as it can without them.

use crate::problem::retry::Mark;

use super::{Conclusion, Cost, Graph, Next, Seeking, information, next};

/// What is known of each node of a graph.
pub(in crate::bisect) struct Verdicts {
    pub marks: Vec<Option<Mark>>,
    /// Whether each node failed in a way that another bug could too.
    pub weak: Vec<bool>,
    /// Whether a match can be better than weak. If not, waiting for one is useless.
    pub can_be_sure: bool,
}

impl Verdicts {
    /// For each node, the bits that its verdict would tell of the culprit.
    pub(in crate::bisect) fn information(&self, graph: &Graph, seeking: Seeking) -> Vec<f64> {
        information(graph, &self.marks, seeking)
    }

    pub(in crate::bisect) fn next(&self, graph: &Graph, seeking: Seeking, cost: Cost) -> Next {
        let as_skips = self.marks.iter().zip(&self.weak);
        let sure: Vec<Option<Mark>> =
            as_skips.map(|(&mark, &weak)| if weak { Some(Mark::Skipped) } else { mark }).collect();
        let suspects = match next(graph, &sure, seeking, cost) {
            Next::Done(Conclusion::Suspects(all)) => all,
            Next::Done(Conclusion::Culprit { node, .. }) if sure[node] == Some(Mark::Skipped) => {
                vec![node]
            }
            Next::Test(..) if !self.can_be_sure => super::suspects(graph, &sure, seeking).1,
            other => return other,
        };
        let mut trusting = sure;
        suspects.iter().for_each(|&at| trusting[at] = self.marks[at]);
        match next(graph, &trusting, seeking, cost) {
            Next::Test(at, standing) => Next::Test(at, standing),
            Next::Done(Conclusion::Culprit { node, .. })
                if trusting[node] != Some(Mark::Skipped) =>
            {
                Next::Done(Conclusion::Likely { node, suspects })
            }
            Next::Done(_) => Next::Done(Conclusion::Suspects(suspects)),
        }
    }
}
