// SPDX-License-Identifier: GPL-2.0

//! Series, and the Prometheus text format.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::text;

const LABEL_CHARS: usize = 200;

type Labels = BTreeMap<&'static str, String>;

/// The series of one metric.
#[derive(Debug, Serialize)]
pub struct Family {
    pub name: String,
    /// `gauge` or `counter`.
    #[serde(rename = "type")]
    pub metric_type: &'static str,
    pub help: &'static str,
    /// Its series. No two have the same labels.
    pub series: Vec<Series>,
}

#[derive(Debug, Serialize)]
pub struct Series {
    pub labels: Labels,
    pub value: u64,
}

/// A metric's name, after `rdmascope_`, and its help.
pub(super) type Metric = (&'static str, &'static str);

#[derive(Default)]
pub struct Registry(BTreeMap<Metric, BTreeMap<Labels, u64>>);

impl Registry {
    /// Adds `value` to a series. An unknown value makes no series, since it is not zero.
    pub(super) fn add(
        &mut self,
        metric: Metric,
        labels: &[(&'static str, &str)],
        value: impl Into<Option<u64>>,
    ) {
        let Some(value) = value.into() else { return };
        let labels = labels
            .iter()
            .map(|&(name, value)| (name, label(value)))
            .collect();
        let sum = self.0.entry(metric).or_default().entry(labels).or_default();
        *sum = sum.saturating_add(value);
    }

    /// The metrics, in order of name.
    pub fn families(self) -> Vec<Family> {
        let families = self.0.into_iter().map(|((name, help), series)| Family {
            name: format!("rdmascope_{name}"),
            metric_type: if name.ends_with("_total") {
                "counter"
            } else {
                "gauge"
            },
            help,
            series: series
                .into_iter()
                .map(|(labels, value)| Series { labels, value })
                .collect(),
        });
        families.collect()
    }
}

/// Makes `value` harmless and short. The end is kept, where a cgroup has its container's id.
fn label(value: &str) -> String {
    let safe = text::safe(value);
    let excess = safe.chars().count().saturating_sub(LABEL_CHARS);
    safe.chars().skip(excess).collect()
}

pub fn write(out: &mut dyn Write, families: &[Family]) -> io::Result<()> {
    for family in families {
        let name = &family.name;
        writeln!(out, "# HELP {name} {}", family.help)?;
        writeln!(out, "# TYPE {name} {}", family.metric_type)?;
        for Series { labels, value } in &family.series {
            let quote = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"");
            let labels: Vec<_> = labels
                .iter()
                .map(|(key, text)| format!("{key}=\"{}\"", quote(text)))
                .collect();
            match labels.is_empty() {
                true => writeln!(out, "{name} {value}")?,
                false => writeln!(out, "{name}{{{}}} {value}", labels.join(","))?,
            }
        }
    }
    Ok(())
}
